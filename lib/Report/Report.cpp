//===- Report.cpp - What kopt found out about each kernel -----------------===//

#include "kopt/Report/Report.h"

#include "Report/Catalogue.h"
#include "Report/Names.h"

using namespace kopt;
using namespace llvm;

std::string RegisterChange::str() const {
  return (nameOf(direction) + " " + Twine(count)).str();
}

bool Report::ok() const { return exitStatus() == 0; }

int Report::exitStatus() const {
  int status = 0;
  for (const Finding &finding : diagnostics) {
    if (finding.severity != Severity::Error)
      continue;
    if (finding.id == idOf(Rule::InvalidUsage) ||
        finding.id == idOf(Rule::ToolchainFailed))
      return 2;
    status = 1;
  }
  return status;
}

const KernelReport *Report::findKernel(StringRef name) const {
  auto found =
      find_if(kernels, [&](auto &kernel) { return kernel.name == name; });
  return found == kernels.end() ? nullptr : &*found;
}

void Report::append(Report other) {
  if (ptxasPath.empty()) {
    ptxasPath = std::move(other.ptxasPath);
    ptxasVersion = std::move(other.ptxasVersion);
  }
  llvm::move(other.kernels, std::back_inserter(kernels));
  llvm::move(other.diagnostics, std::back_inserter(diagnostics));
}
