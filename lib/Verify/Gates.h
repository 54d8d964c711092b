//===- Gates.h - Failing a required check that lacks evidence -------------===//
//
// A *gate* is an option that sets a limit or requires a check, such as
// --max-registers, --baseline or --deny. A gate must not pass just because
// kopt lacks the evidence to evaluate it.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_VERIFY_GATES_H
#define KOPT_LIB_VERIFY_GATES_H

#include "kopt/Pipeline/Options.h"
#include "kopt/Report/Report.h"

#include "llvm/ADT/MapVector.h"

#include <map>

namespace kopt {

/// Collects the kernels for which a gate could not be evaluated. One cause in
/// one file is one finding, however many kernels it covers.
class UnevaluatedGates {
public:
  void add(llvm::StringRef gate, const KernelReport &kernel, std::string why,
           std::string fix);
  /// Records that a measurement, such as the register count, is unknown.
  void addMeasurement(llvm::StringRef gate, const KernelReport &kernel,
                      llvm::StringRef measurement);
  std::vector<Finding> findings() const;

private:
  using Key = std::tuple<std::string, std::string, std::string>;
  struct Group {
    const KernelReport *first;
    std::string fix;
    size_t kernels = 0;
  };
  llvm::MapVector<Key, Group, std::map<Key, unsigned>> unevaluated;
};

/// Adds the findings that are off by default, if an option names them, and
/// raises the remarks that --warn names.
void addOptionalFindings(Report &report, llvm::ArrayRef<std::string> warn,
                         llvm::ArrayRef<std::string> deny);

/// Adds an error for each --deny whose finding kopt lacks the evidence to make.
void requireEvidence(Report &report, llvm::ArrayRef<std::string> deny);

/// Adds an error if the options have a gate and some code was not checked.
void requireAllCodeSeen(Report &report, const Options &options);

/// The name of the first option that needs a kernel's resource usage, or "" if
/// none does.
llvm::StringRef firstGateOnResourceUsage(const Options &options);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_GATES_H
