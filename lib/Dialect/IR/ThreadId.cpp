//===- ThreadId.cpp - The thread's position in its block ------------------===//

#include "Dialect/IR/ThreadId.h"

#include "kopt/Hardware/Arch.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace kopt;
using namespace mlir;

Value kopt::buildLinearThreadId(ImplicitLocOpBuilder &b) {
  Value id = gpu::ThreadIdOp::create(b, gpu::Dimension::z);
  for (gpu::Dimension dimension : {gpu::Dimension::y, gpu::Dimension::x}) {
    Value scaled =
        arith::MulIOp::create(b, id, gpu::BlockDimOp::create(b, dimension));
    id =
        arith::AddIOp::create(b, scaled, gpu::ThreadIdOp::create(b, dimension));
  }
  return id;
}

/// The broadcast tells ptxas that the value is the same across a warp, which
/// keeps what depends on it in uniform registers.
Value kopt::buildGroupIndex(ImplicitLocOpBuilder &b, unsigned threadsPerGroup) {
  Value thread = buildLinearThreadId(b);
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, value, 32);
  };
  Value narrow = arith::IndexCastUIOp::create(b, b.getI32Type(), thread);
  Value own = arith::DivUIOp::create(b, narrow, constant(threadsPerGroup));
  Value firstLane = constant(0);
  return gpu::ShuffleOp::create(b, own, firstLane, constant(kopt::kWarpSize),
                                gpu::ShuffleMode::IDX)
      .getShuffleResult();
}
