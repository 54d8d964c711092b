//===- SplitSearch.cpp - Choosing `auto` register counts ------------------===//
//
// A register count is only an immediate in the PTX, so each trial edits the
// text and reruns only ptxas. The line table shows which role spilled. The next
// split gives that role more registers, and takes them from the roles that did
// not spill. A split that the register pool proof rejects is never assembled.
//
// If the roles seem to need few registers, the search first tries a small pool:
// a lower register count at entry, which lets more blocks share an SM. Such a
// split is kept only if nothing spills.
//
//===----------------------------------------------------------------------===//

#include "Build/SplitSearch.h"

#include "Model/ThreadFlow.h"
#include "Proofs/Registers/RegisterPool.h"
#include "Ptx/PtxModel.h"
#include "Verify/Causes.h"

using namespace kopt;
using namespace llvm;

static constexpr unsigned kMostPtxasRuns = 8, kMostRunsInSmallPool = 2,
                          kMostRunsToRevise = 5;
/// Enough for a role that only issues copies.
static constexpr unsigned kLightRoleCount = 40;

namespace {

struct Role {
  unsigned firstWarpgroup = 0, warpgroups = 0;
  bool isAuto = false;
  unsigned count = 0;
  /// Any lower count is known to be too few.
  unsigned floor = kMinRegisterCount;
  /// The PTX lines of the role's code.
  DenseSet<unsigned> lines;
  /// A rough count of the registers that its code keeps live.
  unsigned pressure = 0, widestVector = 0;
  bool hasWgmma = false;
  /// The role's setmaxnreg instructions. LLVM may have duplicated the original.
  SmallVector<std::pair<const PtxInstruction *, Event *>, 1> changes;
};

/// The search for one kernel.
class KernelSearch {
public:
  KernelSearch(const SplitRequest &request, PtxModule &ptx,
               const PtxFunction &kernel, const Evidence &evidence,
               std::vector<SplitTrial> &trials)
      : ptx(ptx), kernel(kernel), name(kernel.name),
        model(buildModel(ptx, kernel)), problem{boundsOf(kernel, evidence)},
        trials(trials), ownBound(problem.bounds.maxRegisters),
        entryCap(problem.bounds.entryCap()) {
    unsigned first = 0;
    for (auto [warpgroups, count] : zip(request.warpgroups, request.counts))
      roles.push_back({std::exchange(first, first + warpgroups), warpgroups,
                       count == 0, count, count ? count : kMinRegisterCount});
    isDone = !findChanges();
    if (isDone)
      return;
    if (request.revisesCounts) {
      startFromGivenCounts();
      return;
    }
    listSmallPools(evidence);
    startInNextPool();
  }

  bool isDone = false;
  bool isInSmallPool = false;

  /// Records the trial and moves on to the next split, or back to the best.
  void recordTrialAndAdvance(const Cubin *cubin, const PtxasRun &log,
                             const LineTable *table) {
    SplitTrial &trial = trials.emplace_back(SplitTrial{counts()});
    const CubinKernel *built = nullptr;
    if (cubin)
      built = &*find_if(cubin->kernels,
                        [&](auto &other) { return other.name == name; });
    const KernelLog *kernelLog = log.findKernel(name);
    SassSummary sass =
        built ? decodeSass(built->code, cubin->arch) : SassSummary();
    if (kernelLog && !sass.changes.empty())
      trial.spillBytes = kernelLog->spillStoreBytes.value_or(0) +
                         kernelLog->spillLoadBytes.value_or(0);

    // For each role, a guess at how many more registers it needs.
    std::vector<unsigned> shortfall(roles.size());
    for (const PtxasMessage &message : log.messages) {
      bool serializes =
          isAbout(message, Rule::WgmmaSerialized) && message.function == name;
      trial.serialized |= serializes;
      bool lacksRegisters =
          serializes ? StringRef(message.text).contains("insufficient register")
                     : built && sass.changes.empty() && message.known &&
                           message.known->kind == NoteKind::CountTooLow;
      for (auto [role, more] : zip(roles, shortfall))
        if (lacksRegisters &&
            (role.hasWgmma || (!serializes && role.pressure > role.count)))
          more = std::max(2 * kRegisterGranule,
                          serializes ? 0
                                     : role.pressure -
                                           std::min(role.pressure, role.count));
    }
    if (trial.spillBytes > 0u)
      blameSpills(*built,
                  built->spillOffsets.empty() ? sass.localStores
                                              : built->spillOffsets,
                  *table, shortfall);

    if (trial.spillBytes == 0u && !trial.serialized)
      return chooseBestSplit();
    if (++ptxasRuns < (isInSmallPool ? kMostRunsInSmallPool : mostRuns) &&
        rebalance(shortfall) && findProvenSplit())
      return;
    isInSmallPool ? startInNextPool() : chooseBestSplit();
  }

private:
  static unsigned likelyNeedOf(const Role &role) {
    return !role.isAuto
               ? role.count
               : std::clamp<unsigned>(alignTo(role.pressure + kRegisterGranule,
                                              kRegisterGranule),
                                      kMinRegisterCount, kMaxRegisterCount);
  }

