//===- Launch.h - The values of a launch that a kernel reads --------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_LAUNCH_H
#define KOPT_LIB_PROOFS_SYNC_LAUNCH_H

#include "Proofs/Sync/Sync.h"
#include "Proofs/Sync/ValueFacts.h"

namespace kopt::interpreter {

/// One bit for each word that a value depends on. If there are more words than
/// bits, some share one.
using Taint = uint64_t;
/// The value depends on whether a peek at an mbarrier came early or late.
inline constexpr Taint kPeeked = Taint(1) << 63;
/// The value is no number, and serves only to compare two stores.
inline constexpr Taint kFingerprint = Taint(1) << 62;
/// Lanes have exchanged it, so they may come to one value in different ways.
inline constexpr Taint kExchanged = Taint(1) << 61;
inline constexpr Taint kWords = kExchanged - 1;

/// A number that the launch sets.
struct Word {
  enum Kind {
    /// For these two, `index` is the dimension, and the unit is a cluster.
    Grid,
    ClusterIndex,
    /// How often cluster launch control has another tile.
    Cancels,
    Integer,
    Float,
    /// Its value is 0 for null, and 1 for a buffer of its own.
    Pointer,
    /// How much each element of a buffer is above the one before.
    Step,
    /// What an atomic finds at first.
    Counter,
  };
  Kind kind = Integer;
  std::string name;
  unsigned bytes = 4, index = 0;
  bool isInMemory = false;
  std::optional<uint64_t> given = {};
  /// 0 until a run has read it.
  Taint taint = 0;
};

struct Launch {
  /// The words that do not have their first value.
  std::map<unsigned, uint64_t> values;
  /// The words that are numbers. The rest are unknown, so that what a run shows
  /// holds for all their values.
  Taint concrete = kWords;
};

struct Scalar {
  /// Null if it is unknown.
  std::optional<uint64_t> value;
  Taint taint = 0;
};

/// All words, each added when a run first comes to it.
class Words {
public:
  Words(const KernelModel &model, const ValueFacts &facts,
        const SyncProblem &problem);

  static unsigned gridWord(unsigned dimension) { return dimension; }
  static unsigned indexWord(unsigned dimension) { return 3 + dimension; }
  static constexpr unsigned kCancelsWord = 6;

  /// A grid that the caller gave is counted in clusters of this shape.
  void setCluster(Dim3 cluster);
  uint64_t valueOf(unsigned word, const Launch &launch) const;
  Scalar read(unsigned word, const Launch &launch);
  Scalar readParameter(unsigned position, uint64_t offset, unsigned bytes,
                       Facts uses, const Launch &launch);
  /// From a parameter, or from global memory.
  Scalar load(uint64_t address, unsigned bytes, Facts uses,
              const Launch &launch);
  Scalar readCounter(uint64_t address, const Launch &launch);
  uint64_t addressOfVariable(llvm::StringRef name);
  /// What the caller says a copy through the tensor map at this address moves.
  std::optional<uint64_t> copyBytesOf(uint64_t map) const;

  /// For example `grid 2, k=704`. It names only the words in `shown`.
  std::string describe(const Launch &launch, Taint shown) const;

  std::vector<Word> all;

private:
  unsigned wordAt(unsigned position, uint64_t offset, unsigned bytes,
                  Facts uses);
  unsigned wordIn(uint64_t address, Word::Kind kind, unsigned bytes);
  std::string nameOfParameter(unsigned position, uint64_t offset) const;

  const SyncProblem &problem;
  Dim3 cluster = {1, 1, 1};
  unsigned bitsTaken = 0;
  /// By position and offset. No two overlap.
  std::map<std::pair<unsigned, uint64_t>, unsigned> parameterWords;
  std::map<std::pair<uint64_t, Word::Kind>, unsigned> memoryWords;
  llvm::StringMap<unsigned> variableWords;
};

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_LAUNCH_H
