//===- PrintModel.cpp - Print each kernel's model -------------------------===//

#include "Dialect/Analysis/BuildModel.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Dialect/Transforms/Roles/LowerRoles.h"

namespace kopt {
#define GEN_PASS_DEF_PRINTMODEL
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

namespace {

struct PrintModelPass : kopt::impl::PrintModelBase<PrintModelPass> {
  void runOnOperation() override {
    Reporter reporter(getOperation());
    OwningOpRef<ModuleOp> copy =
        copyWithRolesLowered(getOperation(), {}, reporter);
    SymbolTableCollection symbols;
    for (const Kernel &kernel : collectKernels(copy ? *copy : getOperation()))
      printModel(*buildModel(kernel, symbols), kernel.name(),
                 kernel.bounds().block, llvm::outs());
    llvm::outs().flush();
    markAllAnalysesPreserved();
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