  /// Lists the register counts at entry with which the roles may fit and an SM
  /// holds more blocks: the count for the most blocks, and the count for half
  /// as many.
  void listSmallPools(const Evidence &evidence) {
    // The registers that a wgmma needs besides its accumulator. Both must fit
    // in the register count at entry.
    constexpr unsigned kRegistersBesidesAccumulator = 32;
    const ArchLimits *limits = evidence.arch->limits();
    if (!limits || problem.bounds.maxRegisters || !kernel.bounds.minBlocks)
      return;
    unsigned threads = volume(*problem.bounds.block), total = 0,
             least = kMinRegisterCount;
    for (const Role &role : roles) {
      total += likelyNeedOf(role) * role.warpgroups;
      if (role.hasWgmma || role.widestVector > kRegisterGranule)
        least =
            std::max(least, role.widestVector + kRegistersBesidesAccumulator);
    }
    least =
        std::max<unsigned>(least, divideCeil(total, threads / kWarpgroupSize));
    uint64_t smemBytes = evidence.plans.lookup(name).dynamicSmemBytes();
    unsigned most = blocksPerSm(*limits, threads, least, smemBytes);
    for (unsigned blocks : {most / 2, most})
      if (blocks > blocksPerSm(*limits, threads, entryCap, smemBytes))
        smallPools.push_back(registerCap(threads, blocks));
  }

  void startFromGivenCounts() {
    mostRuns = kMostRunsToRevise;
    for (Role &role : roles) {
      role.isAuto = true;
      role.floor = kMinRegisterCount;
      // A role that switches between several counts has no single count to
      // revise.
      isDone |=
          any_of(make_second_range(role.changes), [&](const Event *event) {
            return event->change().count != role.count;
          });
    }
  }

  /// Moves to the next small pool, or to the kernel's own pool if none is left.
  void startInNextPool() {
    if (isInSmallPool)
      ptx.removeRegisterBound(kernel);
    isInSmallPool = !smallPools.empty();
    if (isInSmallPool) {
      LaunchBounds bound;
      bound.maxRegisters = smallPools.pop_back_val();
      ptx.addBounds(kernel, bound);
    }
    problem.bounds.maxRegisters =
        isInSmallPool ? kernel.bounds.maxRegisters : ownBound;
    entryCap = problem.bounds.entryCap();
    ptxasRuns = 0;
    firstTrialInPool = trials.size();
    for (Role &role : roles)
      if (role.isAuto)
        role.floor = isInSmallPool ? likelyNeedOf(role) : kMinRegisterCount;
    makeFirstGuess();
    // If the proof rejects every split, the verifier will say why.
    if (!findProvenSplit())
      isInSmallPool ? startInNextPool() : chooseBestSplit();
  }

  std::vector<unsigned> counts() const {
    std::vector<unsigned> result;
    result.reserve(roles.size());
    for (const Role &role : roles)
      result.push_back(role.count);
    return result;
  }

  /// Assigns each setmaxnreg to the role whose threads alone reach it. Returns
  /// false if some role has none of its own; no count can be changed then.
  bool findChanges() {
    ThreadFlow flow(*model, problem.bounds.block);
    if (flow.threadCount !=
        (roles.back().firstWarpgroup + roles.back().warpgroups) *
            kWarpgroupSize)
      return false;
    for (unsigned block = 0; block < flow.blocks().size(); ++block) {
      EventSite site = flow.eventOf(block);
      if (!site || !site->is<event::SetRegisters>() ||
          flow.reaching(block).none())
        continue;
      auto role = find_if(roles, [&](const Role &other) {
        return (flow.reaching(block) & ~threadsOf(other)).none();
      });
      auto op = find_if(kernel.body, [&](const PtxInstruction &instruction) {
        return instruction.begin == site->origin;
      });
      if (role == roles.end() || op == kernel.body.end())
        return false;
      role->changes.emplace_back(
          &*op, &model->events[site.event - model->events.data()]);
      measureRole(kernel, op - kernel.body.begin(), *role);
    }
    return none_of(roles,
                   [](const Role &role) { return role.changes.empty(); });
  }

