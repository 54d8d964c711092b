//===- BankConflicts.cpp - How many passes an access takes ----------------===//

#include "Proofs/Sync/BankConflicts.h"

#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

static constexpr unsigned kBanks = 32, kBankBytes = 4,
                          kPassBytes = kBanks * kBankBytes;

/// Calls `visit` for each two lanes that are served together, and that take
/// different words from one bank. The first is the lowest lane with its word.
template <typename Visit>
static void forEachClash(const Conflict &access, Visit visit) {
  unsigned unit = std::max(access.bytes, kBankBytes),
           together = kPassBytes / unit;
  for (unsigned first = 0; first < kWarpSize; first += together) {
    std::array<Lanes, kBanks> takers = {};
    for (unsigned lane :
         BitsOf{access.lanes & maskTrailingOnes<Lanes>(together) << first}) {
      uint32_t word = access.addresses[lane] / unit;
      Lanes &others = takers[word & (together - 1)];
      bool isNew = true;
      for (unsigned other : BitsOf{others})
        isNew &= access.addresses[other] / unit != word;
      if (isNew && others)
        visit(lane, others);
      others |= Lanes(isNew) << lane;
    }
  }
}

unsigned Conflict::ways() const {
  int most = 1;
  forEachClash(*this, [&](unsigned, Lanes others) {
    most = std::max(most, popcount(others) + 1);
  });
  return most;
}

std::string Conflict::suggestCure() const {
  unsigned unit = std::max(bytes, kBankBytes);
  uint32_t base = UINT32_MAX, clashPitch = 0;
  for (unsigned lane : BitsOf{lanes})
    base = std::min(base, addresses[lane]);
  forEachClash(*this, [&](unsigned lane, Lanes others) {
    clashPitch = std::gcd(
        clashPitch,
        AbsoluteDifference(addresses[lane], addresses[countr_zero(others)]));
  });
  // The rows are as long as the step between two lanes that are not neighbours.
  std::set<uint32_t> pitches{clashPitch};
  for (unsigned lane : BitsOf{lanes})
    if (uint32_t step = addresses[lane] - base;
        step > unit && clashPitch % step == 0)
      pitches.insert(step);
  auto cures =
      [&](uint32_t pitch,
          function_ref<uint32_t(uint32_t row, uint32_t column)> place) {
        Conflict changed = *this;
        for (uint32_t &address : changed.addresses)
          address = place((address - base) / pitch, (address - base) % pitch);
        return changed.ways() == 1;
      };
  for (uint32_t pitch : pitches) {
    for (uint32_t padding = unit; padding < std::min(pitch, kPassBytes);
         padding += unit) {
      if (!cures(pitch, [&](uint32_t row, uint32_t column) {
            return row * (pitch + padding) + column;
          }))
        continue;
      std::string cure =
          formatv("pad each row of {0} bytes to {1}", pitch, pitch + padding);
      uint32_t width = std::min(pitch, kPassBytes), rows = kPassBytes / width;
      if (has_single_bit(width) && pitch % width == 0 &&
          cures(pitch, [&](uint32_t row, uint32_t column) {
            return row * pitch + (column ^ row / rows * padding % width);
          }))
        cure +=
            padding == 16
                ? formatv(", or use the {0}-byte swizzle", width).str()
                : formatv(", or swizzle it: xor the byte in the row with "
                          "(row{0} * {1}) % {2}",
                          rows > 1 ? " / " + utostr(rows) : "", padding, width)
                      .str();
      return cure;
    }
  }
  return "let neighbouring lanes take neighbouring bytes";
}
