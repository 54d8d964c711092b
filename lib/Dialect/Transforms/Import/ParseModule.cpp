//===- ParseModule.cpp - Reading MLIR text and bytecode -------------------===//

#include "Dialect/Transforms/Import/ParseModule.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/IR/Attributes.h"
#include "Support/Text.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/DLTI/DLTI.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"

using namespace kopt;
using namespace mlir;

void kopt::registerDeviceDialects(DialectRegistry &registry) {
  registry.insert<KoptDialect, affine::AffineDialect, arith::ArithDialect,
                  cf::ControlFlowDialect, complex::ComplexDialect, DLTIDialect,
                  func::FuncDialect, gpu::GPUDialect, index::IndexDialect,
                  LLVM::LLVMDialect, math::MathDialect, memref::MemRefDialect,
                  nvgpu::NVGPUDialect, NVVM::NVVMDialect, scf::SCFDialect,
                  ub::UBDialect, vector::VectorDialect>();
}

/// Rewrites two forms that upstream's verifier refuses, although their meaning
/// is clear.
static void acceptWhatUpstreamRefuses(ModuleOp module) {
  module.walk([](gpu::GPUFuncOp function) {
    for (unsigned index = 0; index < function.getFunctionType().getNumInputs();
         ++index)
      if (Attribute marker =
              function.removeArgAttr(index, "nvvm.grid_constant"))
        function.setArgAttr(index, kGridConstantAttr, marker);
  });
  module.walk([](gpu::DynamicSharedMemoryOp op) {
    MemRefType given = cast<MemRefType>(op->getResult(0).getType());
    if (!isSharedMemRef(given) ||
        isa<gpu::AddressSpaceAttr>(given.getMemorySpace()))
      return;
    OpBuilder builder(op);
    MemRefType accepted =
        MemRefType::Builder(given).setMemorySpace(gpu::AddressSpaceAttr::get(
            op.getContext(), gpu::AddressSpace::Workgroup));
    Value buffer =
        gpu::DynamicSharedMemoryOp::create(builder, op.getLoc(), accepted);
    op->replaceAllUsesWith(UnrealizedConversionCastOp::create(
        builder, op.getLoc(), given, buffer));
    op.erase();
  });
}

/// The parser forgets the names of values, but each argument's location points
/// at its name in the source. So `%rows` gets the location
/// `"rows"(file:line:column)`.
static void keepArgumentNames(ModuleOp module, llvm::SourceMgr &sources) {
  static const llvm::Regex generated("^(arg)?[0-9]*$");
  const llvm::MemoryBuffer &buffer =
      *sources.getMemoryBuffer(sources.getMainFileID());
  module.walk<WalkOrder::PreOrder>([&](FunctionOpInterface function) {
    for (BlockArgument argument : function.getFunctionBody().getArguments()) {
      auto location = dyn_cast<FileLineColLoc>(argument.getLoc());
      const char *at =
          location && location.getFilename() == buffer.getBufferIdentifier()
              ? sources
                    .FindLocForLineAndColumn(sources.getMainFileID(),
                                             location.getLine(),
                                             location.getColumn())
                    .getPointer()
              : nullptr;
      if (!at || *at != '%')
        continue;
      StringRef name =
          StringRef(at + 1, buffer.getBufferEnd() - at - 1)
              .take_while([](char c) {
                return llvm::isAlnum(c) || StringRef("$._-").contains(c);
              });
      if (!generated.match(name))
        argument.setLoc(
            NameLoc::get(StringAttr::get(module.getContext(), name), location));
    }
    return WalkResult::skip();
  });
}

static OwningOpRef<ModuleOp>
parseBuffer(std::unique_ptr<llvm::MemoryBuffer> buffer, MLIRContext *context) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(buffer), SMLoc());
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(
      sources, ParserConfig(context, /*verifyAfterParse=*/false));
  if (!module)
    return nullptr;
  noteWorkOn((*module).getBody()->empty()
                 ? (*module).getLoc()
                 : (*module).getBody()->front().getLoc());
  keepArgumentNames(*module, sources);
  acceptWhatUpstreamRefuses(*module);
  return succeeded(verify(*module)) ? std::move(module) : nullptr;
}

