//===- Spelling.h - What a misspelt word was meant to be ------------------===//

#ifndef KOPT_LIB_SUPPORT_SPELLING_H
#define KOPT_LIB_SUPPORT_SPELLING_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace kopt {

/// The candidate that `word` is most likely a misspelling of.
inline llvm::StringRef
nearestSpelling(llvm::StringRef word,
                llvm::ArrayRef<llvm::StringRef> candidates) {
  return *llvm::min_element(candidates,
                            [&](llvm::StringRef left, llvm::StringRef right) {
                              return word.edit_distance_insensitive(left) <
                                     word.edit_distance_insensitive(right);
                            });
}

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_SPELLING_H
