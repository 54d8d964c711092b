//===- SplitSearch.cpp - Choosing `auto` register counts ------------------===//
//
// A count is only an immediate in the PTX, so each trial edits the text and
// runs nothing but ptxas. The line table says which role spilled. That role is
// short, and the next split gives it more at the cost of the roles that were
// not.
//
//===----------------------------------------------------------------------===//

#include "Build/Assemble.h"
#include "Ptx/PtxasOptions.h"
#include "Verify/Causes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

static constexpr unsigned kMostTrials = 8;
/// Enough for a role that only issues copies.
static constexpr unsigned kLightRoleCount = 40;

namespace {

struct Role {
  unsigned warpgroups = 0;
  bool isAuto = false;
  unsigned count = 0;
  /// Any lower count is known to be short.
  unsigned floor = kMinRegisterCount;
  /// The PTX lines of its own code.
  DenseSet<unsigned> lines;
  /// A rough count of the registers that its code keeps live.
  unsigned pressure = 0;
  bool hasWgmma = false;
};

/// The search for one kernel.
class KernelSearch {
public:
  KernelSearch(SplitRequest &request, const PtxModule &ptx,
               ArrayRef<std::string> arguments)
      : request(request) {
    const PtxFunction &kernel = *ptx.findFunction(request.kernel);
    LaunchBounds bounds = kernel.bounds;
    addBoundsFromArguments(bounds, arguments);
    entryCap = bounds.entryCap();
    for (auto [warpgroups, count] : zip(request.warpgroups, request.counts))
      roles.push_back(
          {warpgroups, count == 0, count, count ? count : kMinRegisterCount});
    SmallVector<StringRef> lines(split(ptx.text, '\n'));
    for (auto [index, instruction] : enumerate(kernel.body)) {
      unsigned role = 0;
      if (instruction.asRegisterChange() &&
          to_integer(
              lines[instruction.line - 1].split(kRoleComment).second.trim(),
              role) &&
          role < roles.size()) {
        roleOfLine[instruction.line] = role;
        survey(kernel, index, roles[role]);
      }
    }
    makeFirstGuess();
  }

  bool isDone = false;

  void rewrite(MutableArrayRef<std::string> lines) const {
    unsigned entryCount = entryCountOf(counts());
    for (auto [line, role] : roleOfLine)
      lines[line - 1] = formatv("\tsetmaxnreg.{0}.sync.aligned.u32 {1}; {2}{3}",
                                roles[role].count < entryCount ? "dec" : "inc",
                                roles[role].count, kRoleComment, role);
  }

  /// Records the trial and moves on to the next split, or back to the best.
  void judge(const Cubin *cubin, const PtxasRun &log, const LineTable *table) {
    SplitTrial &trial = request.trials.emplace_back(SplitTrial{counts()});
    const CubinKernel *kernel = nullptr;
    if (cubin)
      kernel = &*find_if(cubin->kernels, [&](auto &other) {
        return other.name == request.kernel;
      });
    const KernelLog *figures = log.findKernel(request.kernel);
    SassSummary sass =
        kernel ? decodeSass(kernel->code, cubin->arch) : SassSummary();
    if (figures && !sass.changes.empty())
      trial.spillBytes = figures->spillStoreBytes.value_or(0) +
                         figures->spillLoadBytes.value_or(0);

    // For each role, a guess at how many more registers it needs.
    std::vector<unsigned> shortfall(roles.size());
    for (const PtxasMessage &message : log.messages) {
      bool serializes = isAbout(message, Rule::WgmmaSerialized) &&
                        message.function == request.kernel;
      trial.serialized |= serializes;
      bool lacksRegisters =
          serializes ? StringRef(message.text).contains("insufficient register")
                     : kernel && sass.changes.empty() && message.known &&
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
      blameSpills(*kernel,
                  kernel->spillOffsets.empty() ? sass.localStores
                                               : kernel->spillOffsets,
                  *table, shortfall);

    isDone = (trial.spillBytes == 0u && !trial.serialized) ||
             request.trials.size() == kMostTrials || !rebalance(shortfall);
    if (isDone)
      settle();
  }

  /// Whether the counts are those of the last trial.
  bool isAsLastTried() const {
    return counts() == request.trials.back().counts;
  }

private:
  std::vector<unsigned> counts() const {
    std::vector<unsigned> result;
    result.reserve(roles.size());
    for (const Role &role : roles)
      result.push_back(role.count);
    return result;
  }

  unsigned entryCountOf(ArrayRef<unsigned> split) const {
    return std::min(entryCap, *max_element(split));
  }

  /// Takes a value to be live from its first mention to its last.
  static void survey(const PtxFunction &kernel, unsigned start, Role &role) {
    SetVector<unsigned> reached;
    reached.insert(start);
    for (size_t i = 0; i < reached.size(); ++i) {
      if (reached[i] >= kernel.body.size())
        continue;
      if (kernel.body[reached[i]].fallsThrough())
        reached.insert(reached[i] + 1);
      reached.insert_range(kernel.body[reached[i]].targets);
    }
    DenseMap<StringRef, std::pair<unsigned, unsigned>> spans;
    for (auto [index, instruction] : enumerate(kernel.body)) {
      if (!reached.contains(index))
        continue;
      role.lines.insert(instruction.line);
      role.hasWgmma |= instruction.isWgmma();
      SmallVector<StringRef> words;
      SplitString(instruction.operandText, words, " \t\n,{}[]+");
      for (StringRef word : words)
        if (word.starts_with("%r") || word.starts_with("%f"))
          spans.try_emplace(word, index, index).first->second.second = index;
    }
    std::vector<int> changes(kernel.body.size() + 1);
    for (auto &[name, span] : spans) {
      int width = name.starts_with("%rd") || name.starts_with("%fd") ? 2 : 1;
      changes[span.first] += width;
      changes[span.second + 1] -= width;
    }
    int live = 0;
    for (int change : changes)
      role.pressure = std::max<unsigned>(role.pressure, live += change);
  }

  /// Shares the stack frame among the roles that spill. ptxas allocates code
  /// that several roles run for the lowest of their counts.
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
    // A value that one role spills may be stored by code that all of them run,
    // or come from there. A role with a small share is taken to be such a case.
    constexpr uint64_t kSmallShare = 4;
    uint64_t most = *max_element(spills);
    for (auto [count, more] : zip(spills, shortfall))
      if (count && count * kSmallShare > most)
        more = std::max<unsigned>(
            {more, kRegisterGranule,
             unsigned(kernel.stackBytes.value_or(0) / 4 * count / most)});
  }

