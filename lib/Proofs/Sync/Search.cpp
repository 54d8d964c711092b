//===- Search.cpp - Finding a launch that exercises the protocol ----------===//

#include "Proofs/Sync/Search.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

/// A count is scaled by the cluster's size, which it often has to be a multiple
/// of. A size is a multiple of the usual tiles, for the same reason.
static constexpr uint64_t kCounts[] = {3, 11, 37},
                          kSizes[] = {64, 256, 768, 1280, 2816},
                          kHugeSize = 65536;
/// How many times the work of the best launch another may take.
static constexpr uint64_t kGrowth = 12;
/// A repair must not be cut short, or the bound would make a finding.
static constexpr uint64_t kRepairWork = 20'000'000;

namespace {

class Search {
public:
  Search(SlotFiles &files, uint64_t work)
      : files(files), words(files.setting.words), work(work) {}

  SearchResult run(uint64_t searchWork) {
    result.first = result.best = attempt({}, work, work);
    work = searchWork;
    while (improve(/*triesRareValues=*/false) || raisePair()) {
    }
    while (improve(/*triesRareValues=*/true)) {
    }
    judge();
    return std::move(result);
  }

private:
  struct Tie {
    unsigned leader;
    uint64_t divisor;
  };

  bool isOver() const { return result.escapes || !work; }

  Trial attempt(Launch launch, uint64_t mostWork, uint64_t &budget) {
    // About what it costs to set up a warp.
    constexpr uint64_t kWorkPerWarp = 32;
    if (auto known = outcomes.find(launch.values); known != outcomes.end())
      return {std::move(launch), known->second};
    Outcome outcome =
        Machine(files, launch, nullptr, std::min(mostWork, budget)).run();
    budget -=
        std::min(budget, outcome.work + kWorkPerWarp * files.setting.warps());
    result.escapes |= outcome.end == Outcome::Escaped;
    if (outcome.end == Outcome::Finished)
      for (auto [barrier, count] : outcome.phases)
        mostPhases[barrier] = std::max(mostPhases[barrier], count);
    if (outcome.end != Outcome::OutOfWork)
      outcomes[launch.values] = outcome;
    return {std::move(launch), std::move(outcome)};
  }

  Trial attemptWith(const Trial &base, unsigned word, uint64_t value,
                    uint64_t growth, uint64_t &budget) {
    constexpr uint64_t kLeastWork = 10'000;
    Launch launch = base.launch;
    launch.values[word] = value;
    for (auto [follower, tie] : ties)
      launch.values[follower] =
          divideCeil(words.valueOf(tie.leader, launch), tie.divisor);
    return attempt(std::move(launch), growth * base.outcome.work + kLeastWork,
                   budget);
  }

  static bool isBetter(const Trial &one, const Trial &other) {
    auto rankOf = [](const Trial &trial) {
      return std::pair(trial.finishes() ? 2
                                        : trial.outcome.end == Outcome::Stuck,
                       trial.outcome.score);
    };
    // A launch that finishes for want of work is no cure for one that is stuck.
    bool isIdle = other.outcome.end == Outcome::Stuck && one.finishes() &&
                  one.outcome.steps < other.outcome.steps;
    return rankOf(one) > rankOf(other) && !isIdle;
  }

  /// The best launch is run again with all accesses, which costs far more.
  bool isWorthItsWork(const Outcome &outcome) const {
    constexpr uint64_t kCheapWork = 25'000;
    return !result.best.finishes() ||
           outcome.reach > result.best.outcome.reach ||
           outcome.work <= std::max(kCheapWork, 2 * result.first.outcome.work);
  }

  /// The words that could make the best launch do more, the likeliest first.
  std::vector<unsigned> promisingWords() const {
    const Outcome &outcome = result.best.outcome;
    auto promiseOf = [&](unsigned word) {
      return outcome.promise[countr_zero(words.all[word].taint)];
    };
    std::vector<unsigned> found;
    for (auto [index, word] : enumerate(words.all))
      if (word.taint & outcome.used && !word.given &&
          word.kind != Word::Counter && !ties.count(index) &&
          (promiseOf(index) || !result.best.finishes()))
        found.push_back(index);
    stable_sort(found, [&](unsigned a, unsigned b) {
      return promiseOf(a) > promiseOf(b);
    });
    return found;
  }

