//===- MultiplyFragments.cpp - The values of mma, wmma and wgmma ----------===//

#include "Device/FragmentLayout.h"
#include "Exec/Accesses.h"

#include "llvm/Support/Endian.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static void resetFor(Matrix &matrix, const Fragment &fragment) {
  matrix.reset(fragment.type,
               fragment.role == Fragment::B
                   ? fragment.rows
                   : alignTo(fragment.rows, Matrix::kPanelRows),
               fragment.columns);
}

/// From the lanes' registers.
static void gather(const Step &step, const Fragment &fragment, Matrix &matrix) {
  resetFor(matrix, fragment);
  FragmentLayout layout(fragment, matrix.rows);
  unsigned bits = formatOf(fragment.type).bits;
  uint64_t mask = maskTrailingOnes<uint64_t>(bits);
  LaneValues storage;
  for (unsigned element = 0;
       element < std::min<size_t>(layout.perLane, fragment.registers.size() *
                                                      layout.perRegister);
       ++element) {
    const uint64_t *values =
        step.lanesOf(fragment.registers[element / layout.perRegister], storage);
    uint64_t *words = &matrix.words[layout.placeOfElement(element)];
    for (unsigned lane = 0, shift = element % layout.perRegister * bits;
         lane < kWarpSize; ++lane)
      words[layout.placesOfLanes[lane]] = values[lane] >> shift & mask;
  }
}

/// Into the step's results.
static void scatter(const Step &step, const Fragment &fragment,
                    const Matrix &matrix) {
  FragmentLayout layout(fragment, matrix.rows);
  unsigned bits = formatOf(fragment.type).bits;
  for (unsigned index = 0; index < step.site.results.size(); ++index) {
    SmallVector<const uint64_t *, 8> parts;
    for (unsigned part = 0; part < layout.perRegister; ++part)
      parts.push_back(&matrix.words[layout.placeOfElement(
          index * layout.perRegister + part)]);
    if (parts.size() == 1)
      step.setEachLane(index, [&, words = parts[0]](unsigned lane) {
        return words[layout.placesOfLanes[lane]];
      });
    else
      step.setEachLane(index, [&](unsigned lane) {
        uint64_t word = 0;
        for (const uint64_t *words : reverse(parts))
          word = word << bits | words[layout.placesOfLanes[lane]];
        return word;
      });
  }
}

/// The element with this index, among some that follow one another.
static uint64_t elementAt(const uint8_t *bytes, unsigned index, unsigned bits) {
  uint64_t word = 0;
  unsigned first = index * bits;
  std::memcpy(&word, bytes + first / 8, divideCeil(first % 8 + bits, 8));
  return word >> first % 8 & maskTrailingOnes<uint64_t>(bits);
}

void exec::readFactor(const SharedMatrix &matrix, unsigned block,
                      NumberType type, unsigned perChunk, Factor &factor) {
  const MatrixRows &rows = matrix.rows;
  const NumberFormat &format = formatOf(type);
  unsigned bits = format.isFloat() && format.bits == 8
                      ? 1 + format.exponentBits + format.fractionBits
                      : format.bits;
  factor.reset(type, rows.count, rows.depthBytes / kChunkBytes * perChunk);
  auto readAll = [&](auto read) {
    // The chunks of a transposed matrix run across the rows.
    unsigned along = rows.isTransposed ? factor.columns : factor.rows;
    unsigned across = rows.isTransposed ? factor.rows : factor.columns;
    size_t step = rows.isTransposed ? 1 : factor.rows,
           pitch = rows.isTransposed ? factor.rows : 1;
    for (size_t first = 0, chunk = 0; first < across; first += perChunk) {
      unsigned count = std::min<size_t>(perChunk, across - first);
      for (size_t line = 0; line < along; ++line) {
        const uint8_t *bytes = matrix.chunk(block, chunk++);
        uint64_t *words = &factor.words[first * step + line * pitch];
        for (unsigned index = 0; index < count; ++index)
          words[index * step] = read(bytes, index);
      }
    }
  };
  if (bits == 16)
    readAll([](const uint8_t *bytes, size_t index) {
      return support::endian::read16le(bytes + 2 * index);
    });
  else if (bits == 8)
    readAll([](const uint8_t *bytes, size_t index) { return bytes[index]; });
  else
    readAll([bits](const uint8_t *bytes, unsigned index) {
      return elementAt(bytes, index, bits);
    });
}

