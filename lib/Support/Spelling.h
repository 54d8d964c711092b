//===- Spelling.h - What a misspelt word was meant to be ------------------===//

#ifndef KOPT_LIB_SUPPORT_SPELLING_H
#define KOPT_LIB_SUPPORT_SPELLING_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <tuple>

namespace kopt {

/// Returns the candidate that `word` is most likely a misspelling of. If none
/// is within a few edits, it prefers a candidate that contains the word or that
/// the word contains.
inline llvm::StringRef
nearestSpelling(llvm::StringRef word,
                llvm::ArrayRef<llvm::StringRef> candidates) {
  constexpr size_t kShortestPart = 3;
  auto distance = [&](llvm::StringRef candidate) {
    unsigned edits = word.edit_distance_insensitive(candidate);
    bool isNearMiss = edits <= std::max<size_t>(word.size() / 4, 1);
    bool isPart = std::min(word.size(), candidate.size()) >= kShortestPart &&
                  (candidate.contains_insensitive(word) ||
                   word.contains_insensitive(candidate));
    // People shorten the end of a name, and not its start.
    auto sameStart = llvm::mismatch(word, candidate).first - word.begin();
    return std::tuple(!isNearMiss, !isNearMiss && !isPart, edits - sameStart);
  };
  return *llvm::min_element(candidates,
                            [&](llvm::StringRef left, llvm::StringRef right) {
                              return distance(left) < distance(right);
                            });
}

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_SPELLING_H
