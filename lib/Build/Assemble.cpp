//===- Assemble.cpp - From PTX to a cubin that keeps its setmaxnreg -------===//

#include "Build/Assemble.h"

#include "Ptx/PtxasOptions.h"
#include "Report/Names.h"

using namespace kopt;
using namespace llvm;

std::string kopt::pinPtx(const Evidence &evidence,
                         std::vector<Finding> &findings) {
  const PtxModule &ptx = *evidence.ptx;
  std::string pinned;
  size_t copied = 0;
  for (const PtxFunction &kernel : ptx.functions) {
    std::vector<const PtxInstruction *> changes =
        kernel.isKernel ? ptx.registerChangesOf(kernel) : decltype(changes)();
    if (changes.empty())
      continue;
    LaunchBounds bounds = boundsOf(kernel, evidence);
    if (!bounds.block && !bounds.maxRegisters) {
      findings.push_back(makeFinding(
          Rule::BlockSizeUnknown, ptx.locationOf(*changes.front()),
          "'" + readableName(kernel.name) +
              "' changes its registers, so its block size must be known",
          "pass --block, or give the kernel its block size"));
      findings.back().kernel = kernel.name.str();
    }
    std::string head = ptx.text.substr(copied, kernel.bodyOffset - copied);
    copied = kernel.bodyOffset;
    if (evidence.block && kernel.bounds.blockAssumed) {
      // ptxas refuses both bounds together, so the exact one takes the place.
      size_t begin = head.rfind(".maxntid"),
             end = head.find_first_not_of("0123456789, \t",
                                          begin + strlen(".maxntid"));
      head.erase(begin, end - begin);
    }
    pinned += head;
    if (evidence.block && (!kernel.bounds.block || kernel.bounds.blockAssumed))
      pinned += " .reqntid " + joinNumbers(*evidence.block, ", ") + " ";
    if (bounds.maxRegisters && !kernel.bounds.maxRegisters)
      pinned += " .maxnreg " + utostr(*bounds.maxRegisters) + " ";
    else if (bounds.block && !bounds.maxRegisters && !kernel.bounds.minBlocks)
      pinned += " .minnctapersm " + utostr(bounds.minBlocks.value_or(1)) + " ";
  }
  return pinned + ptx.text.substr(copied);
}

std::vector<std::string>
kopt::ptxasArgumentsFor(const PtxModule &ptx, const Ptxas &ptxas,
                        std::vector<std::string> arguments, bool lineInfo) {
  if (lineInfo && !ptx.isDebug &&
      !findPtxasOption(arguments,
                       {"g", "device-debug", "lineinfo", "generate-line-info"}))
    arguments.emplace_back("-lineinfo");
  // The count is written into the cubin, so it must not follow the machine.
  constexpr unsigned kFirstReleaseThatSplits = 1208, kFewestKernelsToSplit = 4;
  if (ptxas.release >= kFirstReleaseThatSplits &&
      !findPtxasOption(arguments, {"split-compile"}) &&
      count_if(ptx.functions, [](const PtxFunction &function) {
        return function.isKernel;
      }) >= kFewestKernelsToSplit)
    arguments.emplace_back("--split-compile=4");
  return arguments;
}
