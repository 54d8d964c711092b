//===- MatrixDescriptor.cpp - The bytes that a descriptor refers to -------===//
//
// The fields and the layouts are those of the PTX ISA, under "Matrix Descriptor
// Format" and "Canonical Layouts", for wgmma and for tcgen05.
//
//===----------------------------------------------------------------------===//

#include "Device/MatrixDescriptor.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static bool listChunks(const MatrixRows &rows,
                       SmallVectorImpl<uint32_t> &addresses) {
  auto field = [&](unsigned shift, unsigned bits) {
    return uint32_t(rows.descriptor >> shift) &
           maskTrailingOnes<uint32_t>(bits);
  };
  // All four count in chunks.
  uint32_t start = field(0, 14), leading = field(16, 14),
           stride = field(32, 14);
  unsigned mode = rows.isTcgen05 ? field(61, 3) : 2 * field(62, 2);
  constexpr std::array<uint32_t, 8> kWidths = {1, 8, 8, 0, 4, 0, 2, 0};
  uint32_t width = kWidths[mode], firstPatternRow = field(49, 3);
  // This mode swizzles pairs of chunks, over four rows.
  bool hasWideAtoms = mode == 1;
  if (!width || !rows.depthBytes || (rows.isTcgen05 && field(52, 1)) ||
      (rows.isTransposed ? !rows.elementBytes : hasWideAtoms))
    return false;
  auto add = [&](uint32_t chunk) {
    uint32_t row = (start + chunk) / 8 - firstPatternRow;
    addresses.push_back(
        ((start + chunk) ^ (hasWideAtoms ? row % 4 * 2 : row & (width - 1))) *
        kChunkBytes);
  };
  if (!rows.isTransposed) {
    for (unsigned column = 0; column < rows.depthBytes / kChunkBytes; ++column)
      for (unsigned row = rows.first,
                    offset = column % width + column / width * leading;
           row < rows.first + rows.count; ++row)
        add(row % 8 * width + row / 8 * stride + offset);
    return true;
  }
  if (width == 1)
    std::swap(leading, stride);
  unsigned perChunk = kChunkBytes / rows.elementBytes,
           perAtom = hasWideAtoms ? 4 : 8;
  for (unsigned column = rows.first / perChunk;
       column < divideCeil(rows.first + rows.count, perChunk); ++column)
    for (unsigned k = 0, offset = column % width + column / width * leading;
         k < rows.depthBytes / rows.elementBytes; ++k)
      add(k % perAtom * width + k / perAtom * stride + offset);
  return true;
}

const MatrixChunks *MatrixCache::chunksOf(const MatrixRows &rows) {
  uint64_t extent = uint64_t(rows.first) << 48 | uint64_t(rows.count) << 32 |
                    rows.depthBytes << 16 | rows.elementBytes << 2 |
                    unsigned(rows.isTransposed) << 1 | rows.isTcgen05;
  auto [entry, isNew] = known.try_emplace({rows.descriptor, extent});
  std::optional<MatrixChunks> &chunks = entry->second;
  if (isNew && !listChunks(rows, chunks.emplace().addresses)) {
    chunks.reset();
  } else if (isNew && !chunks->addresses.empty()) {
    chunks->lowest = *min_element(chunks->addresses);
    chunks->highest = *max_element(chunks->addresses);
  }
  return chunks ? &*chunks : nullptr;
}
