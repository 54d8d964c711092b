//===- Deadlock.cpp - Who waits for whom, when no warp can go on ----------===//

#include "Checks/Check.h"
#include "Checks/MBarrierText.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// The suffixes of the names of a ring's barriers, with the closing quote.
static constexpr StringLiteral kFullSuffix = ".full'", kEmptySuffix = ".empty'";

static bool isOfRing(StringRef name) {
  return name.contains(kFullSuffix) || name.contains(kEmptySuffix);
}

static std::string suggestFix(const MBarrier &barrier, bool hasBeenUsed) {
  if (!barrier.pending)
    return formatv("expect the {0:N} bytes that the copies bring, or issue "
                   "copies of {1:N}",
                   barrier.bytesDelivered, barrier.bytesExpected);
  if (barrier.pending < barrier.count)
    return formatv(
        "set the count to the {0} that arrive, or add the {1} missing",
        barrier.count - barrier.pending, barrier.pending);
  if (barrier.hasPhaseBegun())
    return "neither expect_tx nor a copy counts as an arrival: use "
           "arrive.expect_tx";
  return hasBeenUsed
             ? "make both sides run the same number of steps, and carry the "
               "stage and the phase from one tile to the next"
             : "check that something arrives before this wait; a first wait "
               "that should pass at once takes parity 1";
}

namespace {

/// How likely a wait is to be the cause of the deadlock, in increasing order.
enum class Blame {
  Bystander,
  Phase,
  CountedBarrier,
  BegunPhase,
  AbandonedPhase,
  Instruction
};

class Deadlock : public Check {
public:
  using Check::Check;

  void onMBarrierSignal(const Step &step, const MBarrier &barrier,
                        const MBarrierSignal &signal) override {
    if (signal.kind == MBarrierSignal::Arrival)
      recordOf(barrier).current.push_back(step.actor());
  }

  void onMBarrierPhaseEnd(const MBarrier &barrier) override {
    Arrivals &arrivals = recordOf(barrier);
    std::swap(arrivals.previous, arrivals.current);
    arrivals.current.clear();
  }

  void onMBarrierReset(const Step &, const MBarrier &barrier) override {
    recordOf(barrier) = {};
  }

  void onEnd() override {
    if (run.outcome.end != Outcome::Deadlocked)
      return;
    std::vector<Waiters> all = gatherWaiters();
    const Waiters &cause = all.front();
    Hang &hang = seen.hang.emplace(Hang{cause.counts});
    Fault fault{Rule::SyncDeadlock,
                {cause.warps.front(), cause.event},
                subjectOf(cause.warps, "waits", "wait") + " forever for " +
                    cause.awaited,
                cause.fix};
    if (cause.barrier && !cause.barrier->hasPhaseBegun())
      fault.message += "; the counts disagree: " + cause.counts;
    if (cause.barrier)
      noteSignallers(*cause.barrier, fault);

    constexpr size_t kMostNotes = 8;
    for (auto [index, waiters] : enumerate(all)) {
      std::string signallers = nameOf(waiters.signallers);
      hang.warps.push_back(
          {index ? HungWarps::Waiting : HungWarps::Cause, nameOf(waiters.warps),
           names.locationOf(*waiters.event), waiters.awaited, signallers});
      if (index && index <= kMostNotes)
        fault.notes.push_back(
            {waiters.event,
             subjectOf(waiters.warps, "waits", "wait") + " here for " +
                 waiters.awaited +
                 (signallers.empty() ? "" : ", and so for " + signallers)});
    }
    if (std::vector<unsigned> exited =
            warpsWhere([](const Warp &warp) { return warp.groups.empty(); });
        !exited.empty()) {
      fault.notes.push_back(
          {nullptr, subjectOf(exited, "has", "have") + " exited"});
      hang.warps.push_back({HungWarps::Exited, nameOf(exited)});
    }
    listBarriers(all, hang);
    report(std::move(fault));
  }

private:
  struct Arrivals {
    SmallVector<Actor, 4> current, previous;
  };

  /// Some warps that wait for one thing.
  struct Waiters {
    const Event *event = nullptr;
    std::string awaited = {}, counts = {}, fix = {};
    Blame blame = Blame::Bystander;
    const MBarrier *barrier = nullptr;
    std::vector<unsigned> signallers = {}, warps = {};
  };

  Arrivals &recordOf(const MBarrier &barrier) {
    records.resize(std::max<size_t>(records.size(), barrier.index + 1));
    return records[barrier.index];
  }

  std::vector<unsigned>
  warpsWhere(function_ref<bool(const Warp &)> holds) const {
    std::vector<unsigned> warps;
    for (const Warp &warp : run.warps)
      if (holds(warp))
        warps.push_back(warp.index);
    return warps;
  }

  std::string subjectOf(ArrayRef<unsigned> warps, StringRef one,
                        StringRef several) const {
    return nameOf(warps) + " " + (warps.size() == 1 ? one : several).str();
  }