/// The encoding of upstream's ops changes between versions, and the reader's
/// own errors do not say so.
static OwningOpRef<ModuleOp>
parseBytecode(std::unique_ptr<llvm::MemoryBuffer> buffer,
              MLIRContext *context) {
  Location file =
      FileLineColLoc::get(context, buffer->getBufferIdentifier(), 0, 0);
  std::string why;
  OwningOpRef<ModuleOp> module;
  {
    ScopedDiagnosticHandler keepFirst(context, [&](Diagnostic &error) {
      why = why.empty() ? error.str() : why;
    });
    module = parseBuffer(std::move(buffer), context);
  }
  if (module)
    return module;
  emitError(file) << "cannot read this bytecode: " << why
                  << "; bytecode from another MLIR version than "
                  << LLVM_VERSION_MAJOR
                  << " is not portable, so save it as text";
  return nullptr;
}

/// Whether the position is inside a string literal, which must not be changed.
static bool isInString(StringRef text, size_t at) {
  StringRef before = text.slice(text.rfind('\n', at) + 1, at);
  return (before.count('"') - before.count("\\\"")) % 2;
}

/// MLIR 22 prints `nvvm.barrier ... loc(...)`, and then takes `loc` for the
/// name of a reduction. This gives each such op its generic form.
static std::string repairLocatedBarriers(StringRef text) {
  static const llvm::Regex barrier(
      "^nvvm\\.barrier( +id *= *(%[^ ]+))?( +number_of_threads *= *(%[^ ]+))?"
      " +loc\\(");
  std::string repaired;
  size_t copied = 0;
  for (size_t at = 0; (at = text.find("nvvm.barrier", at)) != StringRef::npos;
       ++at) {
    SmallVector<StringRef> match;
    if (isInString(text, at) ||
        !barrier.match(text.slice(at, text.find('\n', at)), &match))
      continue;
    StringRef id = match[2], threads = match[4];
    size_t count = !id.empty() + !threads.empty();
    repaired +=
        text.slice(std::exchange(copied, at + match.front().size()), at);
    repaired += llvm::formatv(
        "\"nvvm.barrier\"({0}{1}{2}) <{{operandSegmentSizes = array<i32: {3}, "
        "{4}, 0>}> : ({5}) -> () loc(",
        id, count == 2 ? ", " : "", threads, int(!id.empty()),
        int(!threads.empty()),
        llvm::join(SmallVector<StringRef>(count, "i32"), ", "));
  }
  return repaired.append(text.substr(copied));
}

/// Version 0.1.0 wrote this entry twice on a kernel that it had lowered. Spaces
/// replace the first entry, so that column numbers do not change.
static void blankRepeatedBlockSizes(std::string &text) {
  constexpr StringLiteral kKey = "gpu.known_block_size = ";
  for (size_t at = 0; (at = text.find(kKey, at)) != std::string::npos; ++at) {
    StringRef rest = StringRef(text).substr(at),
              entry = rest.take_front(rest.find('>') + 1);
    if (rest.starts_with((entry + ", " + entry).str()) && !isInString(text, at))
      text.replace(at, entry.size() + 1, entry.size() + 1, ' ');
  }
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
kopt::prepareForParser(llvm::MemoryBufferRef input) {
  StringRef name = input.getBufferIdentifier();
  if (isBytecode(input))
    return llvm::MemoryBuffer::getMemBufferCopy(input.getBuffer(), name);
  llvm::Expected<std::string> text = decodeText(input.getBuffer(), name);
  if (llvm::Error error = text ? checkNesting(*text, name) : text.takeError())
    return error;
  std::string repaired = repairLocatedBarriers(*text);
  blankRepeatedBlockSizes(repaired);
  return llvm::MemoryBuffer::getMemBufferCopy(repaired, name);
}

OwningOpRef<ModuleOp> kopt::parseModule(llvm::MemoryBufferRef input,
                                        MLIRContext *context) {
  auto buffer = prepareForParser(input);
  if (!buffer) {
    Finding finding = toFinding(buffer.takeError());
    emitError(toLocation(context, finding.location), finding.message);
    return nullptr;
  }
  return (isBytecode(input) ? parseBytecode : parseBuffer)(std::move(*buffer),
                                                           context);
}
