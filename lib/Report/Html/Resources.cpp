//===- Resources.cpp - Drawing a kernel's memory and registers ------------===//

#include "Hardware/TensorMemory.h"
#include "Report/Html/Sections.h"

using namespace kopt;
using namespace kopt::html;
using namespace llvm;

/// Hues that differ by the golden angle keep neighbouring colours distinct.
static std::string colorOf(size_t index) {
  return formatv("hsl({0} 65% 76%)", (210 + index * 137) % 360);
}

/// The gaps between buffers, each as an offset and a size.
static std::vector<std::pair<uint64_t, uint64_t>>
paddingOf(std::vector<SmemBuffer> buffers) {
  sort(buffers,
       [](auto &left, auto &right) { return left.offset < right.offset; });
  std::vector<std::pair<uint64_t, uint64_t>> gaps;
  uint64_t end = 0;
  for (const SmemBuffer &buffer : buffers) {
    if (buffer.offset > end)
      gaps.emplace_back(end, buffer.offset - end);
    end = std::max(end, buffer.offset + buffer.size);
  }
  return gaps;
}

namespace {
struct MemoryMap {
  StringRef title, unit;
  std::vector<SmemBuffer> buffers;
  uint64_t total, limit;
};
} // namespace

static MemoryMap mapOfSharedMemory(const KernelReport &kernel) {
  std::optional<Arch> arch = Arch::parse(kernel.arch);
  return {"Shared memory", "bytes", *kernel.smem,
          kernel.dynamicSmemBytes.value_or(0),
          arch && arch->limits() ? arch->limits()->smemBytesPerBlock -
                                       kernel.staticSmemBytes.value_or(0)
                                 : 0};
}

/// For PTX input only the number of columns is known, so they are drawn as one
/// buffer.
static MemoryMap mapOfTensorMemory(const KernelReport &kernel) {
  SmemBuffer all{"allocated",     0, *kernel.tmemColumns, kLeastTmemAllocation,
                 kernel.location, {}};
  return {"Tensor memory", "columns", kernel.tmem.value_or(std::vector{all}),
          *kernel.tmemColumns, kTmemColumns};
}

/// Offsets run to the right and program order runs down.
static void writeMemoryMap(const MemoryMap &map, raw_ostream &os) {
  const auto &[title, unit, buffers, total, limit] = map;
  uint64_t padding = 0;
  // Small buffers would be too narrow to see if the scale included the limit.
  bool showsLimit = total * 2 > limit || limit == kTmemColumns;
  uint64_t width = showsLimit ? std::max(total, limit) : total;
  unsigned steps = 1;
  for (const SmemBuffer &buffer : buffers)
    steps = std::max(steps, buffer.lifetime ? (*buffer.lifetime)[1] : 0);

  os << "<h3>" << title
     << " <small>by offset (across) and lifetime "
        "(down)</small></h3><div class='map'>";
  for (auto [offset, size] : paddingOf(buffers)) {
    os << formatv("<div class='padding' style='left:{0};width:{1}' title='{2} "
                  "{3} of padding'></div>",
                  percent(offset, width), percent(size, width), size, unit);
    padding += size;
  }
  for (auto [index, buffer] : enumerate(buffers)) {
    auto [first, end] = buffer.lifetime.value_or(std::array{0u, steps});
    os << formatv(
        "<div class='box' "
        "style='left:{0};width:{1};top:{2};height:{3};background:{4}' "
        "title=\"{5}: {6} {8} at {7}\">{5}</div>\n",
        percent(buffer.offset, width), percent(buffer.size, width),
        percent(first, steps), percent(end - first, steps), colorOf(index),
        escaped(buffer.name), buffer.size, buffer.offset, unit);
  }
  if (showsLimit)
    os << "<div class='limit' style='width:" << percent(limit, width)
       << "'></div>";
  os << formatv("</div><div class='axis'><span>0</span><span>{0:N} {4} used, "
                "{1:N} of them padding; "
                "the limit is {2:N}</span><span>{3:N}</span></div>\n",
                total, padding, limit, width, unit);

  os << "<p><table><tr><th>buffer<th>offset<th>" << unit
     << "<th>alignment<th>source\n";
  for (auto [index, buffer] : enumerate(buffers))
    os << formatv(
        "<tr><td><span class='swatch' style='background:{0}'></span>{1}"
        "<td>{2:N}<td>{3:N}<td>{4}<td><small>{5}</small>\n",
        colorOf(index), escaped(buffer.name), buffer.offset, buffer.size,
        buffer.alignment, escaped(buffer.location.str()));
  os << "</table>\n";
}

static void writeRegisterPool(ArrayRef<std::vector<unsigned>> warpgroups,
                              raw_ostream &os) {
  unsigned entry = warpgroups.front().front();
  os << formatv("<h3>Register pool <small>{0} x {1} = {2}; the dashed line is "
                "the register count at entry"
                "</small></h3><table>\n",
                warpgroups.size(), entry, warpgroups.size() * entry);
  for (auto [index, counts] : enumerate(warpgroups)) {
    unsigned held =
        counts.size() > 1 ? *max_element(drop_begin(counts)) : entry;
    os << formatv("<tr><th>warpgroup {0}<td><div class='pool'><div class='box' "
                  "style='width:{1};background:{2}'></div><div class='limit' "
                  "style='width:{3}'>"
                  "</div></div><td>{4}\n",
                  index, percent(held, kMaxRegisterCount),
                  colorOf(held > entry), percent(entry, kMaxRegisterCount),
                  joinNumbers(counts, " &rarr; "));
  }
  os << "</table>\n";
}

void html::writeResources(const KernelReport &kernel, raw_ostream &os) {
  if (kernel.smem && !kernel.smem->empty())
    writeMemoryMap(mapOfSharedMemory(kernel), os);
  if (kernel.tmemColumns.value_or(0))
    writeMemoryMap(mapOfTensorMemory(kernel), os);
  const auto &warpgroups = kernel.setmaxnreg.warpgroups;
  if (!warpgroups.empty() && !warpgroups.front().empty())
    writeRegisterPool(warpgroups, os);
}
