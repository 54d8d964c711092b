//===- Requirements.cpp - The C API for a kernel's preconditions ----------===//

#include "kopt-c/Kopt.h"

#include "Launches/Requirements.h"
#include "Ptx/PtxModel.h"
#include "Support/Guard.h"

using namespace kopt;
using namespace llvm;

struct KoptRequirements {
  std::unique_ptr<PtxModule> ptx;
  const PtxFunction &kernel;
  exec::RequirementCheck check;
};

KoptRequirements *koptRequirementsCreate(KoptBytes ptx, const char *kernel) {
  KoptRequirements *result = nullptr;
  std::ignore = runGuarded([&] {
    std::unique_ptr<PtxModule> module =
        expectedToOptional(PtxModule::parse({ptx.data, ptx.size}, ""))
            .value_or(nullptr);
    const PtxFunction *function =
        module ? module->findFunction(kernel) : nullptr;
    if (!function)
      return;
    std::unique_ptr<KernelModel> model = buildModel(*module, *function);
    result = new KoptRequirements{
        std::move(module),
        *function,
        {std::move(model), function->cluster.value_or(Dim3{1, 1, 1})}};
  });
  return result;
}

const char *koptRequirementsFindBroken(KoptRequirements *requirements,
                                       const unsigned grid[3],
                                       const unsigned block[3],
                                       const void *const *parameters) {
  const PtxFunction &kernel = requirements->kernel;
  Dim3 blocks{grid[0], grid[1], grid[2]}, threads{block[0], block[1], block[2]};
  // The driver refuses such a launch with its own error.
  if (!isLaunchable(threads) || is_contained(blocks, 0u))
    return nullptr;
  if (kernel.gridCountsClusters && kernel.cluster)
    for (auto [count, size] : zip(blocks, *kernel.cluster))
      count *= size;
  SmallVector<StringRef> bytes;
  for (auto [position, parameter] : enumerate(kernel.parameters))
    bytes.emplace_back(static_cast<const char *>(parameters[position]),
                       parameter.variable ? parameter.variable->bytes : 0);
  const event::Require *broken =
      requirements->check.findBroken(blocks, threads, bytes);
  return broken ? broken->message.c_str() : nullptr;
}

bool koptRequirementsRead(const KoptRequirements *requirements,
                          size_t position) {
  return any_of(
      requirements->check.inputs(),
      [&](const KernelParameter &input) { return input.position == position; });
}

void koptRequirementsDestroy(KoptRequirements *requirements) {
  delete requirements;
}
