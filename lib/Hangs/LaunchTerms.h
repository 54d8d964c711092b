//===- LaunchTerms.h - The model's values, for all launches at once -------===//

#ifndef KOPT_LIB_HANGS_LAUNCHTERMS_H
#define KOPT_LIB_HANGS_LAUNCHTERMS_H

#include "Exec/Values.h"
#include "Symbolic/Solver.h"

namespace kopt::exec {

using symbolic::Term;

/// The executor's value for a slot that holds a term. A check that needs a
/// number there records this taint.
inline constexpr Scalar kUnknownTerm{std::nullopt, 1};

inline unsigned largestGridAlong(unsigned dimension) {
  return dimension ? kMaxGridDepth : kMaxGridWidth;
}

/// What an input atom represents.
struct TermInput {
  enum Kind : uint8_t { Parameter, ClusterIndex, ClusterCount, Other };
  Kind kind = Other;
  /// A parameter's index in the model, or a dimension.
  unsigned detail = 0;
};

class LaunchTerms {
public:
  explicit LaunchTerms(const Setup &setup);

  /// The value of an instruction without side effects, in the block of that
  /// rank. Returns an empty term if the same operands can give different
  /// results.
  Term compute(const llvm::Instruction &instruction,
               llvm::ArrayRef<Term> operands, unsigned rank);
  /// Adds a new unknown that is fixed for the launch.
  Term addInput(symbolic::Range range, const llvm::Value *source,
                TermInput meaning = {});
  TermInput meaningOf(const symbolic::Atom &input) const {
    return inputs[size_t(input.detail)];
  }
  /// The facts that hold in every launch.
  const symbolic::Facts &givenFacts() const { return given; }

  /// The `detail` of the call atom for any load from global memory.
  static constexpr symbolic::Int kLoad = -1;

  const Setup &setup;
  symbolic::Terms terms;
  symbolic::Solver solver{terms};
  /// The proof has assumed that two reads of one global address give one value.
  bool trustsGlobalMemory = false;

private:
  Term computeMarker(const llvm::Instruction &instruction,
                     llvm::ArrayRef<Term> operands, unsigned rank);
  Term readParameter(const llvm::Instruction &instruction);
  Term call(const llvm::Instruction &instruction, llvm::ArrayRef<Term> operands,
            symbolic::Int name, unsigned bits);

  std::vector<TermInput> inputs;
  std::array<Term, 3> clusterIndex, clusterCount;
  symbolic::Facts given;
  std::map<std::tuple<unsigned, uint64_t, unsigned>, Term> parameters;
  llvm::DenseMap<std::tuple<const llvm::Value *, uint64_t, uint64_t>, Term>
      computed;
};

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_LAUNCHTERMS_H
