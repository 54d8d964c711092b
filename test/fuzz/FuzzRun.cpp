//===- FuzzRun.cpp - Kernels with wild addresses, sizes and descriptors ---===//
//
// Only PTX that ptxas has accepted is ever run. So this fuzzer changes the
// numbers that a kernel computes with, and leaves its forms as they are.
//
//===----------------------------------------------------------------------===//

#include "Ptx/Ptx.h"
#include "Verify/RunKernel.h"
#include "Verify/Verify.h"

#include "llvm/Support/Regex.h"

#include <random>

using namespace kopt;
using namespace llvm;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t room, unsigned seed) {
  static const Regex literal(
      "[[:space:]](mov|add|and|x?or|shl|mul|mad|setp)"
      "[.a-z]*[bsu](32|64)[^;]*, *(-?[0-9][0-9a-fx]*)[,;]");
  std::mt19937_64 random(seed);
  std::string text(data, data + size);
  SmallVector<StringRef> groups;
  if (!literal.match(StringRef(text).substr(random() % (size + 1)), &groups))
    return size;
  int64_t value = 0;
  groups.back().getAsInteger(0, value);
  uint64_t bit = uint64_t(1) << random() % (groups[2] == "64" ? 64 : 32);
  uint64_t choices[] = {value ^ bit, value ^ bit, bit - 1, -bit, random() % 64};
  text.replace(groups.back().data() - text.data(), groups.back().size(),
               std::to_string(int64_t(choices[random() % std::size(choices)])));
  return text.size() > room ? size : copy(text, data) - data;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string text(data, data + size);
  auto ptx = expectedToOptional(PtxModule::parse(text, "ptx"));
  if (!ptx)
    return 0;
  Evidence evidence{"ptx", nullptr, ptx->get()};
  evidence.inventsLaunches = false;
  Report compiled = verifyPtx(evidence);
  for (KernelReport &kernel : compiled.kernels) {
    const PtxFunction &function = *(*ptx)->findFunction(kernel.name);
    GivenLaunch &launch = evidence.launch = {};
    launch.block = function.bounds.block.value_or(Dim3{128, 1, 1});
    kernel.dynamicSmemBytes = 226 << 10;
    Options options;
    options.maxSteps = options.threads = 1;
    for (auto [position, parameter] : enumerate(function.parameters)) {
      std::string which = std::to_string(position);
      uint64_t bytes = parameter.variable->bytes;
      launch.arguments.push_back(which +
                                 (bytes < 8 ? "=128" : "=f16[128,128]:random"));
      if (bytes >= 128)
        launch.maps.push_back(which + "=box=128x64,swizzle=128");
    }
    KernelRun run;
    if (Error error = run.prepare(kernel, function, evidence, options))
      consumeError(std::move(error));
    else
      run.execute(compiled);
  }
  return 0;
}
