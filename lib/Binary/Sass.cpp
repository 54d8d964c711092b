//===- Sass.cpp - The few machine instructions that kopt looks for --------===//
//
// An instruction is a little-endian 128-bit word with its opcode in bits 0-11.
//
//===----------------------------------------------------------------------===//

#include "Binary/Sass.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

using namespace kopt;
using namespace llvm;

static constexpr size_t kInstructionBytes = 16;
static constexpr unsigned kFirstWithSetmaxnreg = 90;

bool kopt::canDecodeSass(Arch arch) {
  return arch.sm < kFirstWithSetmaxnreg ||
         is_contained({90u, 100u, 101u, 103u, 110u, 120u, 121u}, arch.sm);
}

SassSummary kopt::decodeSass(StringRef code, Arch arch) {
  constexpr unsigned kSetmaxnreg = 0x9c8, kStoreLocal = 0x387;
  // Four element types, each with A in shared memory or in registers.
  constexpr unsigned kGmma = 0x9f0, kGmmaVariants = 0x403;
  SassSummary summary;
  if (arch.sm < kFirstWithSetmaxnreg)
    return summary;
  for (size_t offset = 0; offset + kInstructionBytes <= code.size();
       offset += kInstructionBytes) {
    uint64_t low = support::endian::read64le(code.data() + offset);
    uint64_t high = support::endian::read64le(code.data() + offset + 8);
    unsigned opcode = low & 0xfff;
    if (opcode == kSetmaxnreg) {
      bool isDealloc = (high >> 8 & 3) == 1;
      summary.changes.push_back(
          {isDealloc ? RegisterChange::Dec : RegisterChange::Inc,
           unsigned(low >> 32 & 0x1ff)});
    } else if (opcode == kStoreLocal) {
      summary.localStores.push_back(offset);
    } else if (arch.sm == 90 && (opcode & ~kGmmaVariants) == kGmma) {
      ++summary.wgmmaCount;
      // The last of a group names the scoreboard that the wait watches.
      summary.wgmmaOverlap |= (high >> 20 & 7) == 7;
    }
  }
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
