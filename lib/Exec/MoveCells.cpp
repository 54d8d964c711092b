//===- MoveCells.cpp - The values in tensor memory ------------------------===//
//
// The layouts are those of the PTX ISA, under "Data Path Layout Organization"
// and "Matrix Fragments" for tcgen05.
//
//===----------------------------------------------------------------------===//

#include "Device/MmaInstruction.h"
#include "Exec/ByteStates.h"
#include "Exec/ProductStates.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

using event::TmemMma;

static constexpr unsigned kHalfWarp = kWarpSize / 2,
                          kCellBytes = sizeof(uint32_t);

/// The lane and the column of tensor memory for a thread's register, relative
/// to the instruction's address.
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
  // A packed register holds the low halves of two cells.
  unsigned parts = 1 + transfer.packs, partBytes = kCellBytes / parts;
  auto placeOf = [&](unsigned thread, unsigned index, unsigned part) {
    auto [lane, column] = cellOf(transfer, thread, index);
    return std::pair(
        uint16_t(address) + column * parts + part +
            (thread < kHalfWarp ? 0 : transfer.secondHalf.value_or(0)),
        firstLane + lane);
  };
  auto cell = [&](unsigned thread, unsigned index,
                  unsigned half = 0) -> uint32_t & {
    auto [column, lane] = placeOf(thread, index, half);
    return memory.cellsOf(column)[lane];
  };
  for (unsigned index = 0; index < step.site.results.size(); ++index) {
    step.setEachLane(index, [&](unsigned thread) {
      return transfer.packs
                 ? uint16_t(cell(thread, index)) | cell(thread, index, 1) << 16
                 : cell(thread, index);
    });
    for (unsigned thread : BitsOf{step.lanes}) {
      for (unsigned part = 0; part < parts; ++part) {
        auto [column, lane] = placeOf(thread, index, part);
        if (Bytes bytes = memory.bytesOf(column, lane);
            !bytes.areKnown(partBytes))
          loadStates(run, step, index, {thread, part * partBytes, partBytes},
                     bytes.states, addressOfCell(step.warp.rank, column));
      }
    }
  }
  for (auto [index, input] : enumerate(transfer.values)) {
    for (unsigned thread : BitsOf{step.lanes}) {
      for (unsigned part = 0; part < parts; ++part) {
        auto [column, lane] = placeOf(thread, index, part);
        Bytes bytes = memory.bytesOf(column, lane);
        auto value = uint32_t(step[input][thread]);
        memory.cellsOf(column)[lane] =
            transfer.packs ? uint16_t(value >> 16 * part) : value;
        bytes.setStates(kCellBytes, ByteState::known());
        storeStates(run, step, step[input],
                    {thread, part * partBytes, partBytes}, bytes, nullptr);
      }
    }
  }
  run.outcome.work +=
      kWarpSize * (step.site.results.size() + transfer.values.size());
}

/// The rank of the even or the odd block of a pair, or else of the warp's
/// block.
static unsigned rankOf(const Step &step, bool isPair, unsigned block) {
  return isPair ? (step.warp.rank & ~1u) | block : step.warp.rank;
}

