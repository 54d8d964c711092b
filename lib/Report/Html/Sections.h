//===- Sections.h - The parts of the HTML page ----------------------------===//

#ifndef KOPT_LIB_REPORT_HTML_SECTIONS_H
#define KOPT_LIB_REPORT_HTML_SECTIONS_H

#include "Report/Names.h"
#include "Report/SourceLines.h"
#include "llvm/Support/FormatVariadic.h"

namespace kopt::html {

inline std::string escaped(llvm::StringRef text) {
  std::string result;
  llvm::raw_string_ostream os(result);
  llvm::printHTMLEscaped(printable(text), os);
  return result;
}

inline std::string percent(double part, uint64_t whole) {
  return llvm::formatv("{0:f3}%",
                       100.0 * part / double(std::max<uint64_t>(whole, 1)));
}

/// Writes a finding and its notes, and quotes their source lines.
void writeFinding(const Finding &finding, SourceLines &sources,
                  llvm::raw_ostream &os);
/// Writes the launches with and without the fault, and the state at a deadlock.
void writeWitness(const Witness &witness, SourceLines &sources,
                  llvm::raw_ostream &os);
/// `number` makes the ids of its controls unique among the page's timelines.
void writeTimeline(const SyncReport &sync, size_t number,
                   llvm::raw_ostream &os);
/// Draws the kernel's shared memory, tensor memory and register pool.
void writeResources(const KernelReport &kernel, llvm::raw_ostream &os);

} // namespace kopt::html

#endif // KOPT_LIB_REPORT_HTML_SECTIONS_H
