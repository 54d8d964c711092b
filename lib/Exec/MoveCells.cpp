//===- MoveCells.cpp - The values in tensor memory ------------------------===//
//
// The layouts are those of the PTX ISA, under "Data Path Layout Organization"
// and "Matrix Fragments" for tcgen05.
//
//===----------------------------------------------------------------------===//

#include "Device/MmaInstruction.h"
#include "Exec/Accesses.h"

#include "llvm/Support/Endian.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

using event::TmemMma;

static constexpr unsigned kHalfWarp = kWarpSize / 2,
                          kCellBytes = sizeof(uint32_t);

/// The lane and the column of a thread's register, from those of the address.
static std::pair<unsigned, unsigned> cellOf(const event::TmemTransfer &transfer,
                                            unsigned thread, unsigned index) {
  if (transfer.shapeBits == 32)
    return {thread % transfer.lanes, index};
  if (transfer.shapeBits == 64)
    return {thread / 4 + thread % 2 * 8, thread / 2 % 2 + index * 2};
  if (transfer.shapeBits == 128)
    return {thread / 4 + index % 2 * 8, thread % 4 + index / 2 * 4};
  return {thread / 4 + index / 2 % 2 * 8,
          thread % 4 * 2 + index % 2 + index / 4 * 8};
}

void exec::moveCells(Run &run, const Step &step,
                     const event::TmemTransfer &transfer) {
  TensorMemory &memory = run.blockOf(step.warp).tmem;
  uint64_t address = step.inFirstLane(transfer.address);
  unsigned firstLane =
      step.warp.inWarpgroup() * kWarpSize +
      (transfer.lanes == kWarpSize ? 0 : address >> kTmemLaneShift & kHalfWarp);
  auto cell = [&](unsigned thread, unsigned index,
                  unsigned half = 0) -> uint32_t & {
    auto [lane, column] = cellOf(transfer, thread, index);
    return memory.cellsOf(
        uint16_t(address) + (column << transfer.packs) + half +
        (thread < kHalfWarp
             ? 0
             : transfer.secondHalf.value_or(0)))[firstLane + lane];
  };
  for (unsigned index = 0; index < step.site.results.size(); ++index)
    step.setEachLane(index, [&](unsigned thread) {
      return transfer.packs
                 ? uint16_t(cell(thread, index)) | cell(thread, index, 1) << 16
                 : cell(thread, index);
    });
  for (auto [index, input] : enumerate(transfer.values)) {
    for (unsigned thread : BitsOf{step.lanes}) {
      auto value = uint32_t(step[input][thread]);
      cell(thread, index) = transfer.packs ? uint16_t(value) : value;
      if (transfer.packs)
        cell(thread, index, 1) = value >> 16;
    }
  }
}

/// That of the even or the odd block of a pair, or else the warp's own.
static TensorMemory &memoryOf(Run &run, const Step &step, bool isPair,
                              unsigned block) {
  return run.device
      .blocks[isPair ? (step.warp.rank & ~1u) | block : step.warp.rank]
      .tmem;
}

void exec::copyCells(Run &run, const Step &step, const event::TmemCopy &copy,
                     const SharedMatrix &source) {
  constexpr unsigned kCellsInChunk = kChunkBytes / kCellBytes;
  unsigned first = uint16_t(step.inFirstLane(copy.to));
  for (unsigned block = 0; block <= unsigned(copy.isPair); ++block) {
    for (unsigned column = 0; column < copy.columns; ++column) {
      uint32_t *cells =
          memoryOf(run, step, copy.isPair, block).cellsOf(first + column);
      for (unsigned lane = 0; lane < kTmemLanes; ++lane) {
        unsigned row = (copy.sourceQuarters[lane / kWarpSize] * kWarpSize +
                        lane % kWarpSize) %
                       copy.shape.rows;
        cells[lane] = support::endian::read32le(
            source.chunk(block,
                         column / kCellsInChunk * copy.shape.rows + row) +
            column % kCellsInChunk * kCellBytes);
      }
    }
  }
}

namespace {

/// One tcgen05.mma. For a pair, it is four products: each block's rows of A
/// with each block's rows of B.
class Multiplier {
public:
  Multiplier(Run &run, const Step &step, const TmemMma &mma)
      : run(run), step(step), mma(mma),
        instruction(mma, step.inFirstLane(mma.instruction)),
        rows(instruction.rows >> mma.isPair),
        columns(instruction.columns >> mma.isPair),
        perChunk(mma.kind == TmemMma::ScaledF4
                     ? 2 * kChunkBytes
                     : kChunkBytes / mma.shape.elementBytes),
        a(run.files.a), b(run.files.b), sums(run.files.sums) {}