  SmallVector<uint64_t> valuesFor(const Word &word, bool areRare) const {
    if (is_contained({Word::Float, Word::Pointer}, word.kind))
      return areRare ? SmallVector<uint64_t>{0} : SmallVector<uint64_t>();
    if (word.kind == Word::ClusterIndex) {
      std::optional<uint64_t> clusters =
          words.all[Words::gridWord(word.index)].given;
      if (clusters == 1u || !areRare ||
          result.best.outcome.end == Outcome::Stuck)
        return {};
      return clusters ? SmallVector<uint64_t>{1, *clusters - 1}
                      : SmallVector<uint64_t>{1, 3};
    }
    if (word.kind == Word::Grid || word.kind == Word::Cancels)
      return areRare ? SmallVector<uint64_t>() : SmallVector<uint64_t>{3, 6};
    if (areRare)
      return word.bytes > 2 ? SmallVector<uint64_t>{0, kHugeSize}
                            : SmallVector<uint64_t>{0};
    SmallVector<uint64_t> values;
    if (unsigned blocks = files.setting.blocks(); blocks > 1)
      values.push_back(2 * uint64_t(blocks));
    for (uint64_t count : kCounts)
      values.push_back(count * files.setting.blocks());
    append_range(values, kSizes);
    sort(values);
    erase_if(values, [&](uint64_t value) {
      return !isUIntN(8 * word.bytes - 1, value);
    });
    return values;
  }

  /// Whether the value makes any difference. It costs one short run.
  bool matters(unsigned word, uint64_t value) {
    const Outcome &best = result.best.outcome;
    Outcome outcome = attemptWith(result.best, word, value, 1, work).outcome;
    return outcome.end != best.end || outcome.score != best.score ||
           outcome.steps != best.steps;
  }

  /// Takes the least value that is better, so that trying other words stays
  /// cheap.
  bool raise(unsigned word, bool triesRareValues) {
    SmallVector<uint64_t> all = valuesFor(words.all[word], triesRareValues);
    erase_if(all, [&](uint64_t value) {
      return value && value <= words.valueOf(word, result.best.launch);
    });
    ArrayRef<uint64_t> values = all;
    if (values.size() > 2 && !matters(word, values.front())) {
      if (!matters(word, values.back()))
        return false;
      if (is_contained(kSizes, values.back()))
        erase_if(all,
                 [](uint64_t value) { return !is_contained(kSizes, value); });
      values = ArrayRef(all).drop_while([&](uint64_t value) {
        return value < all.back() && !matters(word, value);
      });
    }
    for (uint64_t value : values) {
      Trial trial = attemptWith(result.best, word, value, kGrowth, work);
      if (trial.outcome.end == Outcome::Stuck && value &&
          result.best.finishes() && !repair(trial, word))
        suspect(trial);
      if (trial.outcome.end == Outcome::Lost && !result.lost &&
          (value || words.all[word].kind == Word::Float))
        result.lost = trial;
      const Outcome &outcome = trial.outcome, &best = result.best.outcome;
      if (isBetter(trial, result.best) &&
          (value || 2 * outcome.steps > best.steps) &&
          isWorthItsWork(outcome)) {
        result.best = std::move(trial);
        return true;
      }
      if (outcome.end == Outcome::OutOfWork ||
          (trial.finishes() && outcome.steps > 2 * best.steps))
        break;
    }
    return false;
  }

  /// Gives each word a turn. What one changes can bring others into play.
  bool improve(bool triesRareValues) {
    DenseSet<unsigned> hadTurn;
    bool hasImproved = false;
    while (!isOver()) {
      std::vector<unsigned> candidates = promisingWords();
      auto word = find_if(candidates, [&](unsigned next) {
        return !hadTurn.contains(next) &&
               !spent.contains({next, triesRareValues});
      });
      if (word == candidates.end())
        break;
      hadTurn.insert(*word);
      if (raise(*word, triesRareValues))
        hasImproved = true;
      else if (result.best.finishes())
        spent.insert({*word, triesRareValues});
    }
    return hasImproved;
  }

