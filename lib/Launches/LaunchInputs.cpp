//===- LaunchInputs.cpp - The values of a launch that a kernel reads ------===//

#include "Launches/LaunchInputs.h"
#include "Report/Names.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static LaunchInput::Kind kindOf(Facts uses, unsigned bytes) {
  if (uses.asFloat && bytes == 4)
    return LaunchInput::Float;
  return uses.asPointer && !uses.asNumber && bytes == 8 ? LaunchInput::Pointer
                                                        : LaunchInput::Integer;
}

/// Whether the parameter is two 32-bit numbers, which the kernel only ever uses
/// separately.
static bool isPair(const Instruction &parameter) {
  using namespace PatternMatch;
  auto isHigh = [](const User *user) {
    return match(user, m_LShr(m_Value(), m_SpecificInt(32)));
  };
  return any_of(parameter.users(), isHigh) &&
         all_of(parameter.users(), [&](const User *user) {
           return isa<TruncInst>(user) || isHigh(user) ||
                  match(user, m_LShr(m_Value(), m_Zero()));
         });
}

LaunchInputs::LaunchInputs(const KernelModel &model, const ValueFacts &facts,
                           const SyncProblem &problem)
    : problem(problem), facts(facts) {
  for (LaunchInput::Kind kind : {LaunchInput::Grid, LaunchInput::ClusterIndex})
    for (unsigned dimension = 0; dimension < 3; ++dimension)
      all.push_back({kind, "", 4, dimension});
  all.push_back({LaunchInput::Cancels, "the number of cancelled clusters"});

  // A wide read is put together from the narrow ones that it covers.
  std::map<std::tuple<unsigned, unsigned, uint64_t>, Facts> reads;
  for (const Instruction &instruction : instructions(model.function())) {
    if (Marker::is(&instruction, Marker::BlockId))
      all[indexInput(Marker::of(&instruction)->detail)].readers.push_back(
          &instruction);
    if (!Marker::is(&instruction, Marker::Parameter))
      continue;
    auto [name, position, offset, bits] =
        model.parameters[Marker::of(&instruction)->detail];
    Facts own = facts.of(&instruction);
    Facts &uses = reads[{bits == 64 && isPair(instruction) ? 4 : bits / 8,
                         position, offset}];
    uses.asFloat |= own.asFloat;
    uses.asPointer |= own.asPointer;
    uses.asNumber |= own.asNumber;
  }
  for (auto [read, uses] : reads)
    inputAt(std::get<1>(read), std::get<2>(read), std::get<0>(read), uses);
}

/// The input's part of a number that starts `skipped` bytes before it.
static uint64_t bitsOf(const SyncParameter::Number &number,
                       const LaunchInput &input, uint64_t skipped,
                       uint64_t wholeBytes) {
  const auto *integer = std::get_if<APInt>(&number);
  APInt bits;
  if (!integer)
    bits = wholeBytes == 8
               ? APInt::doubleToBits(std::get<double>(number))
               : APInt::floatToBits(float(std::get<double>(number)));
  else if (input.kind == LaunchInput::Float && wholeBytes == input.bytes)
    bits = APInt::floatToBits(float(integer->signedRoundToDouble()));
  else
    bits = *integer;
  uint64_t value = bits.sextOrTrunc(8 * (skipped + input.bytes))
                       .extractBitsAsZExtValue(8 * input.bytes, 8 * skipped);
  return input.kind == LaunchInput::Pointer && value > UINT32_MAX ? 1 : value;
}

unsigned LaunchInputs::inputAt(unsigned position, uint64_t offset,
                               unsigned bytes, Facts uses) {
  auto after = ofParameters.upper_bound({position, offset});
  if (after != ofParameters.begin())
    if (auto [place, input] = *std::prev(after);
        place.first == position && place.second + all[input].bytes > offset)
      return input;
  if (after != ofParameters.end() && after->first.first == position)
    bytes = std::min<uint64_t>(bytes, after->first.second - offset);
  LaunchInput input{kindOf(uses, bytes),
                    problem.parameters[position].name +
                        (offset ? "+" + utostr(offset) : ""),
                    bytes, unsigned(offset)};
  input.position = position;
  const SyncParameter &parameter = problem.parameters[position];
  if (auto field = parameter.fields.find(offset);
      field != parameter.fields.end())
    input.given = bitsOf(field->second, input, 0, bytes);
  else if (parameter.whole)
    input.given = bitsOf(*parameter.whole, input, offset, parameter.bytes);
  all.push_back(std::move(input));
  return ofParameters[{position, offset}] = all.size() - 1;
}