  /// Whether the warp has exited, or waits only for all others to finish.
  bool isDone(unsigned index) const {
    const Warp &warp = run.warps[index];
    if (warp.groups.empty())
      return true;
    const Event &event = run.eventOf(warp.blockedGroup());
    return event.is<event::ClusterWait>() ||
           (event.is<event::NamedBarrier>() && !warp.arrival.threads);
  }

  /// The barriers of the ring that this one belongs to, or else itself.
  SmallVector<const MBarrier *> stagesOf(const MBarrier &barrier) const {
    Names::Array array = names.arrayAt(barrier.place.address);
    if (!isOfRing(array.name))
      return {&barrier};
    auto start = uint32_t(barrier.place.address - array.offset);
    SmallVector<const MBarrier *> stages;
    for (const MBarrier &other : run.device.mbarriers)
      if (other.place.block == barrier.place.block &&
          other.place.address - start < array.bytes)
        stages.push_back(&other);
    return stages;
  }

  std::string describeCounts(const MBarrier &barrier) const {
    if (barrier.hasPhaseBegun())
      return describeProgress(barrier);
    SmallVector<const MBarrier *> stages = stagesOf(barrier);
    uint64_t phases = 0;
    for (const MBarrier *stage : stages)
      phases += stage->phase;
    std::string name = names.arrayAt(barrier.place.address).name;
    if (StringRef(name).contains(kEmptySuffix))
      return formatv("{0}, {1} of a ring with {2}", counted(phases, "release"),
                     counted(phases + stages.size() + 1, "acquire"),
                     counted(stages.size(), "stage"));
    return counted(phases, isOfRing(name) ? "commit" : "phase") + ", " +
           counted(phases + 1, "wait");
  }

  /// The arrivals that the current phase lacks, judging by the previous phase
  /// of this stage, or else of another stage.
  SmallVector<Actor> missingArrivalsOn(const MBarrier &barrier) {
    SmallVector<Actor> missing{ArrayRef(recordOf(barrier).previous)};
    for (const MBarrier *stage : stagesOf(barrier))
      if (missing.empty())
        missing.append(recordOf(*stage).previous);
    erase_if(missing, [&](Actor usual) {
      return any_of(recordOf(barrier).current,
                    [&](Actor now) { return now.warp == usual.warp; });
    });
    return missing;
  }

  Waiters describeWaitOn(const MBarrier &barrier) {
    Waiters waiters{nullptr,
                    formatv("phase {0} of {1}, which has {2}", barrier.phase,
                            names.ofMBarrier(barrier.place),
                            describeProgress(barrier)),
                    describeCounts(barrier),
                    suggestFix(barrier, !missingArrivalsOn(barrier).empty()),
                    Blame::Phase,
                    &barrier};
    for (Actor actor : missingArrivalsOn(barrier))
      waiters.signallers.push_back(actor.warp);
    bool isAbandoned =
        !waiters.signallers.empty() &&
        all_of(waiters.signallers, [&](unsigned warp) { return isDone(warp); });
    if (isAbandoned || barrier.hasPhaseBegun())
      waiters.blame = isAbandoned ? Blame::AbandonedPhase : Blame::BegunPhase;
    return waiters;
  }

  Waiters describeClusterWait() const {
    const ClusterBarrier &barrier = run.device.clusterBarrier;
    unsigned missing = 0, live = 0;
    for (const Warp &warp : run.warps) {
      missing += popcount(barrier.missingLanesOf(warp.index));
      live += popcount(warp.values.live);
    }
    std::string counts = formatv("{0} of {1} threads", live - missing, live);
    return {nullptr,
            formatv("phase {0} of the cluster's barrier, which has {1}",
                    barrier.phase, counts),
            counts,
            "let every thread of the cluster arrive, each before it waits",
            Blame::Bystander,
            nullptr,
            warpsWhere([&](const Warp &warp) {
              return barrier.missingLanesOf(warp.index);
            })};
  }

  Waiters describeNamedWait(const Warp &warp) const {
    const Block &block = run.blockOf(warp);
    const NamedBarrier &barrier = block.barriers[warp.arrival.id];
    std::optional<unsigned> threads = barrier.first.threads;
    std::string counts =
        formatv("{0} of {1} threads", barrier.arrivals * kWarpSize,
                threads.value_or(popcount(block.liveWarps | barrier.arrived) *
                                 kWarpSize));
    Waiters waiters{nullptr,
                    formatv("phase {0} of {1}, which has {2}", barrier.phase,
                            names.ofNamedBarrier(warp.rank, warp.arrival.id),
                            counts),
                    counts,
                    "count only the threads that reach the barrier, or let the "
                    "others arrive first",
                    Blame::CountedBarrier};
    if (threads)
      return waiters;
    waiters.fix = "a barrier with no count waits for the whole block: in a "
                  "role, use a named barrier with that role's threads";
    waiters.blame = Blame::Bystander;
    waiters.signallers = warpsWhere([&](const Warp &other) {
      return other.rank == warp.rank &&
             (block.liveWarps & ~barrier.arrived) >> other.inBlock & 1;
    });
    return waiters;
  }

