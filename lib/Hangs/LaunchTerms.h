//===- LaunchTerms.h - The model's values, for all launches at once -------===//

#ifndef KOPT_LIB_HANGS_LAUNCHTERMS_H
#define KOPT_LIB_HANGS_LAUNCHTERMS_H

#include "Exec/Values.h"
#include "Symbolic/Solver.h"

namespace kopt::exec {

using symbolic::Term;

/// What the executor has for a term. A check that lacks a number notes its
/// taint.
inline constexpr Scalar kUnknownTerm{std::nullopt, 1};

inline unsigned largestGridAlong(unsigned dimension) {
  return dimension ? kMaxGridDepth : kMaxGridWidth;
}

/// What an input atom stands for.
struct TermInput {
  enum Kind : uint8_t { Parameter, ClusterIndex, ClusterCount, Other };
  Kind kind = Other;
  /// A parameter's index in the model, or a dimension.
  unsigned detail = 0;
};

class LaunchTerms {
public:
  explicit LaunchTerms(const Setup &setup);

  /// The value of an instruction that only computes, in the block of that rank.
  /// None if it can differ with the same operands.
  Term compute(const llvm::Instruction &instruction,
               llvm::ArrayRef<Term> operands, unsigned rank);
  /// A number that is fixed for the launch, and equal to no other.
  Term addInput(symbolic::Range range, const llvm::Value *source,
                TermInput meaning = {});
  TermInput meaningOf(const symbolic::Atom &input) const {
    return inputs[size_t(input.detail)];
  }
  /// What every launch meets.
  const symbolic::Facts &givenFacts() const { return given; }

  /// The name of the call for a load from global memory, however it is spelt.
  static constexpr symbolic::Int kLoad = -1;

  const Setup &setup;
  symbolic::Terms terms;
  symbolic::Solver solver{terms};
  /// Two reads of one address in global memory have got one term.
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
