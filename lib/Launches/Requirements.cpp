//===- Requirements.cpp - Whether a real launch meets its preconditions ---===//

#include "Launches/Requirements.h"
#include "Exec/Run.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

/// One cluster of a launch of which only the parameters are known.
class ParameterValues : public LaunchValues {
public:
  ParameterValues(Dim3 clusters, Dim3 index, ArrayRef<StringRef> parameters)
      : clusters(clusters), index(index), parameters(parameters) {}

  Scalar clusterIndex(unsigned dimension) override {
    return {index[dimension], kOfLaunch};
  }
  Scalar clusterCount(unsigned dimension) override {
    return {clusters[dimension], kOfLaunch};
  }
  Scalar load(uint64_t address, unsigned bytes, const Value *reader) override {
    if (!Marker::is(reader, Marker::Parameter))
      return {};
    auto [position, offset] = parameterAt(address);
    if (position >= parameters.size() ||
        offset + bytes > parameters[position].size())
      return {};
    uint64_t value = 0;
    std::memcpy(&value, parameters[position].data() + offset, bytes);
    return {value, kOfLaunch};
  }
  Scalar counterAt(uint64_t) override { return {}; }
  uint64_t addressOfVariable(StringRef) override {
    return kFirstBufferWindow << kWindowShift;
  }
  MapFacts mapAt(uint64_t) override { return {}; }
  Scalar cancelCluster(uint64_t) override { return {}; }

private:
  /// A value with a taint is computed again for each launch.
  static constexpr Taint kOfLaunch = 1;

  Dim3 clusters, index;
  ArrayRef<StringRef> parameters;
};

} // namespace

RequirementCheck::RequirementCheck(std::unique_ptr<KernelModel> kernel,
                                   Dim3 cluster)
    : model(std::move(kernel)), paths(*model), facts(*model, paths),
      layout(*model, {}), program(*model, paths, facts, {Depth::Requirements}),
      setup{*model, facts, layout, {{}, cluster}, std::nullopt} {}

const event::Require *
RequirementCheck::findBroken(Dim3 grid, Dim3 block,
                             ArrayRef<StringRef> parameters) {
  // A requirement in a long loop is checked for its first rounds.
  constexpr uint64_t kMostWork = 100'000;
  if (std::exchange(setup.shape.block, block) != block)
    files.emplace(setup, program);
  Dim3 clusters{};
  for (auto [count, blocks, size] : zip(clusters, grid, setup.shape.cluster))
    count = divideCeil(blocks, size);
  for (Dim3 index : cornersOf(clusters)) {
    ParameterValues values(clusters, index, parameters);
    Run run(*files, values, nullptr);
    runCluster(run, kMostWork);
    if (const Event *broken = run.outcome.failedRequirement)
      return broken->as<event::Require>();
  }
  return nullptr;
}

std::vector<KernelParameter> RequirementCheck::inputs() const {
  std::vector<KernelParameter> read;
  for (const Op &op : concat<const Op>(program.slots[Ref::OfWarp],
                                       program.slots[Ref::OfBlock]))
    if (op.code == Op::Read && Marker::is(op.source, Marker::Parameter))
      read.push_back(model->parameters[Marker::of(op.source)->detail]);
  return read;
}
