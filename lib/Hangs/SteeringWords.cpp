//===- SteeringWords.cpp - Shared memory words that a run depends on ------===//

#include "Hangs/SteeringWords.h"

using namespace kopt;
using namespace kopt::exec;
using namespace kopt::symbolic;
using namespace llvm;

SteeringWords::SteeringWords(Run &run, LaunchTerms &launch, SlotTerms &slots,
                             PhaseOrder &order, Places &places)
    : values(places.size()), run(run), launch(launch), slots(slots),
      order(order), followed(places), wanted(places) {}

Term *SteeringWords::find(uint32_t key, unsigned bytes) {
  constexpr size_t kMostWords = 128;
  auto found = followed.find(key);
  if (found != followed.end())
    return found->second.bytes == bytes
               ? &values[std::distance(followed.begin(), found)]
               : nullptr;
  if (wanted.size() < kMostWords && bytes <= sizeof(uint64_t)) {
    wanted.try_emplace(key, Word{bytes});
    needsRestart = true;
  }
  return nullptr;
}

Term SteeringWords::storedAt(const Step &step, unsigned lane,
                             unsigned element) {
  const auto *store = step.as<event::MemoryStore>();
  if (!step.isCertain() || element >= store->values.size() ||
      !step.has(store->values[element]))
    return {};
  Term term =
      slots.read(step.warp, *step.site.inputs[store->values[element].position],
                 1u << lane);
  return term ? truncate(launch.terms, term, 8 * store->elementBytes) : term;
}

void SteeringWords::onSharedAccess(const SharedAccess &access) {
  const Step &step = access.step;
  if (const auto *load = step.as<event::MemoryLoad>()) {
    if (!load->matrixRows && !step.lanesThatDiffer(load->at.address) &&
        step.numberOf(load->at.address))
      broadcast = access.targets[countr_zero(access.present)].place.key();
    return;
  }
  if (access.kind != SharedAccess::Write)
    return;
  const auto *store = step.as<event::MemoryStore>();
  for (auto [word, value] : zip(followed, values)) {
    uint32_t key = word.first, bytes = word.second.bytes;
    std::optional<Term> written;
    for (unsigned lane : BitsOf{access.present}) {
      uint32_t first = access.targets[lane].place.key();
      if (first >= key + bytes || key >= first + access.bytes)
        continue;
      bool isWhole = store && !store->matrixRows && key >= first &&
                     store->elementBytes == bytes && (key - first) % bytes == 0;
      Term own = isWhole ? storedAt(step, lane, (key - first) / bytes) : Term();
      written = written.value_or(own) == own ? own : Term();
    }
    if (!written)
      continue;
    value = *written;
    order.noteWrite(step, key);
    if (step.as<event::TmemAlloc>())
      allocated.push_back(key);
  }
}

void SteeringWords::setResults(const Step &step,
                               function_ref<Term()> makeVariable) {
  Terms &terms = launch.terms;
  for (auto [element, result] : enumerate(step.site.results)) {
    if (!result)
      continue;
    unsigned bytes = step.event().asAccess()->elementBytes;
    uint32_t key = broadcast.value_or(0) + element * bytes;
    Term *word = broadcast && step.isCertain() ? find(key, bytes) : nullptr;
    Term term;
    if (word) {
      order.noteRead(step, key);
      wereRead.push_back(key);
      if (!*word && wereForgotten.contains(key))
        wanted[key].isKept = needsRestart = true;
      *word = *word ? *word : makeVariable();
      term = asUnsigned(terms, *word, 8 * bytes);
    }
    std::optional<Int> number = terms.constantOf(term);
    hasHeldTerm |= term && !number;
    step.warp.values.set(
        *result, number ? Scalar{uint64_t(*number)} : kUnknownTerm, step.lanes);
    slots.write(step.warp, *result, term, step.lanes);
  }
}

void SteeringWords::forgetWhatWasRead() {
  for (uint32_t key : wereRead)
    if (auto [bytes, isKept] = followed.at(key); !isKept) {
      *find(key, bytes) = {};
      wereForgotten.insert(key);
    }
}

void SteeringWords::afterEvent(const Step &step,
                               function_ref<Term()> makeVariable) {
  for (uint32_t key : std::exchange(allocated, {}))
    if (std::optional<uint64_t> address =
            run.device.memory.load(Place::of(key), followed.at(key).bytes)
                .value)
      *find(key, followed.at(key).bytes) = launch.terms.constant(*address);
  if (step.event().asAccess())
    setResults(step, makeVariable);
  broadcast.reset();
}
