//===- Printer.cpp - The kernel model as text -----------------------------===//

#include "Model/Arithmetic.h"
#include "Model/EventText.h"
#include "Model/ThreadFlow.h"
#include "Report/Names.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/CFG.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

static constexpr StringLiteral kScopeNames[] = {"block", "warpgroup", "warp",
                                                "thread"};
static constexpr StringLiteral kReductionNames[] = {
    "add", "and", "or", "xor", "umin", "umax", "smin", "smax", "first"};

/// For example `0-31, 64`.
static std::string describe(const ThreadSet &threads) {
  SmallVector<std::string> runs;
  for (unsigned thread = 0; thread < threads.size(); ++thread) {
    if (!threads[thread])
      continue;
    unsigned first = thread;
    while (thread + 1 < threads.size() && threads[thread + 1])
      ++thread;
    runs.push_back(utostr(first) +
                   (thread > first ? "-" + utostr(thread) : ""));
  }
  return join(runs, ", ");
}

/// One number if all are equal, and otherwise for example `[0 x 128, 1, 2]`.
static std::string describe(ArrayRef<uint64_t> values) {
  if (all_equal(values))
    return utostr(values.front());
  SmallVector<std::string> runs;
  while (!values.empty() && runs.size() < kWarpSize) {
    size_t count =
        values.take_while([&](uint64_t next) { return next == values.front(); })
            .size();
    runs.push_back(utostr(values.front()) +
                   (count > 1 ? " x " + utostr(count) : ""));
    values = values.drop_front(count);
  }
  return "[" + join(runs, ", ") + (values.empty() ? "]" : ", ...]");
}

namespace {

class Printer {
public:
  Printer(const KernelModel &model, std::optional<Dim3> block)
      : model(model), flow(model, block, /*evaluatesAllEvents=*/true) {}

  /// The first pass finds the values that have to be named.
  void print(raw_ostream &os) {
    for (unsigned block = 0; block < flow.blocks().size(); ++block)
      if (startsParagraph(block))
        labels.try_emplace(block, labels.size());
    printParagraphs(nulls());
    for (size_t i = 0; i < named.size(); ++i)
      definitionOf(*named[i]);
    for (unsigned block = 0; block < flow.blocks().size(); ++block)
      for (const Instruction *instruction : flow.sliceOf(block))
        if (named.contains(instruction))
          numbers.try_emplace(instruction, numbers.size());
    printParagraphs(os);
  }

private:
  SmallVector<unsigned, 2> successorsOf(unsigned block) const {
    SmallVector<unsigned, 2> next;
    for (const BasicBlock *to : successors(flow.blocks()[block]))
      if (flow.taking(flow.blocks()[block], to).any())
        next.push_back(flow.indexOf(to));
    return next;
  }

  /// Blocks that only follow one another are printed as one.
  bool startsParagraph(unsigned block) const {
    const BasicBlock *own = flow.blocks()[block];
    auto from =
        filter_to_vector(predecessors(own), [&](const BasicBlock *other) {
          return flow.taking(other, own).any();
        });
    return flow.reaching(block).any() &&
           (from.size() != 1 || successorsOf(flow.indexOf(from[0])).size() > 1);
  }

  std::string labelOf(unsigned block) const {
    while (!labels.contains(block))
      block = flow.indexOf(*find_if(
          predecessors(flow.blocks()[block]), [&](const BasicBlock *from) {
            return flow.taking(from, flow.blocks()[block]).any();
          }));
    return "^" + utostr(labels.lookup(block));
  }

  /// The value's constants for `threads` if it has them, and otherwise its
  /// name.
  std::string formatValue(const Value *value, const ThreadSet &threads) {
    SmallVector<uint64_t> constants, offsets;
    std::optional<unsigned> variable;
    for (unsigned thread = 0; thread < flow.threadCount; ++thread) {
      if (!threads[thread])
        continue;
      if (std::optional<uint64_t> constant = flow.valueFor(value, thread)) {
        constants.push_back(*constant);
        continue;
      }
      SharedAddress address = flow.addressFor(value, thread);
      if (!address.offset)
        break;
      variable = address.variable;
      offsets.push_back(*address.offset);
    }
    if (constants.size() == threads.count())
      return describe(constants);
    if (offsets.size() == threads.count())
      return "@" + model.names[*variable] + "+" + describe(offsets);
    if (!isa<Instruction>(value))
      return "undefined";
    named.insert(cast<Instruction>(value));
    return "%" + utostr(numbers.lookup(value));
  }

