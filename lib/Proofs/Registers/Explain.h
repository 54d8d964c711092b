//===- Explain.h - The findings for the search's runs ---------------------===//

#ifndef KOPT_LIB_PROOFS_REGISTERS_EXPLAIN_H
#define KOPT_LIB_PROOFS_REGISTERS_EXPLAIN_H

#include "Proofs/Registers/PoolSearch.h"
#include "Report/Catalogue.h"

namespace kopt {

/// For example `alloc to 232`.
std::string describe(const Event &op);

Finding explainUnproven(const SourceLocation &location, const llvm::Twine &why,
                        const llvm::Twine &fix);

Finding explainMisuse(const Misuse &misuse);

struct HangContext {
  unsigned entryCount = 0;
  /// No count below this is suggested.
  unsigned lowestCount = kMinRegisterCount;
  std::optional<unsigned> minBlocks;
};
Finding explainHang(const PoolRun &run, const HangContext &context);

/// Says what kept a search from proving safety. Null if nothing did.
std::optional<Finding> explainOpenSearch(const PoolSearchResult &result,
                                         unsigned entryCount,
                                         const SourceLocation &kernel);

/// Notes for the decisions, barriers and earlier register changes in the run.
std::vector<Note> describePath(const PoolRun &run);

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REGISTERS_EXPLAIN_H