unsigned LaunchInputs::inputIn(uint64_t address, LaunchInput::Kind kind,
                               unsigned bytes) {
  uint64_t window = address >> kWindowShift;
  auto [entry, isNew] = ofBuffers.try_emplace({window, kind}, all.size());
  if (isNew) {
    std::string buffer = all[window - kFirstBufferWindow].name;
    all.push_back({kind,
                   kind == LaunchInput::Step
                       ? "the step between the elements of " + buffer
                       : buffer + "[0]",
                   bytes, 0,
                   /*isInMemory=*/true});
  }
  return entry->second;
}

std::optional<unsigned> LaunchInputs::find(unsigned position, uint64_t offset,
                                           bool isInMemory) const {
  auto own = ofParameters.find({position, offset});
  if (own == ofParameters.end())
    return std::nullopt;
  if (!isInMemory)
    return own->second;
  auto element =
      ofBuffers.find({kFirstBufferWindow + own->second, LaunchInput::Integer});
  return element == ofBuffers.end() ? std::nullopt
                                    : std::optional(element->second);
}

uint64_t LaunchInputs::valueOf(unsigned index, const Launch &launch) const {
  const LaunchInput &input = all[index];
  if (input.kind == LaunchInput::Grid && problem.grid)
    return divideCeil((*problem.grid)[input.offset],
                      launch.shape.cluster[input.offset]);
  if (input.given)
    return *input.given;
  auto found = launch.values.find(index);
  uint64_t value =
      found != launch.values.end() ? found->second
      : input.kind == LaunchInput::Float
          ? bit_cast<uint32_t>(1.F)
          : !is_contained({LaunchInput::ClusterIndex, LaunchInput::Step,
                           LaunchInput::Counter},
                          input.kind);
  return input.kind == LaunchInput::Grid
             ? std::max(value, valueOf(indexInput(input.offset), launch) + 1)
             : value;
}

bool LaunchInputs::isInvented(unsigned input) const {
  return !all[input].given && all[input].kind != LaunchInput::Pointer &&
         !(problem.grid && input <= kCancelsInput);
}

SmallVector<unsigned> LaunchInputs::inventedIn(Taint taint) const {
  SmallVector<unsigned> found;
  for (unsigned input : inOrderOfReading)
    if (all[input].taint & taint && isInvented(input))
      found.push_back(input);
  return found;
}

SmallVector<unsigned> LaunchInputs::differing(Taint taint, const Launch &one,
                                              const Launch &other) const {
  auto differs = [&](unsigned input) {
    return valueOf(input, one) != valueOf(input, other);
  };
  SmallVector<unsigned> found = inventedIn(taint);
  erase_if(found, [&](unsigned input) {
    return !differs(input) ||
           (all[input].leader && differs(*all[input].leader));
  });
  return found;
}

class LaunchInputs::Values : public LaunchValues {
public:
  Values(LaunchInputs &inputs, const Launch &launch)
      : inputs(inputs), problem(inputs.problem), launch(launch) {}

  Scalar clusterIndex(unsigned dimension) override {
    return read(indexInput(dimension));
  }
  Scalar clusterCount(unsigned dimension) override {
    return read(gridInput(dimension));
  }

  /// The elements of a buffer rise by one step each.
  Scalar load(uint64_t address, unsigned bytes, const Value *reader) override {
    if (address >> kWindowShift == kParameterWindow)
      return readParameter(address, bytes, reader);
    if (!isInBuffer(address) || !bytes)
      return {};
    LaunchInput::Kind kind = kindOf(inputs.facts.of(reader), bytes);
    Scalar first = read(inputs.inputIn(address, kind, bytes), reader);
    if (kind != LaunchInput::Integer)
      return first;
    Scalar rise = read(inputs.inputIn(address, LaunchInput::Step, bytes));
    if (rise.value)
      *rise.value *=
          (address & maskTrailingOnes<uint64_t>(kWindowShift)) / bytes;
    return sumOf(first, rise);
  }

