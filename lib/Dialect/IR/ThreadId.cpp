//===- ThreadId.cpp - The thread's position in its block ------------------===//

#include "Dialect/IR/ThreadId.h"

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
