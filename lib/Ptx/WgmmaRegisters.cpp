//===- WgmmaRegisters.cpp - The registers that a wgmma may still own ------===//
//
// This is a forward dataflow analysis. Some of its paths may be ones that no
// launch takes, so it only marks instructions, and a run then shows whether the
// wgmma is in flight there.
//
//===----------------------------------------------------------------------===//

#include "Ptx/RegisterUses.h"

using namespace kopt;
using namespace llvm;

namespace {

struct Owner {
  static constexpr uint8_t kNone = UINT8_MAX, kOldest = 16;

  /// How many groups have been committed since the wgmma was issued.
  uint8_t commits = kNone;
  bool isAccumulator = false;
  unsigned wgmma = 0;

  explicit operator bool() const { return commits != kNone; }
};

/// The wgmma that owns each register. Registers with no owner are left out.
using Owners = DenseMap<unsigned, Owner>;

class OwnerFlow {
public:
  OwnerFlow(const PtxFunction &function, ArrayRef<DecodedInstruction> decoded)
      : function(function), decoded(decoded) {
    for (const PtxInstruction &instruction : function.body)
      labels.insert_range(instruction.targets);
  }

  void run(EventsBefore &events) {
    flowInto(0, Owners());
    while (!pending.empty())
      follow(pending.extract(pending.begin()).value());
    for (auto &[index, use] : uses)
      events[index].push_back(use);
  }

private:
  /// Where two paths meet, keep the owner that stays in flight the longest.
  void flowInto(unsigned start, const Owners &owners) {
    auto [entry, hasChanged] = atStarts.try_emplace(start);
    for (auto [reg, owner] : owners)
      if (Owner &known = entry->second[reg]; owner.commits < known.commits) {
        known = owner;
        hasChanged = true;
      }
    if (hasChanged)
      pending.insert(start);
  }

  void follow(unsigned start) {
    Owners owners = atStarts[start];
    for (unsigned index = start; index < function.body.size(); ++index) {
      if (index > start && labels.contains(index))
        return flowInto(index, owners);
      step(index, owners);
      for (unsigned target : function.body[index].targets)
        flowInto(target, owners);
      if (!function.body[index].fallsThrough())
        return;
    }
  }

  void noteUse(unsigned index, Owner owner, bool writes) {
    // It is safe to read A while the wgmma is in flight.
    if (owner && (writes || owner.isAccumulator))
      uses.try_emplace(index,
                       event::WgmmaRegisterUse{function.body[owner.wgmma].begin,
                                               writes, owner.isAccumulator});
  }

  void issue(unsigned index, Owners &owners) {
    // Several wgmma in flight may share their accumulator.
    forEachWritten(decoded[index], [&](unsigned reg) {
      if (Owner owner = std::exchange(owners[reg], {0, true, index});
          !owner.isAccumulator)
        noteUse(index, owner, /*writes=*/true);
    });
    for (const PtxOperand &part : function.body[index].operands[1].parts)
      if (part.kind == PtxOperand::Register)
        noteUse(index, std::exchange(owners[part.index], {0, false, index}),
                /*writes=*/false);
  }

  /// If the instruction is a mov between registers, passes the owner on to the
  /// result and returns true.
  bool rename(unsigned index, Owners &owners) {
    const PtxInstruction &instruction = function.body[index];
    if (!instruction.is("mov") || instruction.operands.size() != 2 ||
        !is_contained({PtxOperand::Register, PtxOperand::List},
                      instruction.operands[1].kind))
      return false;
    Owner source;
    forEachRead(instruction, decoded[index], [&](unsigned reg) {
      if (Owner owner = owners.lookup(reg); owner.isAccumulator)
        source = owner;
    });
    forEachWritten(decoded[index], [&](unsigned reg) {
      if (source)
        owners[reg] = source;
      else
        owners.erase(reg);
    });
    return true;
  }

  void step(unsigned index, Owners &owners) {
    const Event &event = decoded[index].event;
    if (event.is<event::Wgmma>())
      return issue(index, owners);
    if (owners.empty() || rename(index, owners))
      return;
    // A commit or a wait that may be skipped leaves the owners as they are.
    bool isSure = !function.body[index].guard;
    if (const auto *commit = event.as<event::GroupCommit>();
        isSure && commit && commit->queue == AsyncQueue::Wgmma)
      for (Owner &owner : make_second_range(owners))
        owner.commits += owner.commits < Owner::kOldest;
    if (const auto *wait = event.as<event::GroupWait>();
        isSure && wait && wait->queue == AsyncQueue::Wgmma) {
      Owners remaining;
      for (auto [reg, owner] : owners)
        if (owner.commits <= wait->pending.value_or(0))
          remaining[reg] = owner;
      owners = std::move(remaining);
    }
    forEachRead(function.body[index], decoded[index], [&](unsigned reg) {
      noteUse(index, owners.lookup(reg), /*writes=*/false);
    });
    forEachWritten(decoded[index], [&](unsigned reg) {
      noteUse(index, owners.lookup(reg), /*writes=*/true);
    });
  }

  const PtxFunction &function;
  ArrayRef<DecodedInstruction> decoded;
  DenseSet<unsigned> labels;
  DenseMap<unsigned, Owners> atStarts;
  std::set<unsigned> pending;
  std::map<unsigned, event::WgmmaRegisterUse> uses;
};

} // namespace

void kopt::findWgmmaRegisterUses(const PtxFunction &function,
                                 ArrayRef<DecodedInstruction> decoded,
                                 EventsBefore &events) {
  if (any_of(decoded, [](const DecodedInstruction &next) {
        return next.event.is<event::Wgmma>();
      }))
    OwnerFlow(function, decoded).run(events);
}
