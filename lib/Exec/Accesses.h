//===- Accesses.h - Declarations shared by memory instructions ------------===//

#ifndef KOPT_LIB_EXEC_ACCESSES_H
#define KOPT_LIB_EXEC_ACCESSES_H

#include "Device/TensorMap.h"
#include "Exec/Execute.h"

namespace kopt::exec {

/// The addresses that the lanes of one access resolve to.
struct LaneTargets {
  std::array<Target, kWarpSize> targets;
  /// The lanes with a target in shared memory, and the lanes whose address is
  /// in another state space.
  Lanes shared = 0, elsewhere = 0;
  const Slot *addresses = nullptr;

  Taint taint() const { return addresses->taint & kInputBits; }
};

/// Resolves each lane's address for a load, a store or an atomic.
LaneTargets locateLanes(Run &run, const Step &step,
                        const event::Access &access);
/// Reports the access to the observers. `changes` is as in `SharedAccess`.
void touchLanes(Run &run, const Step &step, const event::Access &access,
                const LaneTargets &lanes, Completion ending = 0,
                const uint32_t *changes = nullptr);

// The declarations below are only for a run with values.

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
/// Executes a wmma load or store. Returns true only for a store that may have
/// changed memory.
bool moveFragment(Run &run, const Step &step,
                  const event::FragmentAccess &access, uint64_t address,
                  uint64_t stride);

/// The operation with which an atomic or a reduction combines two numbers.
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
  /// Calls `visit` for each contiguous run of elements inside the tensor.
  void forEachRun(bool writes,
                  llvm::function_ref<void(uint64_t address, uint64_t alignment,
                                          Bytes own, uint64_t count)>
                      visit);
  void forEachChunk(
      Target first,
      llvm::function_ref<void(Bytes inShared, Bytes own, uint64_t count)>
          visit);
  /// Reads the global address or the coordinates. Returns their taint if any is
  /// unknown, and null otherwise.
  std::optional<Taint> useGlobalAddress();
  std::optional<Combiner> combiner() const;

  Run &run;
  const Step &step;
  const event::BulkCopy &copy;
  std::optional<TensorMap> map;
  /// The bytes in transit. A box is stored row after row.
  ByteBuffer bytes;
};

/// Some rows of a matrix in shared memory, as `MatrixCache` lists them.
struct SharedMatrix {
  MatrixRows rows;
  const MatrixChunks *chunks = nullptr;
  /// The lowest chunk in the even and the odd block of a pair. Without a pair,
  /// entry 0 is for the warp's own block.
  std::array<Bytes, 2> lowest = {};
  std::array<unsigned, 2> ranks = {};

  explicit operator bool() const { return chunks; }
  Bytes chunk(unsigned block, size_t index) const {
    return lowest[block] + (chunks->addresses[index] - chunks->lowest);
  }
};

/// The bits that one matrix element occupies in shared memory.
unsigned bitsInSharedMemory(NumberType type);
/// Reads A or B from shared memory, without decoding it. Each chunk starts with
/// `perChunk` elements.
void readFactor(const SharedMatrix &matrix, unsigned block, NumberType type,
                unsigned perChunk, Factor &factor);

/// Executes an MMA. `a` is null if A is in registers or in tensor memory.
void multiply(Run &run, const Step &step, const event::Wgmma &wgmma,
              Completion ending, const SharedMatrix &a, const SharedMatrix &b);
void multiply(Run &run, const Step &step, const event::TmemMma &mma,
              const SharedMatrix &a, const SharedMatrix &b);
void copyCells(Run &run, const Step &step, const event::TmemCopy &copy,
               const SharedMatrix &source);
void moveCells(Run &run, const Step &step, const event::TmemTransfer &transfer);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_ACCESSES_H