  void multiply(const SharedMatrix &inA, const SharedMatrix &inB) {
    std::optional<NumberType> typeOfA = instruction.typeOf(0),
                              typeOfB = instruction.typeOf(1);
    if (!typeOfA || !typeOfB || (rows != kTmemLanes && rows != kTmemLanes / 2))
      return run.refuse(step, "the instruction descriptor of this MMA has a "
                              "type or a number of rows that its kind lacks");
    bool isPadded = mma.kind != TmemMma::ScaledF4 &&
                    *typeOfA >= NumberType::E2M1 &&
                    *typeOfA <= NumberType::E3M2;
    if ((isPadded && !inA) || (mma.aScales && rows != kTmemLanes) ||
        (mma.kind == TmemMma::ScaledF4 &&
         (instruction.transposesA || instruction.transposesB)))
      return run.giveUp(step.site.event,
                        "kopt does not know the layout of this MMA's operands");
    for (unsigned half = 0; half <= unsigned(mma.isPair); ++half) {
      readFactor(inB, half, *typeOfB, perChunk, b);
      b.decode(instruction.negates(1));
      for (unsigned block = 0; block <= unsigned(mma.isPair); ++block) {
        memory = &memoryOf(run, step, mma.isPair, block);
        if (inA)
          readFactor(inA, block, *typeOfA, perChunk, a);
        else
          readCells(*typeOfA, half);
        a.decode(instruction.negates(0));
        if (mma.aScales) {
          readScales(a, mma.aScales, 0, instruction.firstScaleOf(0));
          readScales(b, mma.bScales, half * columns,
                     instruction.firstScaleOf(1));
        }
        accumulate(block, half);
      }
    }
  }

private:
  /// With 64 rows, a pair puts the second half of the columns in the upper
  /// lanes, and a single block uses 16 lanes of each warp's.
  bool folds() const { return mma.isPair && rows < kTmemLanes; }
  unsigned laneOf(uint64_t address, unsigned row, unsigned half) const {
    if (rows == kTmemLanes || folds())
      return folds() ? half * rows + row : row;
    return row / kHalfWarp * kWarpSize +
           (address >> kTmemLaneShift & kHalfWarp) + row % kHalfWarp;
  }

  void readCells(NumberType type, unsigned half) {
    uint64_t address = step.inFirstLane(mma.aInTmem);
    unsigned bits = formatOf(type).bits, perCell = 32 / bits;
    a.reset(type, rows, 2 * perChunk);
    for (unsigned k = 0; k < a.columns; ++k) {
      const uint32_t *cells = memory->cellsOf(uint16_t(address) + k / perCell);
      for (unsigned row = 0; row < rows; ++row)
        a.at(row, k) = cells[laneOf(address, row, half)] >> k % perCell * bits &
                       maskTrailingOnes<uint32_t>(bits);
    }
  }

  /// Each warp's lanes have all the scales, in a column for each 32 rows.
  void readScales(Factor &factor, Input input, unsigned firstRow,
                  unsigned firstByte) {
    factor.scales.reset(instruction.scaleType(), factor.rows, mma.scalesPerRow);
    for (unsigned row = 0; row < factor.rows; ++row) {
      unsigned index = firstRow + row;
      uint32_t cell = memory->cellsOf(uint16_t(step.inFirstLane(input)) +
                                      index / kWarpSize)[index % kTmemLanes];
      for (unsigned k = 0; k < mma.scalesPerRow; ++k)
        factor.scales.at(row, k) =
            uint8_t(cell >> (firstByte + k) % kCellBytes * 8);
    }
  }

  bool isDisabled(unsigned block, unsigned lane) const {
    size_t index = (block * kTmemLanes + lane) / 32;
    return index < mma.disabledLanes.size() &&
           step.inFirstLane(mma.disabledLanes[index]) >> lane % 32 & 1;
  }

  void accumulate(unsigned block, unsigned half) {
    uint64_t address = step.inFirstLane(mma.accumulator);
    unsigned first = uint16_t(address) + (folds() ? 0 : half * columns);
    SmallVector<std::pair<unsigned, unsigned>, kTmemLanes> lanesOfRows;
    for (unsigned row = 0; row < rows; ++row)
      if (unsigned lane = laneOf(address, row, half); !isDisabled(block, lane))
        lanesOfRows.emplace_back(row, lane);
    sums.reset(instruction.sumType(), rows, columns);
    uint32_t mask = step.inFirstLane(mma.addsToSums)
                        ? maskTrailingOnes<uint32_t>(formatOf(sums.type).bits)
                        : 0;
    for (unsigned column = 0; column < columns; ++column) {
      const uint32_t *cells = memory->cellsOf(first + column);
      for (auto [row, lane] : lanesOfRows)
        sums.at(row, column) = cells[lane] & mask;
    }
    if (int shift = mma.sumsShift ? int(step.inFirstLane(mma.sumsShift)) : 0)
      for (uint64_t &word : sums.words)
        word = encodeNumber(sums.type,
                            std::ldexp(decodeNumber(sums.type, word), -shift));
    ProductRules rules;
    rules.saturates = instruction.saturates();
    addProduct(a, b, sums, rules);
    for (unsigned column = 0; column < columns; ++column) {
      uint32_t *cells = memory->cellsOf(first + column);
      for (auto [row, lane] : lanesOfRows)
        cells[lane] = sums.at(row, column);
    }
    run.outcome.work += sums.words.size() / 2;
  }

  Run &run;
  const Step &step;
  const TmemMma &mma;
  MmaInstruction instruction;
  /// Those that one block has of A, and of B.
  unsigned rows, columns;
  unsigned perChunk;
  Factor &a, &b;
  Matrix &sums;
  TensorMemory *memory = nullptr;
};

} // namespace

void exec::multiply(Run &run, const Step &step, const TmemMma &mma,
                    const SharedMatrix &a, const SharedMatrix &b) {
  Multiplier(run, step, mma).multiply(a, b);
}
