//===- ProductStates.cpp - Which results of an MMA are unknown or garbage -===//

#include "Exec/ProductStates.h"

#include "Device/FragmentLayout.h"
#include "Exec/ByteStates.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

void exec::forEachElement(const Fragment &fragment, size_t registers,
                          function_ref<void(const FragmentElement &)> visit) {
  unsigned rows = alignTo(fragment.rows, Matrix::kPanelRows),
           bits = formatOf(fragment.type).bits;
  FragmentLayout layout(fragment, rows);
  for (unsigned index = 0;
       index < std::min<size_t>(layout.perLane, registers * layout.perRegister);
       ++index) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      unsigned place =
          layout.placeOfElement(index) + layout.placesOfLanes[lane];
      visit({place % rows, place / rows, lane, index / layout.perRegister,
             index % layout.perRegister * bits});
    }
  }
}

static uint64_t bitsOf(const FragmentElement &element, NumberType type) {
  return maskTrailingOnes<uint64_t>(formatOf(type).bits) << element.firstBit;
}

ProductStates::ProductStates(Run &run, const Step &step, bool zeroDropsGarbage)
    : taint(run.real->skipsProducts ? kSkippedProduct : 0), run(run),
      step(step), zeroDropsGarbage(zeroDropsGarbage) {}

void ProductStates::addOperand(Input input) {
  if (input && step[input].unknown & step.lanes)
    taint |= ByteState::unknown(step[input].taint).taint();
}

void ProductStates::addToRow(Fragment::Role role, unsigned row,
                             std::optional<UnwrittenRead> read) {
  std::vector<Row> &own = rows[role];
  own.resize(std::max<size_t>(own.size(), row + 1));
  own[row].hasWritten |= !read;
  if (!own[row].read)
    own[row].read = read;
}

void ProductStates::addRegisters(const Fragment &fragment) {
  bool hasGarbage = false;
  for (Input input : fragment.registers) {
    addOperand(input);
    hasGarbage |= step[input].unwritten() != 0;
  }
  if (!hasGarbage)
    return;
  forEachElement(
      fragment, fragment.registers.size(), [&](const FragmentElement &element) {
        const Slot &slot = step[fragment.registers[element.registerIndex]];
        std::optional<UnwrittenRead> read;
        if (slot.unwritten() >> element.lane & 1)
          if (const UnwrittenBits &garbage =
                  slot.shadow->unwrittenBits[element.lane];
              garbage.bits & bitsOf(element, fragment.type))
            read = garbage.read;
        if (fragment.role != Fragment::Accumulator)
          addToRow(fragment.role, element.row, read);
        else if (read)
          unwrittenAccumulator[{element.row, element.column}] = *read;
      });
}

void ProductStates::addByte(Fragment::Role role, unsigned row, ByteState state,
                            uint64_t address) {
  taint |= state.taint();
  addToRow(role, row,
           state.isWritten()
               ? std::nullopt
               : std::optional(originalReadOf(run, step, step.firstLane(),
                                              state, address)));
}

void ProductStates::addShared(Fragment::Role role, const SharedMatrix &matrix,
                              unsigned block, NumberType type,
                              unsigned perChunk) {
  ArrayRef<uint32_t> addresses = matrix.chunks->addresses;
  uint8_t written = UINT8_MAX, source = 0;
  const ByteState *last = nullptr;
  for (size_t chunk = 0; chunk < addresses.size(); ++chunk) {
    const ByteState *states = matrix.chunk(block, chunk).states;
    if (last && !std::memcmp(last, states, kChunkBytes * sizeof(ByteState)))
      continue;
    last = states;
    for (unsigned index = 0; index < kChunkBytes; ++index) {
      written &= states[index].writtenBits;
      source = std::max(source, states[index].source);
    }
  }
  run.outcome.work += addresses.size() / 4;
  if (written == UINT8_MAX) {
    taint |= ByteState{written, source}.taint();
    return;
  }
  // Narrow floats leave a gap at the end of each chunk.
  unsigned bits = bitsInSharedMemory(type);
  size_t lines = matrix.rows.isTransposed
                     ? matrix.rows.depthBytes / kChunkBytes * perChunk
                     : matrix.rows.count;
  for (auto [chunk, address] : enumerate(addresses))
    for (unsigned index = 0; index < perChunk; ++index)
      addByte(
          role,
          matrix.rows.isTransposed ? chunk / lines * perChunk + index
                                   : chunk % lines,
          matrix.chunk(block, chunk).states[index * bits / 8],
          genericAddressOf({matrix.ranks[block], address + index * bits / 8}));
}

std::optional<UnwrittenRead> ProductStates::unwrittenAt(unsigned row,
                                                        unsigned column) const {
  Row a = row < rows[0].size() ? rows[0][row] : Row(),
      b = column < rows[1].size() ? rows[1][column] : Row();
  std::optional<UnwrittenRead> read;
  if (auto found = unwrittenAccumulator.find({row, column});
      found != unwrittenAccumulator.end())
    read = found->second;
  else if (a.read && (!zeroDropsGarbage || !a.hasWritten || b.read))
    read = a.read;
  else if (b.read && (!zeroDropsGarbage || !b.hasWritten))
    read = b.read;
  if (read)
    read->isCopy = false;
  return read;
}

void ProductStates::applyTo(const Fragment &results) const {
  ArrayRef<std::optional<Ref>> refs = step.site.results;
  for (std::optional<Ref> ref : refs.take_front(isUnknown() ? refs.size() : 0))
    if (ref)
      step.warp.values.set(*ref, {std::nullopt, taint}, step.lanes);
  run.outcome.work += refs.size();
  if (!hasUnwritten())
    return;
  forEachElement(results, refs.size(), [&](const FragmentElement &element) {
    if (std::optional<UnwrittenRead> read =
            unwrittenAt(element.row, element.column);
        read && refs[element.registerIndex])
      step.warp.values.addUnwritten(*refs[element.registerIndex], element.lane,
                                    {bitsOf(element, results.type), *read});
  });
}
