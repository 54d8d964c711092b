//===- TmemRules.cpp - Allocations of tensor memory, and who may use them -===//

#include "Checks/Check.h"
#include "Device/MmaInstruction.h"
#include "Proofs/Tmem/Allocations.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// The rule of the PTX ISA's "Matrix Shape" that the MMA breaks. Empty if its
/// shape is valid.
static std::string ruleBrokenBy(const event::TmemMma &mma,
                                const MmaInstruction &instruction) {
  constexpr unsigned kMostColumns = 256;
  unsigned rows = instruction.rows, columns = instruction.columns,
           step = mma.isPair ? 16 : 8;
  if (mma.isWeightStationary)
    return is_contained({32u, 64u, 128u}, rows) &&
                   is_contained({64u, 128u, 256u}, columns)
               ? ""
               : "an MMA with .ws has 32, 64 or 128 rows, and 64, 128 or 256 "
                 "columns";
  if (rows != 64u << mma.isPair && rows != 128u << mma.isPair)
    return mma.isPair ? "the MMA of a pair has 128 or 256 rows"
                      : "the MMA of one block has 64 or 128 rows";
  if (!columns || columns > kMostColumns || columns % step)
    return formatv("this MMA has from {0} to {1} columns, in steps of {0}",
                   step, kMostColumns);
  return "";
}

namespace {

class TmemRules : public Check {
public:
  using Check::Check;

  EventKinds watchedKinds() const override {
    using namespace event;
    return kindsOf<TmemAlloc, TmemDealloc, TmemRelinquish, TmemMma,
                   TmemTransfer>();
  }

  void onInstruction(const Step &step) override {
    if (step.event().managesTmem())
      checkRunner(step);
    if (const auto *mma = step.as<event::TmemMma>())
      checkShape(step, *mma);
    const auto *transfer = step.as<event::TmemTransfer>();
    if (transfer && step.isCertain() && step.lanesThatDiffer(transfer->address))
      reportUndefined({Rule::InstructionMisuse,
                       step.actor(),
                       formatv("all lanes must give {0} the same address, but "
                               "the lanes of {1} differ",
                               step.event().opcode, nameOf(step)),
                       "give the warp's first row; the instruction itself "
                       "gives each lane its own",
                       {},
                       step[transfer->address].taint});
  }

  void onTmemRefusal(const TmemRequest &request, TensorMemory::Refusal refusal,
                     Taint taint) override {
    add(request.actor, describe(request, refusal), taint);
  }

  void onTmemAccess(const Step &step, const TmemAccess &access) override {
    if (access.kind == TmemAccess::Free ||
        run.device.blocks[access.cells.block].tmem.holds(access.cells))
      return;
    if (!step.isCertain())
      return markUnproven(
          step.site.event,
          "a data-dependent access may be outside its allocation",
          access.taint | step.warp.unknownBranchTaint);
    add(step.actor(),
        {Rule::TmemMisuse,
         formatv("{0} can reach {1} while no allocation holds them all",
                 nameOf(step), names.ofCells(access.cells)),
         "allocate enough columns, and free them only after a barrier that "
         "follows the last use"},
        access.taint);
  }

  void onEnd() override {
    if (run.hasStopped())
      return;
    for (const Block &block : run.device.blocks)
      for (const TmemRequest &allocation : block.tmem.allocations)
        add(allocation.actor, TmemFault::leak(allocation.count));
  }

private:
  void add(Actor actor, const TmemFault &fault, Taint taint = 0) {
    reportUndefined({fault.rule, actor, fault.message, fault.fix, {}, taint});
  }

  void checkRunner(const Step &step) {
    if (step.lanes != kAllLanes)
      return add(step.actor(), TmemFault::partOfWarp(popcount(step.lanes)));
    unsigned runner =
        runners.try_emplace({step.site.event, step.warp.rank}, step.warp.index)
            .first->second;
    if (runner != step.warp.index && !step.as<event::TmemRelinquish>())
      add(step.actor(),
          TmemFault::severalWarps(nameOf({runner, step.warp.index})));
  }

  void checkShape(const Step &step, const event::TmemMma &mma) {
    std::optional<uint64_t> bits = step.numberOf(mma.instruction);
    MmaInstruction instruction(mma, bits.value_or(0));
    std::string rule = bits ? ruleBrokenBy(mma, instruction) : "";
    if (!rule.empty())
      reportUndefined(
          {Rule::InstructionMisuse,
           step.actor(),
           formatv("{0}, but the instruction descriptor of {1} gives {2} x {3}",
                   rule, nameOf(step), instruction.rows, instruction.columns),
           "correct the descriptor's M and N",
           {},
           step[mma.instruction].taint});
  }

  TmemFault describe(const TmemRequest &request,
                     TensorMemory::Refusal refusal) const {
    unsigned rank = run.shape.rankOf(request.actor.warp);
    const TensorMemory &own = run.device.blocks[rank].tmem;
    switch (refusal) {
    case TensorMemory::Refusal::BadCount:
      return TmemFault::badCount(request.count);
    case TensorMemory::Refusal::Relinquished:
      return TmemFault::allocAfterRelinquish();
    case TensorMemory::Refusal::Full:
      return TmemFault::overCapacity(own.heldColumns(), request.count);
    case TensorMemory::Refusal::Grows:
      return TmemFault::growing(own.lastCount, request.count);
    case TensorMemory::Refusal::NotAllocated: {
      const TmemRequest *held = own.allocationAt(request.first);
      return {
          Rule::TmemMisuse,
          formatv("{0} frees {1} columns, but the allocation at that address "
                  "has {2}",
                  nameOf(request.actor.warp), request.count,
                  held ? utostr(held->count) : "been freed, or was never made"),
          "free each allocation once, with its own address and count"};
    }
    case TensorMemory::Refusal::NoPeer:
      return {
          Rule::TmemMisuse,
          formatv("cta_group::2 needs pairs of blocks, but the cluster has {0}",
                  run.shape.blocks()),
          "launch clusters of an even size"};
    case TensorMemory::Refusal::PeerDiffers:
      return {Rule::TmemMisuse,
              formatv("both blocks of a pair must allocate and free the same "
                      "counts in the same order, got {0} and {1}",
                      run.device.blocks[rank ^ 1].tmem.waiting->count,
                      request.count),
              "use the same count in both blocks"};
    }
    llvm_unreachable("every refusal has its case");
  }

  /// The warp of each block that has run each alloc and dealloc.
  SmallDenseMap<std::pair<const Event *, unsigned>, unsigned> runners;
};

} // namespace

std::unique_ptr<Check> exec::createTmemRules(CheckContext &context) {
  return std::make_unique<TmemRules>(context);
}
