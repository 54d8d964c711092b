//===- toyc.cpp - A small frontend that embeds kopt -----------------------===//
//
// Its only op, toy.scratch, allocates an array of floats in shared memory.
//
//   toyc --compile FILE   lowers it, calls kopt::compile, and prints the report
//   toyc FILE [passes]    an opt tool with --toy-lower and kopt's passes
//
//===----------------------------------------------------------------------===//

#include "kopt/Dialect/IR/Kopt.h"
#include "kopt/Passes.h"
#include "kopt/Pipeline/Pipeline.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

using namespace mlir;

namespace {

struct ScratchOp : Op<ScratchOp, OpTrait::ZeroOperands, OpTrait::OneResult> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ScratchOp)
  using Op::Op;
  static StringRef getOperationName() { return "toy.scratch"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
};

struct ToyDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ToyDialect)
  explicit ToyDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<ToyDialect>()) {
    addOperations<ScratchOp>();
  }
  static StringRef getDialectNamespace() { return "toy"; }
};

struct LowerToy : PassWrapper<LowerToy, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerToy)
  StringRef getArgument() const override { return "toy-lower"; }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<kopt::KoptDialect>();
  }

  void runOnOperation() override {
    getOperation().walk([](ScratchOp scratch) {
      // kopt's findings point at whatever location the op is given.
      OpBuilder builder(scratch);
      auto type = cast<MemRefType>(scratch->getResult(0).getType());
      auto buffer =
          kopt::SmemAllocOp::create(builder, scratch.getLoc(), type, "scratch");
      buffer.setAlignment(128);
      scratch->replaceAllUsesWith(buffer);
      scratch.erase();
    });
  }
};

} // namespace

static int compileFile(StringRef path, const DialectRegistry &registry) {
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(path, &context);
  PassManager passes(&context);
  passes.addPass(std::make_unique<LowerToy>());
  if (!module || failed(passes.run(*module)))
    return 1;

  kopt::Options options;
  options.arch = "sm_90a";
  kopt::Compilation compiled = kopt::compile(*module, options);
  kopt::writeDiagnostics(compiled.report, llvm::outs());
  if (!compiled.report.ok())
    return compiled.report.exitStatus();
  kopt::writeTable(compiled.report, llvm::outs());
  return kopt::check(llvm::MemoryBufferRef(compiled.cubin, "cubin"), options)
      .exitStatus();
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<ToyDialect>();
  kopt::registerDialects(registry);
  if (argc == 3 && StringRef(argv[1]) == "--compile")
    return compileFile(argv[2], registry);
  kopt::registerPasses();
  PassRegistration<LowerToy>();
  return asMainReturnCode(
      MlirOptMain(argc, argv, "The toy frontend", registry));
}
