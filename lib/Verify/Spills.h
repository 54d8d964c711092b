//===- Spills.h - Which roles and lines spill registers -------------------===//

#ifndef KOPT_LIB_VERIFY_SPILLS_H
#define KOPT_LIB_VERIFY_SPILLS_H

#include "Verify/Evidence.h"

namespace kopt {

inline bool spills(const KernelReport &report) {
  return report.spillStoreBytes > 0u || report.spillLoadBytes > 0u ||
         report.spillInstructions > 0u;
}

/// Describes the spills from the report's counts alone.
Finding describeSpills(const KernelReport &report, SourceLocation location);

/// Also says which roles spill, whether they do in a loop, and at which lines.
/// `lines` is read from the cubin when a kernel first needs it.
Finding explainSpills(const KernelReport &report, const Evidence &evidence,
                      const KernelEvidence &kernel,
                      std::optional<LineTable> &lines);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_SPILLS_H