  std::string nameOfMarker(Marker marker) const {
    constexpr StringLiteral kRegisters[] = {"tid", "ntid", "ctaid", "nctaid"};
    switch (marker.kind) {
    case Marker::ThreadId:
    case Marker::BlockSize:
    case Marker::BlockId:
    case Marker::GridSize:
      return formatv("{0}.{1}", kRegisters[marker.kind], "xyz"[marker.detail]);
    case Marker::LinearThreadId:
      return "linear_tid";
    case Marker::Parameter:
      return "parameter " + model.parameters[marker.detail].str();
    case Marker::SharedVariable:
      return "@" + model.names[marker.detail];
    case Marker::Pure:
      return "pure " + model.names[marker.detail];
    case Marker::Load:
      return "load";
    case Marker::StableLoad:
      return "stable_load";
    case Marker::Varying:
      return "varying";
    case Marker::Shuffle:
      return "shuffle";
    case Marker::Reduce:
      return ("reduce " + kReductionNames[marker.detail]).str();
    case Marker::Event:
    case Marker::Result:
      break;
    }
    return "result " + utostr(marker.detail) + " of";
  }

  std::string definitionOf(const Instruction &instruction) {
    const BasicBlock *block = instruction.getParent();
    const ThreadSet &threads = flow.reaching(flow.indexOf(block));
    SmallVector<std::string> inputs;
    if (const auto *phi = dyn_cast<PHINode>(&instruction)) {
      for (auto [value, from] : zip(phi->incoming_values(), phi->blocks()))
        if (ThreadSet coming = flow.taking(from, block); coming.any())
          inputs.push_back(formatValue(value, coming) + " from " +
                           labelOf(flow.indexOf(from)));
      return "phi " + join(inputs, ", ");
    }
    if (EventSite site = model.siteOf(&instruction))
      return formatEvent(*site.event, [&](Input input) {
        return formatValue(site[input], threads);
      });
    for (const Value *input : inputsOf(instruction))
      inputs.push_back(formatValue(input, threads));
    std::optional<Marker> marker = Marker::of(&instruction);
    return (marker ? nameOfMarker(*marker)
                   : Arithmetic::of(instruction)->name()) +
           (inputs.empty() ? "" : " ") + join(inputs, ", ");
  }

  void printBlock(unsigned block, raw_ostream &os) {
    for (const Instruction &instruction : *flow.blocks()[block]) {
      EventSite site = model.siteOf(&instruction);
      bool isNamed = numbers.contains(&instruction);
      if (!site && !isNamed)
        continue;
      os << "  ";
      if (isNamed)
        os << "%" << numbers[&instruction] << " = ";
      os << definitionOf(instruction);
      if (isNamed)
        os << formatv(" : i{0} per {1}",
                      instruction.getType()->getIntegerBitWidth(),
                      kScopeNames[size_t(flow.scopeOf(&instruction))]);
      os << (site ? "  // " + site->location.str() : "") << "\n";
    }
  }

  void printParagraphs(raw_ostream &os) {
    for (unsigned block : make_first_range(labels)) {
      os << labelOf(block) << ":";
      if (flow.knowsThreads())
        os << " threads " << describe(flow.reaching(block));
      os << "\n";
      printBlock(block, os);
      SmallVector<unsigned, 2> next = successorsOf(block);
      for (; next.size() == 1 && !labels.contains(next[0]);
           next = successorsOf(block))
        printBlock(block = next[0], os);
      const BasicBlock *last = flow.blocks()[block];
      if (next.size() == 2)
        os << formatv("  branch {0}, {1}, {2}  // {3}\n",
                      formatValue(conditionOf(last), flow.reaching(block)),
                      labelOf(next[0]), labelOf(next[1]),
                      model.locationOf(last->getTerminator()).str());
      else
        os << (next.empty() ? "  exit" : "  jump " + labelOf(next[0])) << "\n";
    }
  }

  const KernelModel &model;
  ThreadFlow flow;
  MapVector<unsigned, unsigned> labels;
  SetVector<const Instruction *> named;
  DenseMap<const Value *, unsigned> numbers;
};

} // namespace

void kopt::printModel(const KernelModel &model, StringRef name,
                      std::optional<Dim3> block, raw_ostream &os) {
  os << "kernel " << name << ", block "
     << (block ? joinNumbers(*block, " x ") : "unknown") << "\n";
  Printer(model, block).print(os);
}
