//===- ShortNames.h - What tells long kernel names apart ------------------===//

#ifndef KOPT_LIB_REPORT_SHORTNAMES_H
#define KOPT_LIB_REPORT_SHORTNAMES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <vector>

namespace kopt {

/// For example `@3fa9c1`. --kernel takes it in place of a name.
std::string tagOf(llvm::StringRef symbol);

/// For each symbol its whole name if that is short. Otherwise the name of its
/// template, the arguments in which it differs from the others, and its tag.
std::vector<std::string> shortNames(llvm::ArrayRef<llvm::StringRef> symbols);

} // namespace kopt

#endif // KOPT_LIB_REPORT_SHORTNAMES_H
