//===- LoadUses.cpp - Where a warp has to wait for its loads --------------===//
//
// A tcgen05.ld counts as complete once the warp computes with one of its
// registers. FlashAttention-4 relies on this, and has no explicit wait.
//
// For a load from shared memory that is not enough, because ptxas can move
// arithmetic, a shuffle or an mma.sync below a later arrival. The loaded value
// has to reach a store, a wgmma, another effect or a branch.
// benchmarks/refill.cu measures this.
//
//===----------------------------------------------------------------------===//

#include "Ptx/RegisterUses.h"

using namespace kopt;
using namespace llvm;

namespace {

/// Follows one kind of load through the text, from top to bottom.
class LoadFollower {
public:
  using Test = function_ref<bool(unsigned instruction)>;

  LoadFollower(const PtxFunction &function,
               ArrayRef<DecodedInstruction> decoded)
      : function(function), decoded(decoded),
        writers(function.registers.size()), sources(function.body.size()),
        visitedIn(function.body.size()) {}

  void run(Test isLoad, Test waits, EventsBefore &events) {
    DenseSet<unsigned> labels;
    for (const PtxInstruction &instruction : function.body)
      labels.insert_range(instruction.targets);
    for (auto [index, instruction] : enumerate(function.body)) {
      // A jump to a label may have skipped the earlier uses.
      if (labels.contains(index) &&
          visits < kMostVisitsEach * function.body.size())
        ++stretch;
      SmallVector<unsigned, 2> read;
      forEachRead(instruction, decoded[index], [&](unsigned reg) {
        if (writers[reg])
          read.push_back(*writers[reg]);
      });
      if (!read.empty() && waits(index))
        if (event::LoadsUsed used =
                loadsBehind(std::exchange(read, {}), isLoad);
            !used.loads.empty())
          events[index].push_back(std::move(used));
      bool dependsOnLoad = isLoad(index) || !read.empty();
      forEachWritten(decoded[index], [&, index = index](unsigned reg) {
        writers[reg] =
            dependsOnLoad ? std::optional<unsigned>(index) : std::nullopt;
      });
      sources[index] = std::move(read);
    }
  }

private:
  static constexpr size_t kMostVisitsEach = 32;

  event::LoadsUsed loadsBehind(SmallVector<unsigned, 2> pending, Test isLoad) {
    event::LoadsUsed used;
    while (!pending.empty()) {
      unsigned index = pending.pop_back_val();
      if (std::exchange(visitedIn[index], stretch) == stretch)
        continue;
      ++visits;
      if (isLoad(index))
        used.loads.push_back(function.body[index].begin);
      pending.append(sources[index]);
    }
    return used;
  }

  const PtxFunction &function;
  ArrayRef<DecodedInstruction> decoded;
  /// For each register that depends on a load, the instruction that wrote it.
  std::vector<std::optional<unsigned>> writers;
  /// For each instruction, the entries of `writers` for its operands.
  std::vector<SmallVector<unsigned, 2>> sources;
  /// For each instruction, the stretch of code between two labels in which it
  /// was last visited.
  std::vector<unsigned> visitedIn;
  unsigned stretch = 1;
  size_t visits = 0;
};

} // namespace

void kopt::findLoadUses(const PtxFunction &function,
                        ArrayRef<DecodedInstruction> decoded,
                        bool followsSharedLoads, EventsBefore &events) {
  auto isTmemLoad = [&](unsigned index) {
    const auto *transfer = decoded[index].event.as<event::TmemTransfer>();
    return transfer && !transfer->writes;
  };
  if (any_of(seq<unsigned>(decoded.size()), isTmemLoad))
    LoadFollower(function, decoded)
        .run(
            isTmemLoad,
            [&](unsigned index) { return !function.body[index].is("mov"); },
            events);
  if (followsSharedLoads)
    LoadFollower(function, decoded)
        .run(
            [&](unsigned index) {
              return decoded[index]
                  .event.is<event::MemoryLoad, event::FragmentAccess>();
            },
            [&](unsigned index) {
              return is_contained(
                  {InstructionRole::Effect, InstructionRole::Branch,
                   InstructionRole::Exit, InstructionRole::Return,
                   InstructionRole::Trap},
                  decoded[index].role);
            },
            events);
}
