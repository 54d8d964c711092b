//===- Accesses.h - What the instructions that touch memory share ---------===//

#ifndef KOPT_LIB_EXEC_ACCESSES_H
#define KOPT_LIB_EXEC_ACCESSES_H

#include "Device/TensorMap.h"
#include "Exec/Execute.h"

namespace kopt::exec {

/// Where the lanes of an access go.
struct LaneTargets {
  std::array<Target, kWarpSize> targets;
  /// The lanes that have a target, and those whose address is not shared.
  Lanes shared = 0, elsewhere = 0;
  const Slot *addresses = nullptr;

  Taint taint() const { return addresses->taint & kInputBits; }
};

/// For a load, a store or an atomic.
LaneTargets locateLanes(Run &run, const Step &step,
                        const event::Access &access);
/// Tells the observers. `changes` is as in `SharedAccess`.
void touchLanes(Run &run, const Step &step, const event::Access &access,
                const LaneTargets &lanes, Completion ending = 0,
                const uint32_t *changes = nullptr);

// The rest is for a run with values.

void loadValues(Run &run, const Step &step, const event::MemoryLoad &load,
                const LaneTargets &lanes);
/// Returns the `changes` of a `SharedAccess`.
std::array<uint32_t, kWarpSize> storeValues(Run &run, const Step &step,
                                            const event::MemoryStore &store,
                                            const LaneTargets &lanes);
void updateValues(Run &run, const Step &step, const event::MemoryAtomic &atomic,
                  const LaneTargets &lanes);
void copyValues(Run &run, const Step &step, const event::ThreadCopy &copy,
                const LaneTargets &lanes);
/// For a wmma's load or store. False if a store has changed nothing.
bool moveFragment(Run &run, const Step &step,
                  const event::FragmentAccess &access, uint64_t address,
                  uint64_t stride);

/// How an atomic or a reduction makes a number of two.
struct Combiner {
  AtomicOp op;
  NumberType type;
  bool flushes = false, isInGlobalMemory = false;

  /// Each operand has `bytes`, which may be several floats.
  uint64_t apply(uint64_t old, uint64_t operand, unsigned bytes) const;
  void applyToAll(uint8_t *target, const uint8_t *source, uint64_t bytes) const;
};

/// The bytes that one bulk copy moves.
class BulkData {
public:
  /// Stops the run if the copy's tensor map is not valid.
  BulkData(Run &run, const Step &step, const event::BulkCopy &copy);

  void readGlobal();
  void readShared(Target source);
  void writeGlobal();
  void writeShared(Target target);

private:
  /// With each run of elements that lies in the tensor.
  void forEachRun(bool writes,
                  llvm::function_ref<void(uint64_t address, uint64_t alignment,
                                          Bytes own, uint64_t count)>
                      visit);
  void forEachChunk(
      Target first,
      llvm::function_ref<void(Bytes inShared, Bytes own, uint64_t count)>
          visit);
  /// The taint of its address or its coordinates. Null if they are known.
  std::optional<Taint> useGlobalPlace();
  std::optional<Combiner> combiner() const;

  Run &run;
  const Step &step;
  const event::BulkCopy &copy;
  std::optional<TensorMap> map;
  /// For a box, row after row.
  ByteBuffer bytes;
};

/// Some rows of a matrix in shared memory, as `MatrixCache` lists them.
struct SharedMatrix {
  MatrixRows rows;
  const MatrixChunks *chunks = nullptr;
  /// The bytes of its lowest chunk, in the even and the odd block of a pair, or
  /// else in the warp's own.
  std::array<Bytes, 2> lowest = {};
  std::array<unsigned, 2> ranks = {};

  explicit operator bool() const { return chunks; }
  Bytes chunk(unsigned block, size_t index) const {
    return lowest[block] + (chunks->addresses[index] - chunks->lowest);
  }
};

/// Those that an element of a matrix takes there.
unsigned bitsInSharedMemory(NumberType type);
/// Each chunk starts with `perChunk` elements. It leaves the factor undecoded.
void readFactor(const SharedMatrix &matrix, unsigned block, NumberType type,
                unsigned perChunk, Factor &factor);

/// `a` is null if it is in registers, or in tensor memory.
void multiply(Run &run, const Step &step, const event::Wgmma &wgmma,
              Completion ending, const SharedMatrix &a, const SharedMatrix &b);
void multiply(Run &run, const Step &step, const event::TmemMma &mma,
              const SharedMatrix &a, const SharedMatrix &b);
void copyCells(Run &run, const Step &step, const event::TmemCopy &copy,
               const SharedMatrix &source);
void moveCells(Run &run, const Step &step, const event::TmemTransfer &transfer);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_ACCESSES_H
