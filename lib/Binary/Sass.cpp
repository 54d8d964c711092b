//===- Sass.cpp - The few machine instructions that kopt looks for --------===//

#include "Binary/Sass.h"

#include "Binary/SassWord.h"

#include "llvm/ADT/StringExtras.h"

using namespace kopt;
using namespace llvm;

static constexpr unsigned kFirstWithSetmaxnreg = 90;

bool kopt::canDecodeSass(Arch arch) {
  return arch.sm < kFirstWithSetmaxnreg ||
         is_contained({90u, 100u, 101u, 103u, 107u, 110u, 120u, 121u}, arch.sm);
}

SassSummary kopt::decodeSass(StringRef code, Arch arch) {
  SassSummary summary;
  if (arch.sm < kFirstWithSetmaxnreg)
    return summary;
  std::optional<unsigned> lastAccumulator;
  bool isInFlight = false, missesWait = false, sharesAccumulator = false;
  for (size_t index = 0; index < code.size() / SassWord::kBytes; ++index) {
    SassWord word(code, index);
    if (word.opcode() == SassWord::Setmaxnreg) {
      summary.changes.push_back(word.registerChange());
    } else if (word.opcode() == SassWord::StoreLocal) {
      summary.localStores.push_back(index * SassWord::kBytes);
    } else if (arch.sm == 90 && word.isWgmma()) {
      ++summary.wgmmaCount;
      summary.wgmmaOverlap |= !word.endsGroup();
      missesWait |= std::exchange(isInFlight, true);
      sharesAccumulator |= lastAccumulator == word.accumulator();
      lastAccumulator = word.accumulator();
    } else if (word.waitsForAllWgmma()) {
      isInFlight = false;
    }
  }
  summary.wgmmaSerialized = sharesAccumulator && !missesWait && !isInFlight;
  return summary;
}

StringMap<SassSummary> kopt::readSassListing(StringRef listing) {
  StringMap<SassSummary> functions;
  SassSummary *current = nullptr;
  for (StringRef line : split(listing, '\n')) {
    if (line.ltrim().starts_with(".section") && line.contains("\t.text."))
      current = &functions[line.split(".text.").second.split(',').first];
    StringRef operands = line.split("USETMAXREG").second;
    unsigned count = 0;
    if (current && !operands.split("0x").second.consumeInteger(16, count))
      current->changes.push_back({operands.starts_with(".DEALLOC")
                                      ? RegisterChange::Dec
                                      : RegisterChange::Inc,
                                  count});
  }
  return functions;
}
