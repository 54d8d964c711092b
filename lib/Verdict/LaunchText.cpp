//===- LaunchText.cpp - A launch in words, and as a command ---------------===//

#include "Verdict/LaunchText.h"
#include "Report/Names.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

int64_t exec::shownValueOf(const LaunchInputs &inputs, unsigned index,
                           const Launch &launch) {
  const LaunchInput &input = inputs[index];
  uint64_t value = inputs.valueOf(index, launch);
  if (input.kind == LaunchInput::Grid ||
      input.kind == LaunchInput::ClusterIndex)
    return int64_t(value * launch.shape.cluster[input.offset]);
  return input.bytes < 4 || input.kind == LaunchInput::Float
             ? int64_t(value)
             : SignExtend64(value, 8 * input.bytes);
}

std::string exec::nameOfInput(const LaunchInputs &inputs, unsigned index) {
  const LaunchInput &input = inputs[index];
  if (input.kind != LaunchInput::Grid &&
      input.kind != LaunchInput::ClusterIndex)
    return input.name;
  std::string name =
      input.kind == LaunchInput::Grid ? "the grid" : "the block index";
  return input.offset ? name + " along " + "xyz"[input.offset] : name;
}

std::string exec::formatInputValue(const LaunchInput &input, int64_t value) {
  if (input.kind == LaunchInput::Float)
    return formatv("{0}", format("%g", bit_cast<float>(uint32_t(value))));
  return itostr(value);
}

static std::string formatDimensions(ArrayRef<unsigned> extent, unsigned usual,
                                    StringRef separator) {
  while (extent.size() > 1 && extent.back() == usual)
    extent = extent.drop_back();
  return joinNumbers(extent, separator);
}

std::string exec::formatExtent(Dim3 extent, StringRef separator) {
  return formatDimensions(extent, 1, separator);
}

static Dim3 extentOf(const LaunchInputs &inputs, const Launch &launch,
                     unsigned first) {
  Dim3 extent{};
  for (auto [dimension, size] : enumerate(extent))
    size = shownValueOf(inputs, first + dimension, launch);
  return extent;
}

/// The inputs that the run depends on, other than the grid's, in source order.
static SmallVector<unsigned> inputsToShow(const LaunchInputs &inputs,
                                          const Trial &trial) {
  SmallVector<unsigned> shown;
  for (unsigned index = LaunchInputs::kCancelsInput; index < inputs.size();
       ++index) {
    const LaunchInput &input = inputs[index];
    uint64_t value = inputs.valueOf(index, trial.launch);
    bool isUsual = input.kind == LaunchInput::Pointer
                       ? value == 1
                       : input.kind == LaunchInput::Step && !value;
    if (!isUsual && input.taint & (input.given ? trial.outcome.used |
                                                     trial.seen.wantedInputs
                                               : trial.decidingInputs()))
      shown.push_back(index);
  }
  stable_sort(shown, [&](unsigned a, unsigned b) {
    return std::pair(inputs[a].position, inputs[a].offset) <
           std::pair(inputs[b].position, inputs[b].offset);
  });
  return shown;
}

std::string exec::describeLaunch(const LaunchInputs &inputs,
                                 const Trial &trial) {
  constexpr size_t kMostOnes = 4;
  const Launch &launch = trial.launch;
  SmallVector<std::string> parts{
      "grid " +
      formatExtent(extentOf(inputs, launch, LaunchInputs::gridInput(0)))},
      ones;
  if (!inputs.problem.isBlockStated())
    parts.push_back("block " + formatExtent(launch.shape.block));
  if (!inputs.problem.cluster && launch.shape.blocks() > 1)
    parts.push_back("cluster " + formatExtent(launch.shape.cluster));
  if (Dim3 first = extentOf(inputs, launch, LaunchInputs::indexInput(0));
      first != Dim3{})
    parts.push_back("block index (" + formatDimensions(first, 0, ", ") + ")");
  for (unsigned input : inputsToShow(inputs, trial)) {
    std::string value =
        formatInputValue(inputs[input], shownValueOf(inputs, input, launch));
    bool isPhrase = StringRef(inputs[input].name).starts_with("the ");
    (value == "1" && !inputs[input].given ? ones : parts)
        .push_back(inputs[input].name + (isPhrase ? " at " : "=") + value);
  }
  if (ones.size() > kMostOnes)
    ones = {utostr(ones.size()) + " other values at 1"};
  parts.append(ones);
  return join(parts, ", ");
}

static std::string quotedForShell(StringRef word) {
  if (!word.empty() && all_of(word, [](char c) {
        return isAlnum(c) || StringRef("+,-./:=@_").contains(c);
      }))
    return word.str();
  return "'" + join(split(word, '\''), R"('\'')") + "'";
}

std::string exec::commandFor(const LaunchInputs &inputs, const Trial &trial) {
  const SyncProblem &problem = inputs.problem;
  const Launch &launch = trial.launch;
  SmallVector<std::string> words(problem.command.begin(),
                                 problem.command.end());
  Dim3 grid = extentOf(inputs, launch, LaunchInputs::gridInput(0));
  for (auto [size, cluster] : zip(grid, launch.shape.cluster))
    size /= problem.gridCountsClusters ? cluster : 1;
  words.append({"--grid", formatExtent(grid, ",")});
  if (!problem.isBlockStated())
    words.append({"--block", formatExtent(launch.shape.block, ",")});
  if (!problem.cluster && launch.shape.blocks() > 1)
    words.append({"--cluster", formatExtent(launch.shape.cluster, ",")});
  for (unsigned index : inputsToShow(inputs, trial)) {
    const LaunchInput &input = inputs[index];
    if (input.position >= problem.parameters.size())
      continue;
    StringRef which = input.name;
    which.consume_front("arg ");
    // Without `+0`, a struct would take the number as all of its bytes.
    bool isFirstField =
        !input.offset && problem.parameters[input.position].bytes > input.bytes;
    std::string value =
        formatInputValue(input, shownValueOf(inputs, index, launch));
    if (input.kind == LaunchInput::Float &&
        StringRef(value).find_first_of(".en") == StringRef::npos)
      value += ".0";
    words.append({"--arg", which.str() + (isFirstField ? "+0=" : "=") + value});
  }
  return join(map_range(words, quotedForShell), " ");
}
