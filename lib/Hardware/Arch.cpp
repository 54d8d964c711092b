//===- Arch.cpp - GPU architectures and their limits ----------------------===//

#include "kopt/Hardware/Arch.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace kopt;
using namespace llvm;

static constexpr uint64_t kKiB = 1024;

// From CCCL's arch_traits.h and CUDA's cuda_occupancy.h. The count of SMs is
// measured for sm_90; the others are estimates for the target's largest GPU.
static constexpr ArchLimits kLimits[] = {
    {75, 64 * kKiB, 64 * kKiB, 0, 256, 1024, 16, 0, 72},
    {80, 163 * kKiB, 164 * kKiB, 1024, 128, 2048, 32, 0, 124},
    {86, 99 * kKiB, 100 * kKiB, 1024, 128, 1536, 16, 0, 84},
    {87, 163 * kKiB, 164 * kKiB, 1024, 128, 1536, 16, 0, 16},
    {88, 99 * kKiB, 100 * kKiB, 1024, 128, 1536, 16, 0, 84},
    {89, 99 * kKiB, 100 * kKiB, 1024, 128, 1536, 24, 0, 142},
    {90, 227 * kKiB, 228 * kKiB, 1024, 128, 2048, 32, 64, 132},
    {100, 227 * kKiB, 228 * kKiB, 1024, 128, 2048, 32, 64, 152},
    {101, 227 * kKiB, 228 * kKiB, 1024, 128, 1536, 24, 24,
     20}, // CUDA 12's sm_110
    {103, 227 * kKiB, 228 * kKiB, 1024, 128, 2048, 32, 32, 160},
    {107, 227 * kKiB, 228 * kKiB, 1024, 128, 1024, 16, 16, 224},
    {110, 227 * kKiB, 228 * kKiB, 1024, 128, 1536, 24, 24, 20},
    {120, 99 * kKiB, 100 * kKiB, 1024, 128, 1536, 24, 24, 188},
    {121, 99 * kKiB, 100 * kKiB, 1024, 128, 1536, 24, 24, 48},
};

// An SM has four register files, and a warp lives in one of them.
static constexpr unsigned kPartitionsPerSm = 4;
static constexpr unsigned kRegistersPerLane =
    kRegistersPerSm / kPartitionsPerSm / kWarpSize;

static SmallVector<Arch> supportedTargets() {
  SmallVector<Arch> targets;
  for (const ArchLimits &limits : kLimits) {
    if (limits.sm >= 90)
      targets.push_back({limits.sm, 'a'});
    if (limits.sm >= 100)
      targets.push_back({limits.sm, 'f'});
    targets.push_back({limits.sm, 0});
  }
  return targets;
}

std::optional<Arch> Arch::parse(StringRef spelling) {
  std::string lowered = spelling.trim().lower();
  StringRef rest = lowered;
  if (rest.consume_front("sm") || rest.consume_front("compute"))
    rest.consume_front("_");
  Arch arch;
  if (rest.consumeInteger(10, arch.sm))
    return std::nullopt;
  if (rest == "a" || rest == "f")
    arch.suffix = rest.front();
  else if (!rest.empty())
    return std::nullopt;
  return arch;
}

Expected<Arch> Arch::parseSupported(StringRef spelling) {
  SmallVector<Arch> targets = supportedTargets();
  std::optional<Arch> arch = parse(spelling);
  if (arch && is_contained(targets, *arch))
    return *arch;

  std::string wanted = arch ? arch->name() : spelling.lower();
  auto distance = [&](const Arch &target) {
    int gap = arch ? std::abs(int(target.sm) - int(arch->sm)) : 0;
    return std::pair(StringRef(wanted).edit_distance(target.name()), gap);
  };
  const Arch &nearest = *min_element(targets, [&](auto &left, auto &right) {
    return distance(left) < distance(right);
  });
  return createStringError("unknown architecture '" + spelling +
                           "'; did you mean " + nearest.name() +
                           "? kopt compiles for sm_75 through sm_121");
}

std::string Arch::name() const {
  return "sm_" + utostr(sm) + (suffix ? std::string(1, suffix) : "");
}

const ArchLimits *Arch::limits() const {
  const ArchLimits *found =
      find_if(kLimits, [&](const ArchLimits &row) { return row.sm == sm; });
  return found == std::end(kLimits) ? nullptr : found;
}

unsigned kopt::registerCap(unsigned threads, unsigned blocks) {
  uint64_t warps = uint64_t(divideCeil(threads, kWarpSize)) * blocks;
  uint64_t perPartition =
      std::max<uint64_t>(1, divideCeil(warps, kPartitionsPerSm));
  return std::min<uint64_t>(
      kMaxRegisterCount,
      alignDown(kRegistersPerLane / perPartition, kRegisterGranule));
}

unsigned kopt::blocksPerSm(const ArchLimits &limits, unsigned threads,
                           unsigned regsPerThread, uint64_t smemBytes,
                           unsigned barriers) {
  if (threads == 0 || threads > kMaxThreadsPerBlock ||
      smemBytes > limits.smemBytesPerBlock)
    return 0;
  uint64_t warps = divideCeil(threads, kWarpSize);
  uint64_t granted =
      alignTo(std::max<uint64_t>(regsPerThread, 1), kRegisterGranule);
  uint64_t byRegisters = kRegistersPerLane / granted * kPartitionsPerSm / warps;
  uint64_t byThreads = limits.threadsPerSm / kWarpSize / warps;
  uint64_t charged = alignTo(smemBytes + limits.reservedSmemBytesPerBlock,
                             limits.smemGranuleBytes);
  uint64_t bySmem = limits.smemBytesPerSm / std::max<uint64_t>(charged, 1);
  uint64_t bySlots = limits.blocksPerSm;
  if (barriers && limits.barriersPerSm)
    bySlots = std::min<uint64_t>(bySlots, limits.barriersPerSm / barriers);
  return std::min({bySlots, byRegisters, byThreads, bySmem});
}

uint64_t kopt::smemBudgetBytes(const ArchLimits &limits, unsigned blocks) {
  return alignDown(limits.smemBytesPerSm / blocks, limits.smemGranuleBytes) -
         limits.reservedSmemBytesPerBlock;
}