  Scalar counterAt(uint64_t address) override {
    return isInBuffer(address)
               ? read(inputs.inputIn(address, LaunchInput::Counter, 4))
               : Scalar();
  }

  uint64_t addressOfVariable(StringRef name) override {
    auto [entry, isNew] = inputs.ofVariables.try_emplace(name, inputs.size());
    if (isNew)
      inputs.all.push_back({LaunchInput::Pointer, readableName(name), 8});
    return (kFirstBufferWindow + entry->second) << kWindowShift;
  }

  MapFacts mapAt(uint64_t address) override {
    uint64_t window = address >> kWindowShift;
    auto [position, offset] = parameterAt(address);
    if (window != kParameterWindow) {
      // The tensor map may be behind a pointer.
      auto pointer = find_if(inputs.ofParameters, [&](const auto &entry) {
        return entry.second == window - kFirstBufferWindow;
      });
      if (pointer == inputs.ofParameters.end())
        return {};
      std::tie(position, offset) = pointer->first;
    }
    if (position >= problem.parameters.size())
      return {};
    const auto &maps = problem.parameters[position].maps;
    auto found = maps.find(offset);
    return found == maps.end() ? MapFacts() : found->second;
  }

  /// Cancels the clusters that follow this one, along x first.
  Scalar cancelCluster(uint64_t earlier) override {
    Scalar most = read(kCancelsInput), own = clusterIndex(0);
    uint64_t clusters =
        problem.grid ? divideCeil(volume(*problem.grid), launch.shape.blocks())
                     : UINT32_MAX;
    if (!most.value || earlier >= std::min(*most.value, clusters - 1))
      return {most.value ? std::optional<uint64_t>(0) : std::nullopt,
              most.taint};
    uint64_t next =
        (inputs.valueOf(indexInput(0), launch) + earlier + 1) % clusters;
    uint64_t answer = uint64_t(1) << kCancelResponseShifts.back();
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      uint64_t count = problem.grid
                           ? inputs.valueOf(gridInput(dimension), launch)
                           : UINT32_MAX;
      answer |= next % count * launch.shape.cluster[dimension]
                << kCancelResponseShifts[dimension];
      next /= count;
    }
    return {answer, most.taint | own.taint};
  }

private:
  static constexpr size_t kMostReaders = 4;

  bool isInBuffer(uint64_t address) const {
    return (address >> kWindowShift) - kFirstBufferWindow < inputs.size();
  }

  Scalar read(unsigned index, const Value *reader = nullptr) {
    LaunchInput &input = inputs.all[index];
    if (!input.taint) {
      input.taint = Taint(1)
                    << inputs.inOrderOfReading.size() % popcount(kInputBits);
      inputs.inOrderOfReading.push_back(index);
    }
    if (reader && input.readers.size() < kMostReaders &&
        !is_contained(input.readers, reader))
      input.readers.push_back(reader);
    uint64_t value = inputs.valueOf(index, launch);
    if (input.kind == LaunchInput::Pointer)
      return {value == 1 ? (kFirstBufferWindow + index) << kWindowShift : value,
              input.taint};
    bool isKnown = input.given || launch.known & input.taint ||
                   (input.kind == LaunchInput::Grid && problem.grid);
    return {isKnown ? std::optional(value) : std::nullopt, input.taint};
  }

  Scalar readParameter(uint64_t address, unsigned bytes, const Value *reader) {
    auto [position, offset] = parameterAt(address);
    if (position >= problem.parameters.size() ||
        offset + bytes > problem.parameters[position].bytes)
      return {};
    Scalar whole{0};
    for (unsigned done = 0; done < bytes;) {
      unsigned input = inputs.inputAt(position, offset + done, bytes - done,
                                      inputs.facts.of(reader));
      unsigned skipped = offset + done - inputs[input].offset;
      Scalar part = read(input, reader);
      if (part.value)
        part.value = (*part.value &
                      maskTrailingOnes<uint64_t>(8 * inputs[input].bytes)) >>
                     8 * skipped << 8 * done;
      whole = sumOf(whole, part);
      done += inputs[input].bytes - skipped;
    }
    return whole;
  }

  LaunchInputs &inputs;
  const SyncProblem &problem;
  const Launch &launch;
};

std::unique_ptr<LaunchValues> LaunchInputs::valuesOf(const Launch &launch) {
  return std::make_unique<Values>(*this, launch);
}
