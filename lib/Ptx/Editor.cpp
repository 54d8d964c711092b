//===- Editor.cpp - Changing a PTX module and its text together -----------===//

#include "Ptx/Ptx.h"

#include "Report/Names.h"

using namespace kopt;
using namespace llvm;

void PtxModule::addBounds(const PtxFunction &kernel,
                          const LaunchBounds &bounds) {
  LaunchBounds &own = functions[&kernel - functions.data()].bounds;
  Edit &addition = edits[kernel.bodyOffset];
  addition.end = kernel.bodyOffset;
  if (bounds.block && !bounds.blockAssumed &&
      (!own.block || own.blockAssumed)) {
    // ptxas refuses both bounds together.
    if (own.block)
      edits[kernel.maxBlockBegin] = {kernel.maxBlockEnd, ""};
    own.block = bounds.block;
    own.blockAssumed = false;
    addition.text += " .reqntid " + joinNumbers(*bounds.block, ", ") + " ";
  }
  if (bounds.maxRegisters && !own.maxRegisters) {
    own.maxRegisters = bounds.maxRegisters;
    addition.text += " .maxnreg " + utostr(*bounds.maxRegisters) + " ";
  }
  if (bounds.minBlocks && !own.minBlocks) {
    own.minBlocks = bounds.minBlocks;
    addition.text += " .minnctapersm " + utostr(*bounds.minBlocks) + " ";
  }
}

void PtxModule::removeRegisterBound(const PtxFunction &kernel) {
  LaunchBounds &own = functions[&kernel - functions.data()].bounds;
  std::string &added = edits[kernel.bodyOffset].text;
  auto [before, after] =
      StringRef(added).split(" .maxnreg " + utostr(*own.maxRegisters) + " ");
  added = (before + after).str();
  own.maxRegisters.reset();
}

void PtxModule::setRegisterChange(const PtxInstruction &setmaxnreg,
                                  RegisterChange change) {
  assert(setmaxnreg.asRegisterChange() && "only a count can be replaced");
  auto &own = const_cast<PtxInstruction &>(setmaxnreg);
  own.modifiers = {nameOf(change.direction), "sync", "aligned", "u32"};
  own.operands.front().value = change.count;
  edits[own.begin] = {own.end, own.opcode() + " " + utostr(change.count)};
}

std::string PtxModule::text() const {
  std::string result;
  size_t copied = 0;
  for (const auto &[begin, edit] : edits) {
    assert(copied <= begin && "edits must not overlap");
    result.append(source, copied, begin - copied).append(edit.text);
    result.append(StringRef(source).slice(begin, edit.end).count('\n'), '\n');
    copied = edit.end;
  }
  result.append(source, copied);
  for (char &c : result)
    c = isASCII(c) ? c : '?';
  // With -lineinfo, ptxas 13.0 overruns its heap on a last line that has no
  // newline.
  if (!StringRef(result).ends_with("\n"))
    result += '\n';
  return result;
}