  /// Some loops run only if two sizes are large, as in causal attention.
  bool raisePair() {
    constexpr size_t kMostWords = 5;
    constexpr uint64_t kSize = 768;
    const Outcome &best = result.best.outcome;
    if (any_of(make_second_range(best.phases),
               [](unsigned count) { return count > 1; }) &&
        all_of(best.ringBarriers,
               [&](uint32_t barrier) { return best.phases.at(barrier) > 1; }))
      return false;
    std::vector<unsigned> candidates = promisingWords();
    erase_if(candidates, [&](unsigned word) {
      return words.all[word].kind != Word::Integer ||
             words.all[word].bytes < 2 || result.best.launch.values.count(word);
    });
    candidates.resize(std::min(candidates.size(), kMostWords));
    for (auto [index, one] : enumerate(candidates)) {
      for (unsigned other : drop_begin(candidates, index + 1)) {
        Trial base = result.best;
        base.launch.values[other] = kSize;
        Trial trial = attemptWith(base, one, kSize, kGrowth, work);
        if (trial.finishes() && isBetter(trial, result.best) &&
            isWorthItsWork(trial.outcome)) {
          result.best = std::move(trial);
          return true;
        }
      }
    }
    return false;
  }

  /// Looks for a word that is still 1 and that has to follow another, and ties
  /// the two. False if there is surely none, and the launch is left as it is.
  bool repair(Trial &stuck, unsigned raised) {
    if (unrepaired.contains(raised))
      return false;
    SmallVector<Tie> choices;
    for (uint64_t divisor : {1, 64, 128, 32, 256})
      for (auto [leader, value] : stuck.launch.values)
        if (value > divisor && !ties.count(leader))
          choices.push_back({leader, divisor});
    auto valueOf = [&](Tie tie) {
      return divideCeil(stuck.launch.values[tie.leader], tie.divisor);
    };
    stable_sort(choices, [&](Tie a, Tie b) { return valueOf(a) > valueOf(b); });
    for (unsigned word = 0; word < words.all.size(); ++word) {
      if (!(words.all[word].taint & stuck.outcome.used) ||
          words.all[word].given || words.all[word].kind != Word::Integer ||
          stuck.launch.values.count(word))
        continue;
      for (Tie tie : choices) {
        Trial trial =
            attemptWith(stuck, word, valueOf(tie), kGrowth, repairWork);
        // If the largest value changes nothing, no other will.
        if (trial.outcome.end == Outcome::Stuck &&
            trial.outcome.steps == stuck.outcome.steps)
          break;
        if (!trial.finishes() || trial.outcome.steps < stuck.outcome.steps)
          continue;
        ties[word] = tie;
        stuck = std::move(trial);
        return true;
      }
    }
    if (repairWork)
      unrepaired.insert(raised);
    else if (!result.undecided)
      result.undecided = stuck;
    return !repairWork;
  }

  void suspect(const Trial &stuck) {
    if (!is_contained(make_second_range(stuck.launch.values), 0u))
      suspects.push_back(stuck);
  }

  bool isCertain(const Trial &stuck) {
    const auto &awaited = stuck.outcome.awaited;
    return none_of(words.all,
                   [&](const Word &word) {
                     return word.taint & stuck.outcome.used && !word.given &&
                            !(word.kind == Word::ClusterIndex &&
                              files.setting.problem.grid) &&
                            word.kind != Word::Pointer;
                   }) ||
           !result.best.finishes() || awaited.empty() ||
           any_of(awaited, [&](auto wait) {
             return mostPhases[wait.first] <
                    std::min(wait.second + 1, kPhasesThatWrap);
           });
  }

  void judge() {
    // The simplest launch that shows it is the easiest to read.
    for (const Trial *trial : {&result.best, &result.first})
      if (trial->outcome.end == Outcome::Stuck && isCertain(*trial))
        suspects.insert(suspects.begin(), *trial);
    auto certain =
        find_if(suspects, [&](const Trial &trial) { return isCertain(trial); });
    result.isCertain = certain != suspects.end();
    if (!suspects.empty())
      result.witness = result.isCertain ? *certain : suspects.front();
  }

  SlotFiles &files;
  Words &words;
  uint64_t work, repairWork = kRepairWork;
  SearchResult result;
  DenseSet<std::pair<unsigned, unsigned>> spent;
  DenseSet<unsigned> unrepaired;
  std::map<unsigned, Tie> ties;
  /// Launches that are stuck, and that differ in one word from one that
  /// finishes.
  std::vector<Trial> suspects;
  std::map<decltype(Launch::values), Outcome> outcomes;
  std::map<BarrierKey, unsigned> mostPhases;
};

} // namespace

SearchResult interpreter::searchLaunches(SlotFiles &files, uint64_t firstWork,
                                         uint64_t searchWork) {
  return Search(files, firstWork).run(searchWork);
}
