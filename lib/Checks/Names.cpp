//===- Names.cpp - What messages call warps, bytes and barriers -----------===//

#include "Checks/Names.h"
#include "Report/Names.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

std::vector<SourceLocation>
SourceNames::framesOf(const Event &event, const KernelModel &model) const {
  if (!event.origin || !framesAt)
    return {event.location.file.empty() ? kernel : event.location};
  std::vector<SourceLocation> frames = framesAt(event.origin);
  for (std::optional<unsigned> call = event.call; call;
       call = model.calls[*call].caller)
    append_range(frames, framesAt(model.calls[*call].origin));
  std::reverse(frames.begin(), frames.end());
  return frames;
}

/// For example `0, 4-7`.
static std::string formatRanges(ArrayRef<unsigned> numbers) {
  SmallVector<std::string> runs;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1)
      ++last;
    runs.push_back(utostr(numbers[first]) +
                   (last > first ? "-" + utostr(numbers[last]) : ""));
  }
  return join(runs, ", ");
}

std::string Names::ofWarps(ArrayRef<unsigned> warps) const {
  std::map<unsigned, std::set<unsigned>> byBlock;
  for (unsigned warp : warps)
    byBlock[warp / shape.warpsPerBlock()].insert(warp % shape.warpsPerBlock());
  std::map<std::set<unsigned>, SmallVector<unsigned>> blocksWith;
  for (const auto &[block, members] : byBlock)
    blocksWith[members].push_back(block);
  SmallVector<std::string> parts;
  for (const auto &[members, blocks] : blocksWith) {
    std::string part = (members.size() > 1 ? "warps " : "warp ") +
                       formatRanges(to_vector(members));
    for (const Role &role : source.roles)
      if (!role.name.empty() && *members.begin() >= role.firstWarp &&
          *members.rbegin() < role.firstWarp + role.warps)
        part += " ('" + role.name + "')";
    if (shape.blocks() > 1)
      part += (blocks.size() > 1 ? " of blocks " : " of block ") +
              formatRanges(blocks);
    parts.push_back(part);
  }
  return join(parts, " and ");
}

std::string Names::ofLanes(Lanes lanes) {
  SmallVector<unsigned, kWarpSize> numbers;
  for (unsigned lane : BitsOf{lanes})
    numbers.push_back(lane);
  return (numbers.size() == 1 ? "lane " : "lanes ") + formatRanges(numbers);
}

std::string Names::inBlock(unsigned block) const {
  return shape.blocks() > 1 ? " in block " + utostr(block) : "";
}

/// `'tile'` for the symbol of `k(float *)::tile`.
std::string Names::ofVariable(const Layout::Variable &variable) {
  if (variable.isDynamic)
    return "dynamic shared memory";
  std::string name = readableName(variable.symbol.split('#').first);
  size_t scope = name.rfind("::");
  return "'" + name.substr(scope == std::string::npos ? 0 : scope + 2) + "'";
}

Names::Array Names::arrayAt(uint32_t address) const {
  const Layout::Variable *variable = layout.variableNear(address);
  if (!variable)
    return {"shared memory", address, 0};
  int64_t offset = int64_t(address) - variable->start;
  if (!variable->isDynamic)
    return {ofVariable(*variable), offset, variable->bytes};
  // Buffers can share bytes.
  Array named{"", offset, 0};
  for (const SmemBuffer &buffer : source.buffers) {
    if (offset - buffer.offset >= buffer.size)
      continue;
    if (named.name.empty())
      named = {"'" + buffer.name + "'", int64_t(offset - buffer.offset),
               buffer.size};
    else
      named.name += " (shared with '" + buffer.name + "')";
  }
  if (named.name.empty())
    named.name = ofVariable(*variable);
  return named;
}

std::string Names::ofRange(StringRef unit, int64_t first, int64_t last) {
  return first >= last ? formatv("{0} {1}", unit, first).str()
                       : formatv("{0}s {1} to {2}", unit, first, last).str();
}

std::string Names::ofBytes(Place place, uint64_t count) const {
  auto [name, offset, bytes] = arrayAt(place.address);
  return ofRange("byte", offset, offset + int64_t(count) - 1) + " of " + name +
         inBlock(place.block);
}

std::string Names::ofElements(const GlobalArray &array, uint64_t address,
                              uint64_t bytes) {
  auto offset = int64_t(address - array.address);
  int64_t size = formatOf(array.type).bytes();
  return ofRange(size > 1 ? "element" : "byte", divideFloorSigned(offset, size),
                 divideFloorSigned(offset + int64_t(bytes) - 1, size)) +
         " of " + array.name;
}

std::string Names::ofMBarrier(uint32_t address) const {
  constexpr uint64_t kBytes = 8, kLargestArray = 1024;
  auto [name, offset, bytes] = arrayAt(address);
  if (!bytes || bytes > kLargestArray || offset % kBytes)
    return formatv("the mbarrier at byte {0} of {1}", offset, name);
  return "mbarrier " + name +
         (bytes > kBytes ? "[" + itostr(offset / int64_t(kBytes)) + "]" : "");
}

std::string Names::ofNamedBarrier(unsigned block, unsigned id) const {
  return "barrier " + utostr(id) + inBlock(block);
}

std::string Names::ofCells(const TmemCells &cells) const {
  std::string name = "tensor memory";
  unsigned start = 0;
  for (const SmemBuffer &buffer : source.tmemBuffers)
    if (cells.first >= buffer.offset &&
        cells.end <= buffer.offset + buffer.size)
      std::tie(name, start) = std::pair("'" + buffer.name + "'", buffer.offset);
  return ofRange("column", cells.first - start,
                 int64_t(cells.end) - 1 - start) +
         " of " + name + inBlock(cells.block);
}