  Waiters describe(const Warp &warp, const LaneGroup &group) {
    const Event &event = run.eventOf(group);
    if (group.barrier)
      return describeWaitOn(*group.barrier);
    if (event.is<event::SetRegisters>()) {
      const RegisterFile &registers = run.blockOf(warp).registers;
      seen.waitsForRegisters = true;
      return {nullptr,
              formatv("{0} more registers, and its pool has {1}",
                      event.change().count - registers.countOf(warp.inBlock),
                      registers.poolOf(warp.inBlock)),
              "",
              "give up registers before the barriers that wait for this warp",
              Blame::Instruction};
    }
    if (event.is<event::GroupWait>())
      return {nullptr, "a wgmma that not all of the warpgroup has issued", "",
              "let all four warps issue each wgmma", Blame::CountedBarrier};
    if (event.managesTmem())
      return {
          nullptr,
          formatv("the other block of the pair to run its {0}", event.opcode),
          "",
          "let both blocks run the instruction between the same two barriers",
          Blame::Instruction};
    if (event.is<event::WarpSync, event::WarpExchange>() || warp.arrival.lanes)
      return {nullptr,
              formatv("the lanes that have not come to this {0} with {1}",
                      event.opcode, Names::ofLanes(group.lanes)),
              "",
              "let every lane of the mask reach this instruction, or remove "
              "the other lanes from the mask",
              Blame::Instruction};
    return event.is<event::ClusterWait>() ? describeClusterWait()
                                          : describeNamedWait(warp);
  }

  /// Groups the blocked warps by what they wait for, the likeliest cause first.
  std::vector<Waiters> gatherWaiters() {
    std::vector<Waiters> all;
    std::map<std::tuple<size_t, const void *, unsigned>, size_t> indices;
    for (const Warp &warp : run.warps) {
      if (warp.groups.empty())
        continue;
      const LaneGroup &group = warp.blockedGroup();
      const Event &event = run.eventOf(group);
      unsigned named = event.is<event::NamedBarrier>()
                           ? warp.rank * kNamedBarriers + warp.arrival.id
                           : 0;
      auto [entry, isNew] =
          indices.try_emplace({event.origin, group.barrier, named}, all.size());
      if (isNew)
        all.emplace_back(describe(warp, group)).event = &event;
      all[entry->second].warps.push_back(warp.index);
    }
    stable_sort(all, [](const Waiters &a, const Waiters &b) {
      return a.blame > b.blame;
    });
    return all;
  }

  void noteSignallers(const MBarrier &barrier, Fault &fault) {
    auto note = [&](ArrayRef<Actor> actors,
                    function_ref<std::string(ArrayRef<unsigned>)> say) {
      MapVector<const Event *, SetVector<unsigned>> byEvent;
      for (Actor actor : actors)
        byEvent[actor.event].insert(actor.warp);
      for (auto &[event, warps] : byEvent)
        fault.notes.push_back({event, say(warps.getArrayRef())});
    };
    fault.notes.push_back({barrier.initialiser.event, "its count is set here"});
    note(recordOf(barrier).current, [&](ArrayRef<unsigned> warps) {
      return subjectOf(warps, "has", "have") + " arrived here";
    });
    note(missingArrivalsOn(barrier), [&](ArrayRef<unsigned> warps) {
      return "the wait is for " + nameOf(warps) +
             ", which arrived here before" +
             (all_of(warps, [&](unsigned warp) { return isDone(warp); })
                  ? " and will not again"
                  : "");
    });
  }

  void listBarriers(ArrayRef<Waiters> all, Hang &hang) {
    constexpr size_t kMostIdle = 64;
    for (const MBarrier &barrier : run.device.mbarriers) {
      bool isAwaited = any_of(all, [&](const Waiters &waiters) {
        return waiters.barrier == &barrier;
      });
      if (!barrier.isValid() ||
          (!isAwaited && hang.barriers.size() >= kMostIdle))
        continue;
      const Arrivals &arrivals = recordOf(barrier);
      ArrayRef<Actor> latest =
          arrivals.current.empty() ? arrivals.previous : arrivals.current;
      hang.barriers.push_back({names.ofMBarrier(barrier.place), barrier.phase,
                               barrier.count - barrier.pending, barrier.count,
                               barrier.bytesDelivered, barrier.bytesExpected,
                               latest.empty() ? "" : nameOf(latest.back().warp),
                               isAwaited});
    }
  }

  /// By the barrier's index.
  std::vector<Arrivals> records;
};

} // namespace

std::unique_ptr<Check> exec::createDeadlock(CheckContext &context) {
  return std::make_unique<Deadlock>(context);
}
