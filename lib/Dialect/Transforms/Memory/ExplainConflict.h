//===- ExplainConflict.h - Why two buffers cannot share bytes -------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_MEMORY_EXPLAINCONFLICT_H
#define KOPT_LIB_DIALECT_TRANSFORMS_MEMORY_EXPLAINCONFLICT_H

#include "Dialect/Analysis/BufferReuse.h"

namespace kopt {

/// Explains a conflict by removing one obstacle after another, until the
/// conflict disappears.
class ConflictExplainer {
public:
  ConflictExplainer(const BufferOrigins &origins, const BufferReuse &reuse)
      : origins(origins), reuse(reuse) {}

  struct Reason {
    SourceLocation location;
    std::string why, cure;
  };
  /// The two buffers must conflict.
  Reason explain(unsigned first, unsigned second);
  Reason describe(Obstacle obstacle, unsigned first, unsigned second) const;

private:
  Reason describeOverlap(unsigned first, unsigned second) const;

  const BufferOrigins &origins;
  const BufferReuse &reuse;
  /// The conflicts without the first obstacle, without the first two, and so
  /// on.
  std::vector<std::vector<llvm::BitVector>> remaining;
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_MEMORY_EXPLAINCONFLICT_H
