//===- ExecutePrints.cpp - printf, assert and kopt.print ------------------===//

#include "Exec/GlobalBytes.h"
#include "Exec/Printf.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// Reads a string up to a NUL or a bad address.
static std::string stringAt(Run &run, const Step &step, uint64_t address) {
  constexpr size_t kMostBytes = 1 << 16;
  if (!address)
    return "(null)";
  std::string text;
  while (text.size() < kMostBytes) {
    uint8_t byte = 0;
    if (!readBytes(run, step, address++, {1}, {&byte}) || !byte)
      break;
    text += char(byte);
  }
  return text;
}

/// Runs one lane's printf. Returns how many arguments it consumed.
static unsigned printFor(Run &run, const Step &step, uint64_t format,
                         uint64_t arguments) {
  unsigned count = 0;
  auto next = [&](unsigned bytes) {
    uint64_t word = 0;
    arguments = alignTo(arguments, bytes) + bytes;
    readBytes(run, step, arguments - bytes, {bytes},
              {reinterpret_cast<uint8_t *>(&word)});
    ++count;
    return word;
  };
  run.real->print(
      formatAsPrintf(stringAt(run, step, format), next, [&](uint64_t address) {
        return stringAt(run, step, address);
      }));
  return count;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::SystemCall &event) {
  if (!run.real || event.arguments.size() < (event.isAssert ? 3 : 2))
    return StepResult::Done;
  // Only `kopt run` shows the output; a check with unknown values does not.
  if (!step.isCertain() ||
      (!event.isAssert && run.program.purpose.hasUnknownValues)) {
    step.setResult({});
    return StepResult::Done;
  }
  auto argument = [&](size_t index, unsigned lane) {
    return step[event.arguments[index]][lane];
  };
  if (unsigned lane = step.firstLane(); event.isAssert) {
    run.trap(step, formatv("the assertion '{0}' at {1}:{2} fails",
                           stringAt(run, step, argument(0, lane)),
                           stringAt(run, step, argument(1, lane)),
                           uint32_t(argument(2, lane))));
    return StepResult::Done;
  }
  LaneValues counts = {};
  for (unsigned lane : BitsOf{step.lanes})
    counts[lane] = printFor(run, step.only(1u << lane), argument(0, lane),
                            argument(1, lane));
  step.setEachLane(0, [&](unsigned lane) { return counts[lane]; });
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::Print &event) {
  std::vector<std::string> &lines = step.warp.openLines;
  lines.resize(kWarpSize);
  for (unsigned lane : BitsOf{step.lanes}) {
    std::string &line = lines[lane];
    line += event.text;
    if (event.value)
      line += formatNumber(event.type, step[event.value][lane]);
    if (StringRef(line).ends_with("\n"))
      run.real->print(run.nameOfThread(step.warp.index, lane) + ": " +
                      std::exchange(line, ""));
  }
  return StepResult::Done;
}