bool exec::moveFragment(Run &run, const Step &step,
                        const event::FragmentAccess &access, uint64_t address,
                        uint64_t stride) {
  Matrix &matrix = run.files.sums;
  if (access.writes)
    gather(step, access.fragment, matrix);
  else
    resetFor(matrix, access.fragment);
  uint64_t rowBytes = access.rowElements * access.elementBits / 8,
           elementBytes = access.elementBits / 8;
  bool changes = false;
  for (unsigned row = 0; row < access.rows; ++row) {
    uint8_t *bytes = reachAnywhere(
        run, step, address + row * stride * access.elementBits / 8,
        {rowBytes, std::min<uint64_t>(rowBytes, kWidestVector), access.writes});
    for (unsigned index = 0; index < access.rowElements; ++index) {
      uint64_t &word =
          access.transposes ? matrix.at(index, row) : matrix.at(row, index);
      uint64_t old = bytes ? elementAt(bytes, index, access.elementBits) : 0;
      changes |= access.writes && old != word;
      if (!access.writes)
        word = old;
      else if (bytes)
        std::memcpy(bytes + index * elementBytes, &word, elementBytes);
    }
  }
  if (!access.writes)
    scatter(step, access.fragment, matrix);
  run.memoryChanges += changes;
  return changes;
}

/// Each four bits of the metadata give the places of two elements among four,
/// or of one tf32 among two.
static void spreadSparse(const Step &step, const event::WarpMma &mma,
                         Factor &a) {
  Matrix packed = a;
  a.reset(packed.type, packed.rows, 2 * packed.columns);
  fill(a.words, 0);
  a.gaps.resize(a.words.size(), true);
  unsigned bits = formatOf(a.type).bits, perGroup = bits == 32 ? 1 : 2;
  unsigned groups = packed.columns / perGroup;
  for (unsigned row = 0; row < packed.rows; ++row) {
    for (unsigned column = 0; column < packed.columns; ++column) {
      unsigned group = column / perGroup, half = row / kLaneRows;
      // A lane has 4 groups of two rows, or for bytes 8 groups of one.
      unsigned lane = row % kLaneRows * kLaneColumns +
                      mma.selector * (groups / 4) +
                      (bits == 8 ? group / 8 * 2 + half : group / 4);
      unsigned shift = 4 * (bits == 8 ? group % 8 : half * 4 + group % 4) +
                       column % perGroup * 2;
      unsigned place = step[mma.metadata][lane % kWarpSize] >> shift & 3;
      unsigned k = 2 * perGroup * group + place * perGroup / 2;
      a.at(row, k) = packed.at(row, column);
      a.gaps.reset(k * a.rows + row);
    }
  }
}

/// For a wmma whose C and D differ.
static void convert(Matrix &matrix, NumberType type) {
  if (matrix.type == type)
    return;
  for (uint64_t &word : matrix.words)
    word = encodeNumber(type, decodeNumber(matrix.type, word));
  matrix.type = type;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::WarpMma &event) {
  Factor &a = run.files.a, &b = run.files.b;
  Matrix &sums = run.files.sums;
  gather(step, event.a, a);
  gather(step, event.b, b);
  gather(step, event.c, sums);
  if (event.metadata)
    spreadSparse(step, event, a);
  a.decode();
  b.decode();
  if (event.c.type != event.d.type)
    convert(sums, NumberType::F32);
  if (a.type == NumberType::E4M3 || a.type == NumberType::E5M2)
    addProductInHalves(a, b, sums);
  else
    addProduct(a, b, sums, event.rules);
  convert(sums, event.d.type);
  scatter(step, event.d, sums);
  run.outcome.work += sums.words.size();
  return StepResult::Done;
}

void exec::multiply(Run &run, const Step &step, const event::Wgmma &wgmma,
                    Completion ending, const SharedMatrix &inA,
                    const SharedMatrix &inB) {
  const event::WarpMma &mma = wgmma.product;
  Factor &a = run.files.a;
  auto &[key, b] =
      run.files.sharedFactors[ending % run.files.sharedFactors.size()];
  Matrix &sums = run.files.sums;
  unsigned perChunk = kChunkBytes * 8 / formatOf(mma.a.type).bits;
  if (inA)
    readFactor(inA, 0, mma.a.type, perChunk, a);
  else
    gather(step, mma.a, a);
  // Warps that misuse the op may give it different shapes.
  if (std::exchange(key, {run.files.run, ending}) !=
          std::pair(run.files.run, ending) ||
      std::tie(b.type, b.rows, b.columns) !=
          std::tie(mma.b.type, mma.b.rows, mma.b.columns)) {
    readFactor(inB, 0, mma.b.type, perChunk, b);
    b.decode(wgmma.negates[1]);
  }
  if (mma.metadata)
    spreadSparse(step, mma, a);
  a.decode(wgmma.negates[0]);
  gather(step, mma.c, sums);
  if (!step.inFirstLane(wgmma.addsToSums))
    fill(sums.words, 0);
  addProduct(a, b, sums, mma.rules);
  scatter(step, mma.d, sums);
  run.outcome.work += sums.words.size() / 2;
}