  static ThreadSet threadsOf(const Role &role) {
    return threadRange(role.firstWarpgroup * kWarpgroupSize,
                       (role.firstWarpgroup + role.warpgroups) *
                           kWarpgroupSize);
  }

  /// Puts the counts into the PTX and its model.
  void apply() {
    unsigned entryCount = std::min(entryCap, *max_element(counts()));
    for (const Role &role : roles) {
      for (auto [instruction, event] : role.changes) {
        event->kind =
            event::SetRegisters{{role.count < entryCount ? RegisterChange::Dec
                                                         : RegisterChange::Inc,
                                 role.count}};
        ptx.setRegisterChange(*instruction, event->change());
      }
    }
  }

  /// Tries new splits, starting from the current one, until the proof accepts
  /// one. Returns false if it accepts no untried split.
  bool findProvenSplit() {
    while (true) {
      apply();
      PoolAnswer answer = checkRegisterPool(*model, problem);
      if (answer.verdict != PoolVerdict::Hangs)
        return true;
      trials.push_back({counts()});
      trials.back().refusal =
          find_if(answer.findings, [](const Finding &finding) {
            return finding.severity == Severity::Error;
          })->id;
      std::vector<unsigned> shortfall(roles.size());
      for (auto [role, more] : zip(roles, shortfall))
        for (unsigned warp = 0; warp < kMaxThreadsPerBlock / kWarpSize; ++warp)
          if ((answer.warpsShortForCall >> warp & 1) &&
              threadsOf(role)[warp * kWarpSize])
            more = kRegisterGranule;
      if (!rebalance(shortfall))
        return false;
    }
  }

  /// Records the role's lines and estimates its register pressure. A value
  /// counts as live from its first mention to its last.
  static void measureRole(const PtxFunction &kernel, unsigned start,
                          Role &role) {
    std::vector<unsigned> reached = kernel.reachableFrom(start);
    sort(reached);
    DenseMap<unsigned, std::pair<unsigned, unsigned>> spans;
    for (unsigned index : reached) {
      const PtxInstruction &instruction = kernel.body[index];
      role.lines.insert(instruction.line);
      role.hasWgmma |= instruction.isWgmma();
      role.widestVector =
          std::max<unsigned>(role.widestVector, instruction.widestVector());
      for (const PtxOperand &operand : instruction.operands)
        operand.walk([&](const PtxOperand &part) {
          if (part.kind == PtxOperand::Register)
            spans.try_emplace(part.index, index, index).first->second.second =
                index;
        });
    }
    std::vector<int> changes(kernel.body.size() + 1);
    for (auto &[number, span] : spans) {
      // Predicates have their own register file, so they count as 0.
      int width = (kernel.registers[number].bits + 16) / 32;
      changes[span.first] += width;
      changes[span.second + 1] -= width;
    }
    int live = 0;
    for (int change : changes)
      role.pressure = std::max<unsigned>(role.pressure, live += change);
  }

  /// Estimates each role's shortfall by dividing the stack frame among the
  /// roles that spill. Code that several roles run is blamed on the role with
  /// the lowest count, since ptxas allocates it for that count.
  void blameSpills(const CubinKernel &kernel, ArrayRef<uint32_t> offsets,
                   const LineTable &table,
                   MutableArrayRef<unsigned> shortfall) const {
    std::vector<uint64_t> spills(roles.size());
    for (uint32_t offset : offsets) {
      unsigned line = table.lookup(kernel, offset).line;
      auto culprit =
          min_element(roles, [&](const Role &left, const Role &right) {
            return std::pair(!left.lines.contains(line), left.count) <
                   std::pair(!right.lines.contains(line), right.count);
          });
      spills[culprit - roles.begin()] += culprit->lines.contains(line);
    }
    // A value that one role spills may be stored or defined by code that all
    // roles run. So a role with only a small share of the spills is not blamed.
    constexpr uint64_t kSmallShare = 4;
    uint64_t most = *max_element(spills);
    for (auto [count, more] : zip(spills, shortfall))
      if (count && count * kSmallShare > most)
        more = std::max<unsigned>(
            {more, kRegisterGranule,
             unsigned(kernel.stackBytes.value_or(0) / 4 * count / most)});
  }

  int spareRegisters() const {
    int total = 0;
    for (const Role &role : roles)
      total += (int(entryCap) - int(role.count)) * int(role.warpgroups);
    return total;
  }

