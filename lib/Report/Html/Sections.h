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

/// With the source lines of its place and of its notes.
void writeFinding(const Finding &finding, SourceLines &sources,
                  llvm::raw_ostream &os);
/// The launches with and without the fault, and the state that a hang leaves.
void writeWitness(const Witness &witness, SourceLines &sources,
                  llvm::raw_ostream &os);
/// `number` tells its controls from those of the page's other timelines.
void writeTimeline(const SyncReport &sync, size_t number,
                   llvm::raw_ostream &os);
/// Its shared memory, its tensor memory and its register pool.
void writeResources(const KernelReport &kernel, llvm::raw_ostream &os);

} // namespace kopt::html

#endif // KOPT_LIB_REPORT_HTML_SECTIONS_H
