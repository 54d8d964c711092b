//===- HostDialects.cpp - The dialects that kopt only passes through ------===//
//
// MLIR's own list of all dialects would also link LLVM's back ends for AMD and
// SPIR-V. A test compares this list with mlir-opt's.
//
//===----------------------------------------------------------------------===//

#include "kopt/Pipeline/Pipeline.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/AMX/AMXDialect.h"
#include "mlir/Dialect/ArmNeon/ArmNeonDialect.h"
#include "mlir/Dialect/ArmSME/IR/ArmSME.h"
#include "mlir/Dialect/ArmSVE/IR/ArmSVEDialect.h"
#include "mlir/Dialect/Async/IR/Async.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/EmitC/IR/EmitC.h"
#include "mlir/Dialect/IRDL/IR/IRDL.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/LLVMIR/XeVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MPI/IR/MPI.h"
#include "mlir/Dialect/OpenACC/OpenACC.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "mlir/Dialect/PDL/IR/PDL.h"
#include "mlir/Dialect/PDLInterp/IR/PDLInterp.h"
#include "mlir/Dialect/Ptr/IR/PtrDialect.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/SMT/IR/SMTDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/Shard/IR/ShardDialect.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/WasmSSA/IR/WasmSSA.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"
#include "mlir/Dialect/XeGPU/IR/XeGPU.h"
#include "mlir/InitAllExtensions.h"

using namespace mlir;

void kopt::registerHostDialects(DialectRegistry &registry) {
  registry.insert<
      amdgpu::AMDGPUDialect, amx::AMXDialect, arm_neon::ArmNeonDialect,
      arm_sme::ArmSMEDialect, arm_sve::ArmSVEDialect, async::AsyncDialect,
      bufferization::BufferizationDialect, emitc::EmitCDialect,
      irdl::IRDLDialect, ROCDL::ROCDLDialect, xevm::XeVMDialect,
      linalg::LinalgDialect, ml_program::MLProgramDialect, mpi::MPIDialect,
      acc::OpenACCDialect, omp::OpenMPDialect, pdl::PDLDialect,
      pdl_interp::PDLInterpDialect, ptr::PtrDialect, quant::QuantDialect,
      smt::SMTDialect, spirv::SPIRVDialect, shape::ShapeDialect,
      shard::ShardDialect, sparse_tensor::SparseTensorDialect,
      tensor::TensorDialect, tosa::TosaDialect, transform::TransformDialect,
      wasmssa::WasmSSADialect, x86vector::X86VectorDialect,
      xegpu::XeGPUDialect>();
  // The transform dialect has most of its ops in these.
  registerAllExtensions(registry);
}
