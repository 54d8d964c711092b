//===- Gates.h - A gate fails if it could not look ------------------------===//

#ifndef KOPT_LIB_VERIFY_GATES_H
#define KOPT_LIB_VERIFY_GATES_H

#include "kopt/Pipeline/Options.h"
#include "kopt/Report/Report.h"

#include "llvm/ADT/MapVector.h"

#include <map>

namespace kopt {

/// Collects the kernels for which a gate could not be evaluated. One cause in
/// one file is one finding, however many kernels it covers.
class BlindSpots {
public:
  void add(llvm::StringRef gate, const KernelReport &kernel, std::string why,
           std::string fix);
  /// For a figure that is unknown.
  void addFigure(llvm::StringRef gate, const KernelReport &kernel,
                 llvm::StringRef figure);
  std::vector<Finding> findings() const;

private:
  using Key = std::tuple<std::string, std::string, std::string>;
  struct Spot {
    const KernelReport *first;
    std::string fix;
    size_t kernels = 0;
  };
  llvm::MapVector<Key, Spot, std::map<Key, unsigned>> spots;
};

/// Adds the findings that are off by default, if an option names them, and
/// raises the remarks that --warn names.
void addOptionalFindings(Report &report, llvm::ArrayRef<std::string> warn,
                         llvm::ArrayRef<std::string> deny);

/// Adds an error for each --deny whose finding kopt could not have made.
void requireEvidence(Report &report, llvm::ArrayRef<std::string> deny);

/// Adds an error if the options have a gate and some code went unseen.
void requireAllCodeSeen(Report &report, const Options &options);

/// The first gate that needs a kernel's figures, as it is spelled, or else "".
llvm::StringRef firstGateOnFigures(const Options &options);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_GATES_H