  /// Distributes spare registers round-robin, to each `auto` role up to its
  /// `limit`.
  void grow(function_ref<unsigned(size_t role)> limit) {
    for (bool grew = true; std::exchange(grew, false);) {
      for (auto [index, role] : enumerate(roles)) {
        if (!role.isAuto ||
            role.count >= std::min(limit(index), kMaxRegisterCount) ||
            spareRegisters() < int(kRegisterGranule * role.warpgroups))
          continue;
        role.count += kRegisterGranule;
        grew = true;
      }
    }
  }

  void resetToFloors() {
    for (Role &role : roles)
      role.count = role.floor;
  }

  void makeFirstGuess() {
    unsigned heaviest = max_element(roles, [](auto &left, auto &right) {
                          return left.pressure < right.pressure;
                        })->pressure;
    resetToFloors();
    grow([](size_t) { return kLightRoleCount; });
    grow([&](size_t role) {
      return roles[role].hasWgmma || 2 * roles[role].pressure > heaviest
                 ? kMaxRegisterCount
                 : 0;
    });
    grow([](size_t) { return kMaxRegisterCount; });
  }

  /// Gives more registers to the roles with a shortfall. Returns false if no
  /// untried split could be better.
  bool rebalance(ArrayRef<unsigned> shortfall) {
    std::vector<unsigned> before = counts();
    for (auto [role, more] : zip(roles, shortfall))
      if (role.isAuto && more)
        role.floor = std::min(role.count + kRegisterGranule, kMaxRegisterCount);
    resetToFloors();
    if (spareRegisters() < 0)
      return false;
    grow([&](size_t role) {
      return shortfall[role] ? before[role] + shortfall[role] : 0;
    });
    grow([&](size_t role) { return before[role]; });
    grow([](size_t) { return kMaxRegisterCount; });
    return none_of(trials, [&](const SplitTrial &trial) {
      return trial.counts == counts();
    });
  }

  void chooseBestSplit() {
    auto cost = [](const SplitTrial &trial) {
      return std::tuple(!trial.refusal.empty(), !trial.spillBytes,
                        trial.serialized, trial.spillBytes);
    };
    SplitTrial &best = *min_element(
        drop_begin(trials, firstTrialInPool),
        [&](auto &left, auto &right) { return cost(left) < cost(right); });
    best.chosen = true;
    for (auto [role, count] : zip(roles, best.counts))
      role.count = count;
    apply();
    isDone = true;
  }

  PtxModule &ptx;
  const PtxFunction &kernel;
  StringRef name;
  std::unique_ptr<KernelModel> model;
  PoolProblem problem;
  std::vector<SplitTrial> &trials;
  std::optional<unsigned> ownBound;
  /// The register counts at entry that are still to be tried, last first.
  SmallVector<unsigned, 2> smallPools;
  unsigned entryCap = 0, ptxasRuns = 0, mostRuns = kMostPtxasRuns;
  size_t firstTrialInPool = 0;
  std::vector<Role> roles;
};

} // namespace

Expected<SplitSearchResult>
kopt::searchSplits(PtxModule &ptx, const Evidence &evidence,
                   ArrayRef<SplitRequest> requests, const Assembler &ptxas,
                   ArrayRef<std::string> arguments, const Assembly *known,
                   function_ref<void()> meanwhile) {
  std::map<std::string, Assembly> results;
  if (known)
    results[ptx.text()] = *known;
  SplitTrials trials;
  std::vector<KernelSearch> searches;
  for (const SplitRequest &request : requests)
    if (const PtxFunction *kernel = ptx.findFunction(request.kernel))
      searches.emplace_back(request, ptx, *kernel, evidence,
                            trials[request.kernel]);

  // All kernels share each run of ptxas.
  while (true) {
    auto [result, isNew] = results.try_emplace(ptx.text());
    if (isNew)
      if (Error error =
              ptxas
                  .assemble(result->first, *evidence.arch, arguments, meanwhile)
                  .moveInto(result->second))
        return error;
    if (all_of(searches, std::mem_fn(&KernelSearch::isDone)))
      return SplitSearchResult{std::move(result->second), std::move(trials)};
    std::optional<Cubin> cubin =
        expectedToOptional(Cubin::read(result->second.cubin));
    std::optional<LineTable> table;
    if (cubin)
      table.emplace(*cubin, ".nv_debug_line_sass");
    PtxasRun log = parsePtxasLog(result->second.log);
    // One kernel can fail the whole run, and a small pool is the likely cause.
    bool blamesPools =
        !cubin && any_of(searches, [](const KernelSearch &search) {
          return !search.isDone && search.isInSmallPool;
        });
    for (KernelSearch &search : searches)
      if (!search.isDone && (search.isInSmallPool || !blamesPools))
        search.recordTrialAndAdvance(cubin ? &*cubin : nullptr, log,
                                     table ? &*table : nullptr);
  }
}
