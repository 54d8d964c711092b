//===- MultiplyFragments.cpp - The values of mma, wmma and wgmma ----------===//

#include "Device/FragmentLayout.h"
#include "Exec/ByteStates.h"
#include "Exec/GlobalBytes.h"
#include "Exec/ProductStates.h"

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

/// Collects a matrix from the lanes' registers.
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

/// Distributes a matrix into the step's results.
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

/// Extracts element `index` from a packed sequence of `bits`-wide elements.
static uint64_t elementAt(const uint8_t *bytes, unsigned index, unsigned bits) {
  uint64_t word = 0;
  unsigned first = index * bits;
  std::memcpy(&word, bytes + first / 8, divideCeil(first % 8 + bits, 8));
  return word >> first % 8 & maskTrailingOnes<uint64_t>(bits);
}

unsigned exec::bitsInSharedMemory(NumberType type) {
  const NumberFormat &format = formatOf(type);
  return format.isFloat() && format.bits == 8
             ? 1 + format.exponentBits + format.fractionBits
             : format.bits;
}

void exec::readFactor(const SharedMatrix &matrix, unsigned block,
                      NumberType type, unsigned perChunk, Factor &factor) {
  const MatrixRows &rows = matrix.rows;
  unsigned bits = bitsInSharedMemory(type);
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
        const uint8_t *bytes = matrix.chunk(block, chunk++).values;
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
  const Fragment &fragment = access.fragment;
  unsigned bits = access.elementBits, elementBytes = divideCeil(bits, 8);
  uint64_t rowBytes = access.rowElements * bits / 8;
  GlobalRules rules{rowBytes, std::min<uint64_t>(rowBytes, kWidestVector),
                    access.writes ? GlobalAccess::Write : GlobalAccess::Read};
  auto addressOf = [&](unsigned row) {
    return address + row * stride * bits / 8;
  };
  auto indexOf = [&](unsigned row, unsigned column) {
    return access.transposes ? column * access.rowElements + row
                             : row * access.rowElements + column;
  };
  ByteBuffer rows(access.rows * rowBytes);
  // The checks need to know whether a store changes shared memory.
  bool isShared = address >> kWindowShift == kSharedWindow, changes = !isShared;
  for (unsigned row = 0; row < access.rows && (!access.writes || isShared);
       ++row)
    readBytes(run, step, addressOf(row), rules, rows.at(row * rowBytes));

  if (access.writes) {
    forEachElement(
        fragment, fragment.registers.size(),
        [&](const FragmentElement &element) {
          const Slot &slot = step[fragment.registers[element.registerIndex]];
          Bytes target = rows.at(size_t(indexOf(element.row, element.column)) *
                                 elementBytes);
          uint64_t word = slot[element.lane] >> element.firstBit;
          changes |= std::memcmp(target.values, &word, elementBytes) != 0;
          std::memcpy(target.values, &word, elementBytes);
          changes |=
              storeStates(run, step, slot,
                          {element.lane, element.firstBit / 8, elementBytes},
                          target, nullptr);
        });
    for (unsigned row = 0; row < access.rows && changes; ++row)
      writeBytes(run, step, addressOf(row), rules, rows.at(row * rowBytes));
    return changes;
  }
  Matrix &matrix = run.files.accumulator;
  resetFor(matrix, fragment);
  for (unsigned row = 0; row < fragment.rows; ++row)
    for (unsigned column = 0; column < fragment.columns; ++column)
      matrix.at(row, column) =
          elementAt(rows.at().values, indexOf(row, column), bits);
  scatter(step, fragment, matrix);
  if (!rows.at().areKnown(rows.size()))
    forEachElement(
        fragment, step.site.results.size(),
        [&](const FragmentElement &element) {
          loadStates(
              run, step, element.registerIndex,
              {element.lane, element.firstBit / 8, elementBytes},
              rows.at(indexOf(element.row, element.column) * bits / 8).states,
              0);
        });
  return false;
}

/// Expands a sparse A. Each four bits of the metadata give the positions of two
/// elements among four, or of one tf32 among two.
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

/// Converts the accumulator, for a wmma whose C and D differ in type.
static void convert(Matrix &matrix, NumberType type) {
  if (matrix.type == type)
    return;
  for (uint64_t &word : matrix.words)
    word = encodeNumber(type, decodeNumber(matrix.type, word));
  matrix.type = type;
}

static ProductStates statesFor(Run &run, const Step &step,
                               const event::WarpMma &mma) {
  ProductStates states(run, step,
                       mma.metadata || !formatOf(mma.a.type).isFloat());
  states.addOperand(mma.metadata);
  return states;
}

static void multiplyRegisters(Run &run, const Step &step,
                              const event::WarpMma &event) {
  Factor &a = run.files.a, &b = run.files.b;
  Matrix &accumulator = run.files.accumulator;
  gather(step, event.a, a);
  gather(step, event.b, b);
  gather(step, event.c, accumulator);
  if (event.metadata)
    spreadSparse(step, event, a);
  a.decode();
  b.decode();
  if (event.c.type != event.d.type)
    convert(accumulator, NumberType::F32);
  if (a.type == NumberType::E4M3 || a.type == NumberType::E5M2)
    addProductInHalves(a, b, accumulator);
  else
    addProduct(a, b, accumulator, event.rules);
  convert(accumulator, event.d.type);
  scatter(step, event.d, accumulator);
  run.outcome.work += accumulator.words.size();
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::WarpMma &event) {
  ProductStates states = statesFor(run, step, event);
  for (const Fragment *operand : {&event.a, &event.b, &event.c})
    states.addRegisters(*operand);
  if (!states.isUnknown())
    multiplyRegisters(run, step, event);
  states.applyTo(event.d);
  return StepResult::Done;
}

static unsigned elementsInChunk(const event::WarpMma &mma) {
  return kChunkBytes * 8 / formatOf(mma.a.type).bits;
}

static void multiplyShared(Run &run, const Step &step,
                           const event::Wgmma &wgmma, Completion ending,
                           const SharedMatrix &inA, const SharedMatrix &inB) {
  const event::WarpMma &mma = wgmma.product;
  Factor &a = run.files.a;
  auto &[key, b] =
      run.files.sharedFactors[ending % run.files.sharedFactors.size()];
  Matrix &accumulator = run.files.accumulator;
  unsigned perChunk = elementsInChunk(mma);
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
  gather(step, mma.c, accumulator);
  if (!step.inFirstLane(wgmma.addsToAccumulator))
    fill(accumulator.words, 0);
  addProduct(a, b, accumulator, mma.rules);
  scatter(step, mma.d, accumulator);
  run.outcome.work += accumulator.words.size() / 2;
}

void exec::multiply(Run &run, const Step &step, const event::Wgmma &wgmma,
                    Completion ending, const SharedMatrix &inA,
                    const SharedMatrix &inB) {
  const event::WarpMma &mma = wgmma.product;
  ProductStates states = statesFor(run, step, mma);
  if (inA)
    states.addShared(Fragment::A, inA, 0, mma.a.type, elementsInChunk(mma));
  else
    states.addRegisters(mma.a);
  states.addShared(Fragment::B, inB, 0, mma.b.type, elementsInChunk(mma));
  states.addOperand(wgmma.addsToAccumulator);
  if (step.numberOf(wgmma.addsToAccumulator).value_or(0))
    states.addRegisters(mma.c);
  if (!states.isUnknown())
    multiplyShared(run, step, wgmma, ending, inA, inB);
  states.applyTo(mma.d);
}