  int spare() const {
    int total = 0;
    for (const Role &role : roles)
      total += (int(entryCap) - int(role.count)) * int(role.warpgroups);
    return total;
  }

  /// Hands out spare registers in turns, to each `auto` role up to its `limit`.
  void grow(function_ref<unsigned(size_t role)> limit) {
    for (bool grew = true; std::exchange(grew, false);) {
      for (auto [index, role] : enumerate(roles)) {
        if (!role.isAuto ||
            role.count >= std::min(limit(index), kMaxRegisterCount) ||
            spare() < int(kRegisterGranule * role.warpgroups))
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

  /// False if there is no new split that could be better.
  bool rebalance(ArrayRef<unsigned> shortfall) {
    std::vector<unsigned> before = counts();
    for (auto [role, more] : zip(roles, shortfall))
      if (role.isAuto && more)
        role.floor = std::min(role.count + kRegisterGranule, kMaxRegisterCount);
    resetToFloors();
    if (spare() < 0)
      return false;
    grow([&](size_t role) {
      return shortfall[role] ? before[role] + shortfall[role] : 0;
    });
    grow([&](size_t role) { return before[role]; });
    grow([](size_t) { return kMaxRegisterCount; });
    return none_of(request.trials, [&](const SplitTrial &trial) {
      return trial.counts == counts();
    });
  }

  void settle() {
    auto cost = [](const SplitTrial &trial) {
      return std::tuple(!trial.spillBytes, trial.serialized, trial.spillBytes);
    };
    SplitTrial &best =
        *min_element(request.trials, [&](auto &left, auto &right) {
          return cost(left) < cost(right);
        });
    best.chosen = true;
    request.entryCount = entryCountOf(best.counts);
    for (auto [role, count] : zip(roles, best.counts))
      role.count = count;
  }

  SplitRequest &request;
  unsigned entryCap = 0;
  std::vector<Role> roles;
  std::map<unsigned, unsigned> roleOfLine;
};

} // namespace

Expected<Assembly> kopt::searchSplits(std::unique_ptr<PtxModule> &ptx,
                                      MutableArrayRef<SplitRequest> requests,
                                      const Ptxas &ptxas, Arch arch,
                                      ArrayRef<std::string> arguments) {
  std::vector<KernelSearch> searches;
  for (SplitRequest &request : requests)
    searches.emplace_back(request, *ptx, arguments);
  std::vector<std::string> lines;
  for (StringRef line : split(ptx->text, '\n'))
    lines.push_back(line.str());

  // All kernels share each run of ptxas.
  std::map<std::string, Assembly> results;
  std::string text;
  for (bool isSearching = true; isSearching;) {
    for (const KernelSearch &search : searches)
      search.rewrite(lines);
    text = join(lines, "\n");
    auto [result, isNew] = results.try_emplace(text);
    if (isNew)
      if (Error error =
              ptxas.assemble(text, arch, arguments).moveInto(result->second))
        return error;
    std::optional<Cubin> cubin =
        expectedToOptional(Cubin::read(result->second.cubin));
    std::optional<LineTable> table;
    if (cubin)
      table.emplace(*cubin, ".nv_debug_line_sass");
    PtxasRun log = parsePtxasLog(result->second.log);
    isSearching = false;
    for (KernelSearch &search : searches) {
      if (search.isDone)
        continue;
      search.judge(cubin ? &*cubin : nullptr, log, table ? &*table : nullptr);
      isSearching |= !search.isDone || !search.isAsLastTried();
    }
  }
  if (Error error = PtxModule::parse(text, ptx->file).moveInto(ptx))
    return error;
  return std::move(results[text]);
}