void exec::copyCells(Run &run, const Step &step, const event::TmemCopy &copy,
                     const SharedMatrix &source) {
  constexpr unsigned kCellsInChunk = kChunkBytes / kCellBytes;
  unsigned first = uint16_t(step.inFirstLane(copy.to));
  for (unsigned block = 0; block <= unsigned(copy.isPair); ++block) {
    for (unsigned column = 0; column < copy.columns; ++column) {
      TensorMemory &memory =
          run.device.blocks[rankOf(step, copy.isPair, block)].tmem;
      for (unsigned lane = 0; lane < kTmemLanes; ++lane) {
        unsigned row = (copy.sourceQuarters[lane / kWarpSize] * kWarpSize +
                        lane % kWarpSize) %
                       copy.shape.rows;
        size_t chunk = column / kCellsInChunk * copy.shape.rows + row;
        unsigned offset = column % kCellsInChunk * kCellBytes;
        Bytes cell = memory.bytesOf(first + column, lane);
        cell.copyFrom(source.chunk(block, chunk) + offset, kCellBytes);
        noteCopied(
            run, step, cell, kCellBytes,
            genericAddressOf({source.ranks[block],
                              source.chunks->addresses[chunk] + offset}));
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
        a(run.files.a), b(run.files.b), accumulator(run.files.accumulator) {}

  void multiply(const SharedMatrix &inA, const SharedMatrix &inB) {
    std::optional<NumberType> typeOfA = instruction.typeOf(0),
                              typeOfB = instruction.typeOf(1);
    if (!typeOfA || !typeOfB || (rows != kTmemLanes && rows != kTmemLanes / 2))
      return run.refuse(step,
                        "the instruction descriptor of this MMA has a type or "
                        "a number of rows that its .kind does not allow");
    bool isPadded = mma.kind != TmemMma::ScaledF4 &&
                    *typeOfA >= NumberType::E2M1 &&
                    *typeOfA <= NumberType::E3M2;
    if ((isPadded && !inA) || (mma.aScales && rows != kTmemLanes) ||
        (mma.kind == TmemMma::ScaledF4 &&
         (instruction.transposesA || instruction.transposesB)))
      return run.giveUp(step.site.event,
                        "kopt does not know the layout of this MMA's operands");
    for (unsigned half = 0; half <= unsigned(mma.isPair); ++half) {
      bool hasB = false;
      for (unsigned block = 0; block <= unsigned(mma.isPair); ++block) {
        rank = rankOf(step, mma.isPair, block);
        memory = &run.device.blocks[rank].tmem;
        ProductStates states(run, step, mma.kind == TmemMma::I8);
        states.addShared(Fragment::B, inB, half, *typeOfB, perChunk);
        if (inA)
          states.addShared(Fragment::A, inA, block, *typeOfA, perChunk);
        addStatesOfCells(states, half);
        if (!states.isUnknown()) {
          if (!std::exchange(hasB, true)) {
            readFactor(inB, half, *typeOfB, perChunk, b);
            b.decode(instruction.negates(1));
          }
          if (inA)
            readFactor(inA, block, *typeOfA, perChunk, a);
          else
            readCells(*typeOfA, half);
          a.decode(instruction.negates(0));
          if (mma.aScales) {
            readScales(a, 0, 0);
            readScales(b, 1, half * columns);
          }
          accumulate(block, half);
        }
        updateStates(states, block, half);
      }
    }
  }

private:
  /// With 64 rows per block, a pair puts the second half of the columns in the
  /// upper lanes of tensor memory, and a single block uses 16 of each 32 lanes.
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

  /// Each warp's 32 lanes of tensor memory hold all the scales, with one column
  /// for every 32 rows. `matrix` is 0 for A and 1 for B.
  unsigned scaleColumnOf(unsigned matrix, unsigned row) const {
    return uint16_t(step.inFirstLane(matrix ? mma.bScales : mma.aScales)) +
           row / kWarpSize;
  }
  Bytes scaleOf(unsigned matrix, unsigned row, unsigned k) const {
    return memory->bytesOf(scaleColumnOf(matrix, row), row % kTmemLanes) +
           (instruction.firstScaleOf(matrix) + k) % kCellBytes;
  }

  void readScales(Factor &factor, unsigned matrix, unsigned firstRow) {
    factor.scales.reset(instruction.scaleType(), factor.rows, mma.scalesPerRow);
    for (unsigned row = 0; row < factor.rows; ++row)
      for (unsigned k = 0; k < mma.scalesPerRow; ++k)
        factor.scales.at(row, k) = *scaleOf(matrix, firstRow + row, k).values;
  }

  /// Adds the operands in tensor memory and in registers, except the
  /// accumulator.
  void addStatesOfCells(ProductStates &states, unsigned half) const {
    states.addOperand(mma.addsToAccumulator);
    for (Input input : mma.disabledLanes)
      states.addOperand(input);
    for (unsigned index = 0; mma.aInTmem && index < kColumnsOfA * rows;
         ++index) {
      uint64_t address = step.inFirstLane(mma.aInTmem);
      unsigned column = uint16_t(address) + index / rows;
      for (ByteState state :
           ArrayRef(memory->bytesOf(column, laneOf(address, index % rows, half))
                        .states,
                    kCellBytes))
        if (!state.isKnown() || mma.kind == TmemMma::I8)
          states.addByte(Fragment::A, index % rows, state,
                         addressOfCell(rank, column));
    }
    for (unsigned matrix = 0; mma.aScales && matrix < 2; ++matrix) {
      for (unsigned row = 0; row < (matrix ? columns : rows); ++row) {
        unsigned index = row + (matrix ? half * columns : 0);
        for (unsigned k = 0; k < mma.scalesPerRow; ++k)
          if (ByteState state = *scaleOf(matrix, index, k).states;
              !state.isKnown())
            states.addByte(Fragment::Role(matrix), row, state,
                           addressOfCell(rank, scaleColumnOf(matrix, index)));
      }
    }
  }

  bool isDisabled(unsigned block, unsigned lane) const {
    size_t index = (block * kTmemLanes + lane) / 32;
    return index < mma.disabledLanes.size() &&
           step.inFirstLane(mma.disabledLanes[index]) >> lane % 32 & 1;
  }

  unsigned firstAccumulatorColumn(unsigned half) const {
    return uint16_t(step.inFirstLane(mma.accumulator)) +
           (folds() ? 0 : half * columns);
  }
  /// Each accumulator row that the MMA writes, with its lane of tensor memory.
  SmallVector<std::pair<unsigned, unsigned>, kTmemLanes>
  accumulatorLanes(unsigned block, unsigned half) const {
    SmallVector<std::pair<unsigned, unsigned>, kTmemLanes> lanes;
    for (unsigned row = 0; row < rows; ++row)
      if (unsigned lane = laneOf(step.inFirstLane(mma.accumulator), row, half);
          !isDisabled(block, lane))
        lanes.emplace_back(row, lane);
    return lanes;
  }

  void updateStates(const ProductStates &states, unsigned block,
                    unsigned half) {
    bool adds = step.numberOf(mma.addsToAccumulator).value_or(0);
    ByteState usual = states.isUnknown() ? ByteState::unknown(states.taint)
                                         : ByteState::known();
    unsigned first = firstAccumulatorColumn(half),
             accumulatorBytes = formatOf(instruction.accumulatorType()).bytes();
    auto lanesOfRows = accumulatorLanes(block, half);
    for (unsigned column = 0; column < columns; ++column) {
      Bytes cells = memory->bytesOf(first + column, 0);
      // Usually the previous MMA has already left the same states.
      if (!states.hasUnwritten() &&
          cells.allHave(kTmemLanes * kCellBytes, usual))
        continue;
      for (auto [row, lane] : lanesOfRows) {
        Bytes cell = cells + uint64_t(lane) * kCellBytes;
        ByteState next = usual;
        for (ByteState old : ArrayRef(cell.states, adds ? accumulatorBytes : 0))
          next = combineStates(next, old);
        std::optional<UnwrittenRead> read = states.unwrittenAt(row, column);
        if (!next.isWritten())
          read = originalReadOf(run, step, step.firstLane(), next,
                                addressOfCell(rank, first + column));
        if (read) {
          read->isCopy = false;
          next = {0, run.sourceOf(*read)};
        }
        cell.setStates(kCellBytes, next);
      }
    }
    run.outcome.work += 4 * uint64_t(columns);
  }

  void accumulate(unsigned block, unsigned half) {
    unsigned first = firstAccumulatorColumn(half);
    auto lanesOfRows = accumulatorLanes(block, half);
    accumulator.reset(instruction.accumulatorType(), rows, columns);
    uint32_t mask =
        step.inFirstLane(mma.addsToAccumulator)
            ? maskTrailingOnes<uint32_t>(formatOf(accumulator.type).bits)
            : 0;
    for (unsigned column = 0; column < columns; ++column) {
      const uint32_t *cells = memory->cellsOf(first + column);
      for (auto [row, lane] : lanesOfRows)
        accumulator.at(row, column) = cells[lane] & mask;
    }
    if (int shift = mma.accumulatorShift
                        ? int(step.inFirstLane(mma.accumulatorShift))
                        : 0)
      for (uint64_t &word : accumulator.words)
        word = encodeNumber(
            accumulator.type,
            std::ldexp(decodeNumber(accumulator.type, word), -shift));
    ProductRules rules;
    rules.saturates = instruction.saturates();
    addProduct(a, b, accumulator, rules);
    for (unsigned column = 0; column < columns; ++column) {
      uint32_t *cells = memory->cellsOf(first + column);
      for (auto [row, lane] : lanesOfRows)
        cells[lane] = accumulator.at(row, column);
    }
    run.outcome.work += accumulator.words.size() / 2;
  }

  Run &run;
  const Step &step;
  const TmemMma &mma;
  MmaInstruction instruction;
  /// The rows of A and the rows of B that one block holds.
  unsigned rows, columns;
  unsigned perChunk;
  Factor &a, &b;
  Matrix &accumulator;
  /// The block whose product is being computed.
  unsigned rank = 0;
  TensorMemory *memory = nullptr;
};

} // namespace

void exec::multiply(Run &run, const Step &step, const TmemMma &mma,
                    const SharedMatrix &a, const SharedMatrix &b) {
  Multiplier(run, step, mma).multiply(a, b);
}
