//===- ShortNames.h - Abbreviating long kernel names ----------------------===//

#ifndef KOPT_LIB_REPORT_SHORTNAMES_H
#define KOPT_LIB_REPORT_SHORTNAMES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <vector>

namespace kopt {

/// A short hash of the symbol, such as `@3fa9c1`. --kernel accepts it in place
/// of a name.
std::string tagOf(llvm::StringRef symbol);

/// Returns a name for each symbol. A short name is kept whole. A long one
/// becomes the name of its template, the template arguments in which it differs
/// from the other symbols, and its tag.
std::vector<std::string> shortNames(llvm::ArrayRef<llvm::StringRef> symbols);

} // namespace kopt

#endif // KOPT_LIB_REPORT_SHORTNAMES_H
