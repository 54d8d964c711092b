//===- Launch.cpp - The values of a launch that a kernel reads ------------===//

#include "Proofs/Sync/Launch.h"

#include "Report/Names.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

static Word::Kind kindOf(Facts uses, unsigned bytes) {
  if (uses.asFloat && bytes == 4)
    return Word::Float;
  return uses.asPointer && !uses.asNumber && bytes == 8 ? Word::Pointer
                                                        : Word::Integer;
}

/// Whether it is two numbers, which the kernel only ever takes apart.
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

Words::Words(const KernelModel &model, const ValueFacts &facts,
             const SyncProblem &problem)
    : problem(problem) {
  for (Word::Kind kind : {Word::Grid, Word::ClusterIndex})
    for (unsigned dimension = 0; dimension < 3; ++dimension)
      all.push_back({kind, "", 4, dimension});
  all.push_back({Word::Cancels, "cancelled clusters"});

  // A wide read is put together from the narrow ones that it covers.
  std::map<std::tuple<unsigned, unsigned, uint64_t>, Facts> reads;
  for (const Instruction &instruction : instructions(model.function())) {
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
    wordAt(std::get<1>(read), std::get<2>(read), std::get<0>(read), uses);
}

void Words::setCluster(Dim3 shape) {
  cluster = shape;
  if (problem.grid)
    for (unsigned dimension = 0; dimension < 3; ++dimension)
      all[gridWord(dimension)].given =
          divideCeil((*problem.grid)[dimension], shape[dimension]);
}

std::string Words::nameOfParameter(unsigned position, uint64_t offset) const {
  return problem.parameters[position].name +
         (offset ? "+" + utostr(offset) : "");
}

/// The word's part of a number that starts `skipped` bytes before it.
static uint64_t bitsOf(const SyncParameter::Number &number, const Word &word,
                       uint64_t skipped, uint64_t wholeBytes) {
  const auto *integer = std::get_if<APInt>(&number);
  APInt bits;
  if (!integer)
    bits = wholeBytes == 8
               ? APInt::doubleToBits(std::get<double>(number))
               : APInt::floatToBits(float(std::get<double>(number)));
  else if (word.kind == Word::Float && wholeBytes == word.bytes)
    bits = APInt::floatToBits(float(integer->signedRoundToDouble()));
  else
    bits = *integer;
  uint64_t value = bits.sextOrTrunc(8 * (skipped + word.bytes))
                       .extractBitsAsZExtValue(8 * word.bytes, 8 * skipped);
  return word.kind == Word::Pointer && value > UINT32_MAX ? 1 : value;
}

unsigned Words::wordAt(unsigned position, uint64_t offset, unsigned bytes,
                       Facts uses) {
  auto after = parameterWords.upper_bound({position, offset});
  if (after != parameterWords.begin())
    if (auto [place, word] = *std::prev(after);
        place.first == position && place.second + all[word].bytes > offset)
      return word;
  if (after != parameterWords.end() && after->first.first == position)
    bytes = std::min<uint64_t>(bytes, after->first.second - offset);
  Word word{kindOf(uses, bytes), nameOfParameter(position, offset), bytes,
            unsigned(offset)};
  const SyncParameter &parameter = problem.parameters[position];
  if (auto field = parameter.fields.find(offset);
      field != parameter.fields.end())
    word.given = bitsOf(field->second, word, 0, bytes);
  else if (parameter.whole)
    word.given = bitsOf(*parameter.whole, word, offset, parameter.bytes);
  all.push_back(std::move(word));
  return parameterWords[{position, offset}] = all.size() - 1;
}

uint64_t Words::valueOf(unsigned index, const Launch &launch) const {
  const Word &word = all[index];
  if (word.given)
    return *word.given;
  auto found = launch.values.find(index);
  uint64_t value =
      found != launch.values.end() ? found->second
      : word.kind == Word::Float
          ? bit_cast<uint32_t>(1.F)
          : !is_contained({Word::ClusterIndex, Word::Step, Word::Counter},
                          word.kind);
  return word.kind == Word::Grid
             ? std::max(value, valueOf(indexWord(word.index), launch) + 1)
             : value;
}

Scalar Words::read(unsigned index, const Launch &launch) {
  Word &word = all[index];
  if (!word.taint)
    word.taint = Taint(1) << bitsTaken++ % popcount(kWords);
  uint64_t value = valueOf(index, launch);
  if (word.kind == Word::Pointer)
    return {value == 1 ? (kFirstBufferWindow + index) << kWindowShift : value,
            word.taint};
  bool isKnown =
      word.given || launch.concrete == kWords || (launch.concrete & word.taint);
  return {isKnown ? std::optional(value) : std::nullopt, word.taint};
}

Scalar Words::readParameter(unsigned position, uint64_t offset, unsigned bytes,
                            Facts uses, const Launch &launch) {
  if (position >= problem.parameters.size() ||
      offset + bytes > problem.parameters[position].bytes)
    return {};
  Scalar whole{0};
  for (unsigned done = 0; done < bytes;) {
    unsigned word = wordAt(position, offset + done, bytes - done, uses);
    unsigned skipped = offset + done - all[word].index;
    auto [value, taint] = read(word, launch);
    whole.taint |= taint;
    if (value && whole.value)
      *whole.value |= *value >> 8 * skipped << 8 * done;
    else
      whole.value.reset();
    done += all[word].bytes - skipped;
  }
  return whole;
}

unsigned Words::wordIn(uint64_t address, Word::Kind kind, unsigned bytes) {
  uint64_t window = address >> kWindowShift;
  auto [entry, isNew] = memoryWords.try_emplace({window, kind}, all.size());
  if (isNew) {
    std::string buffer = all[window - kFirstBufferWindow].name;
    all.push_back({kind, (kind == Word::Step ? "step of " : "") + buffer + "[]",
                   bytes, 0,
                   /*isInMemory=*/true});
  }
  return entry->second;
}

static std::pair<unsigned, uint64_t> parameterAt(uint64_t address) {
  return {uint16_t(address >> kPositionShift),
          address & maskTrailingOnes<uint64_t>(kPositionShift)};
}

Scalar Words::load(uint64_t address, unsigned bytes, Facts uses,
                   const Launch &launch) {
  uint64_t window = address >> kWindowShift;
  if (window == kParameterWindow) {
    auto [position, offset] = parameterAt(address);
    return readParameter(position, offset, bytes, uses, launch);
  }
  if (window - kFirstBufferWindow >= all.size() || !bytes)
    return {};
  Word::Kind kind = kindOf(uses, bytes);
  Scalar first = read(wordIn(address, kind, bytes), launch);
  if (kind != Word::Integer)
    return first;
  Scalar step = read(wordIn(address, Word::Step, bytes), launch);
  uint64_t element =
      (address & maskTrailingOnes<uint64_t>(kWindowShift)) / bytes;
  return {first.value && step.value
              ? std::optional(*first.value + element * *step.value)
              : std::nullopt,
          first.taint | step.taint};
}

Scalar Words::readCounter(uint64_t address, const Launch &launch) {
  if ((address >> kWindowShift) - kFirstBufferWindow >= all.size())
    return {};
  return read(wordIn(address, Word::Counter, 4), launch);
}

uint64_t Words::addressOfVariable(StringRef name) {
  auto [entry, isNew] = variableWords.try_emplace(name, all.size());
  if (isNew)
    all.push_back({Word::Pointer, readableName(name), 8});
  return (kFirstBufferWindow + entry->second) << kWindowShift;
}

std::optional<uint64_t> Words::copyBytesOf(uint64_t map) const {
  uint64_t window = map >> kWindowShift;
  auto [position, offset] = parameterAt(map);
  if (window != kParameterWindow) {
    // It may be behind a pointer.
    auto pointer = find_if(parameterWords, [&](const auto &entry) {
      return entry.second == window - kFirstBufferWindow;
    });
    if (pointer == parameterWords.end())
      return std::nullopt;
    std::tie(position, offset) = pointer->first;
  }
  if (position >= problem.parameters.size())
    return std::nullopt;
  const auto &sizes = problem.parameters[position].copyBytes;
  auto found = sizes.find(offset);
  return found == sizes.end() ? std::nullopt : std::optional(found->second);
}

/// For example `4` or `4 x 2`, less the dimensions at the end that are `usual`.
static std::string spell(ArrayRef<uint64_t> extent, uint64_t usual,
                         StringRef separator) {
  while (extent.size() > 1 && extent.back() == usual)
    extent = extent.drop_back();
  return joinNumbers(extent, separator);
}

std::string Words::describe(const Launch &launch, Taint shown) const {
  std::array<uint64_t, 3> grid{}, first{};
  for (unsigned dimension = 0; dimension < 3; ++dimension) {
    grid[dimension] = valueOf(gridWord(dimension), launch) * cluster[dimension];
    first[dimension] =
        valueOf(indexWord(dimension), launch) * cluster[dimension];
  }
  SmallVector<std::string> parts{"grid " + spell(grid, 1, " x ")}, ones;
  if (first != decltype(first){})
    parts.push_back("block index (" + spell(first, 0, ", ") + ")");
  if (!problem.cluster && volume(cluster) > 1)
    parts.push_back("cluster " +
                    spell({cluster[0], cluster[1], cluster[2]}, 1, " x "));
  SetVector<unsigned> order;
  order.insert_range(make_second_range(parameterWords));
  order.insert_range(seq<unsigned>(kCancelsWord, all.size()));
  for (unsigned index : order) {
    const Word &word = all[index];
    uint64_t value = valueOf(index, launch);
    if (!(word.taint & shown) || (word.kind == Word::Pointer && value == 1) ||
        (word.kind == Word::Step && !value))
      continue;
    bool isFloat = word.kind == Word::Float;
    std::string part =
        word.name + "=" +
        (isFloat
             ? formatv("{0}", format("%g", bit_cast<float>(uint32_t(value))))
                   .str()
         : word.bytes < 4 ? utostr(value)
                          : itostr(SignExtend64(value, 8 * word.bytes)));
    (StringRef(part).ends_with("=1") && !word.given ? ones : parts)
        .push_back(part);
  }
  constexpr size_t kMostOnes = 4;
  if (ones.size() > kMostOnes)
    ones = {utostr(ones.size()) + " other values at 1"};
  parts.append(ones);
  return join(parts, ", ");
}
