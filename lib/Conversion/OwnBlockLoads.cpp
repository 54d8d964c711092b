//===- OwnBlockLoads.cpp - TMA loads that need no hidden call -------------===//

#include "Conversion/OwnBlockLoads.h"

#include "Dialect/IR/AddressSpace.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace kopt;
using namespace mlir;

/// Whether the pointer is derived from a pointer to the block's own shared
/// memory.
static bool isOfOwnBlock(Value pointer) {
  Operation *op = pointer.getDefiningOp();
  return cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() ==
             kSharedSpace ||
         (isa_and_nonnull<LLVM::AddrSpaceCastOp, LLVM::GEPOp>(op) &&
          isOfOwnBlock(op->getOperand(0)));
}

/// False if the load may reach another block.
template <typename Load>
static bool retargetToOwnBlock(Load load) {
  Value target = load.getDstMem();
  Type shared = LLVM::LLVMPointerType::get(load.getContext(), kSharedSpace);
  if (load.getMulticastMask() || target.getType() == shared ||
      !isOfOwnBlock(target))
    return false;
  OpBuilder b(load);
  load.getDstMemMutable().assign(
      b.createOrFold<LLVM::AddrSpaceCastOp>(load.getLoc(), shared, target));
  return true;
}

static void rewrite(NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp load) {
  if (load.getGroup() || !retargetToOwnBlock(load))
    return;
  load.setIsCTAOnly(true);
  // This form of the op takes no predicate.
  if (Value predicate = load.getPredicate()) {
    OpBuilder b(load);
    auto branch = scf::IfOp::create(b, load.getLoc(), predicate);
    load->moveBefore(branch.thenYield());
    load.getPredicateMutable().clear();
  }
}

namespace {

struct OwnBlockLoadsPass : PassWrapper<OwnBlockLoadsPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OwnBlockLoadsPass)

  StringRef getName() const override { return "OwnBlockLoads"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<scf::SCFDialect>();
  }

  void runOnOperation() override {
    getOperation()->walk(rewrite);
    getOperation()->walk([](NVVM::CpAsyncBulkGlobalToSharedClusterOp load) {
      retargetToOwnBlock(load);
    });
  }
};

} // namespace

std::unique_ptr<Pass> kopt::createOwnBlockLoads() {
  return std::make_unique<OwnBlockLoadsPass>();
}
