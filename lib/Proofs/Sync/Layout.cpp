//===- Layout.cpp - The places and names of the shared variables ----------===//

#include "Proofs/Sync/Layout.h"

#include "Report/Names.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

/// `tile` for the symbol of `k(float *)::tile`.
static std::string sourceNameOf(StringRef symbol) {
  std::string name = readableName(symbol.split('#').first);
  size_t scope = name.rfind("::");
  return "'" + name.substr(scope == std::string::npos ? 0 : scope + 2) + "'";
}

Layout::Layout(const KernelModel &model, const SyncProblem &problem)
    : buffers(problem.buffers) {
  // A matrix descriptor has room for no higher address.
  constexpr uint64_t kDescriptorReach = 1 << 18, kMostBytes = 1 << 20;
  SmallVector<unsigned> names;
  for (auto [name, meaning] : enumerate(model.meanings))
    if (meaning.kind == Meaning::SharedVariable)
      names.push_back(name);
  sort(names, [&](unsigned left, unsigned right) {
    const Meaning &one = model.meanings[left], &other = model.meanings[right];
    return std::pair(!one.detail, one.order) <
           std::pair(!other.detail, other.order);
  });

  uint64_t staticBytes = 0;
  for (unsigned name : names) {
    const Meaning &meaning = model.meanings[name];
    Variable variable{meaning.detail ? sourceNameOf(model.names[name])
                                     : "dynamic shared memory"};
    variable.isDynamic = !meaning.detail;
    variable.bytes = std::min(meaning.detail, kMostBytes);
    variable.start =
        alignTo(staticBytes, variable.isDynamic ? std::max(meaning.bytes, 16u)
                                                : meaning.bytes);
    if (variable.isDynamic) {
      variable.start = std::max<uint64_t>(variable.start,
                                          problem.staticSmemBytes.value_or(0));
      const ArchLimits *limits = problem.arch.limits();
      uint64_t most = limits ? limits->smemBytesPerBlock : kDescriptorReach;
      variable.bytes = std::min(
          kMostBytes, problem.dynamicSmemBytes.value_or(
                          most - std::min<uint64_t>(most, variable.start)));
    } else {
      staticBytes = variable.end();
    }
    variables.push_back(std::move(variable));
  }
  if (variables.empty())
    return;

  // If ptxas has left one out, or added one, each is taken to be well aligned.
  bool isExact = problem.staticSmemBytes &&
                 (*problem.staticSmemBytes == staticBytes ||
                  (*problem.staticSmemBytes > staticBytes &&
                   *problem.staticSmemBytes ==
                       alignTo(staticBytes,
                               1ULL << countr_zero(*problem.staticSmemBytes))));
  bool hasDescriptors = any_of(model.events, [](const Event &event) {
    return event.matrices.depthBytes;
  });
  uint64_t reach = hasDescriptors ? kDescriptorReach : 1 << kRankShift;
  uint64_t used = variables.back().end() +
                  kMaxSmemAlignment * (1 + (isExact ? 0 : variables.size()));
  uint64_t gap = alignDown((reach - std::min(reach, used)) / variables.size(),
                           kMaxSmemAlignment);
  uint64_t shift = kMaxSmemAlignment;
  for (auto [name, variable] : zip(names, variables)) {
    if (!isExact && !(variable.isDynamic && problem.staticSmemBytes))
      shift =
          alignTo(variable.start + shift, kMaxSmemAlignment) - variable.start;
    else
      shift = alignTo(shift, kMaxSmemAlignment);
    variable.start += shift;
    variable.packedStart = packedBytes + variable.start % 16;
    packedBytes = alignTo(variable.packedStart + variable.bytes, 16);
    starts[name] = variable.start;
    shift += gap;
  }
}

const Layout::Variable *Layout::variableNear(uint32_t address) const {
  if (variables.empty())
    return nullptr;
  auto after = partition_point(
      variables, [&](const Variable &next) { return next.start <= address; });
  if (after == variables.begin())
    return &*after;
  const Variable &before = *std::prev(after);
  return after != variables.end() && address >= before.end() &&
                 after->start - address < address - before.end()
             ? &*after
             : &before;
}

Layout::Named Layout::lookUp(uint32_t address) const {
  const Variable *variable = variableNear(address);
  if (!variable)
    return {"shared memory", address, 0};
  int64_t offset = int64_t(address) - variable->start;
  if (!variable->isDynamic)
    return {variable->name, offset, variable->bytes};
  // Buffers can share bytes.
  Named named{"", offset, 0};
  for (const SmemBuffer &buffer : buffers) {
    if (offset - buffer.offset >= buffer.size)
      continue;
    if (named.name.empty())
      named = {"'" + buffer.name + "'", int64_t(offset - buffer.offset),
               buffer.size};
    else
      named.name += " (shared with '" + buffer.name + "')";
  }
  if (named.name.empty())
    named.name = variable->name;
  return named;
}

std::string Layout::nameOfBytes(uint32_t address, uint64_t count) const {
  auto [name, offset, bytes] = lookUp(address);
  return count > 1 ? formatv("bytes {0} to {1} of {2}", offset,
                             offset + int64_t(count) - 1, name)
                         .str()
                   : formatv("byte {0} of {1}", offset, name).str();
}

std::string Layout::nameOfBarrier(uint32_t address) const {
  constexpr uint64_t kBytes = 8, kLargestArray = 1024;
  auto [name, offset, bytes] = lookUp(address);
  if (!bytes || bytes > kLargestArray || offset % kBytes)
    return formatv("the mbarrier at byte {0} of {1}", offset, name);
  return "mbarrier " + name +
         (bytes > kBytes ? "[" + itostr(offset / int64_t(kBytes)) + "]" : "");
}
