//===- Program.cpp - A slice of the kernel, in a form that is quick to run ===//

#include "Exec/Program.h"

#include "Exec/LoadUsers.h"
#include "Exec/Wraps.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

struct Edge {
  unsigned target = 0;
  /// The copies that set the destination's phis.
  std::vector<Op> copies;
};

struct Chunk {
  std::vector<Op> ops;
  SmallVector<Edge, 2> edges;
};

class Writer {
public:
  Writer(const KernelModel &model, const Paths &paths, const ValueFacts &facts,
         Program &program)
      : model(model), paths(paths), facts(facts), program(program),
        slice(model, paths, facts, program.purpose),
        chunks(paths.blocks.size()), aliases(paths.blocks.size()) {
    if (!model.hasValues)
      return;
    indexRoles = findIndexArithmetic(model, facts);
    loadUsers.emplace(model, facts);
  }

  void run() {
    BitVector reached(chunks.size());
    reached.set(0);
    // Only a loop's header is ever jumped back to.
    for (unsigned block : reached.set_bits()) {
      writeChunk(block);
      for (const Edge &edge : chunks[block].edges)
        reached.set(edge.target);
    }
    if (program.purpose.isGuided)
      addHolds();
    for (unsigned block : reverse(seq<unsigned>(chunks.size())))
      bypassIfEmpty(block);
    layOut();
  }

private:
  Ref addSlot(Ref::File file, const Op &op = {}) {
    program.slots[file].push_back(op);
    return {uint32_t(program.slots[file].size() - 1), file};
  }

  /// Equal invariants share a slot.
  Ref intern(const Op &op, Ref::File file) {
    auto number = [&](size_t i) {
      return uint64_t(bit_cast<uint32_t>(op.inputs[i]));
    };
    auto [opcode, variant, operandBits, resultBits] = op.arithmetic;
    auto [entry, isNew] = interned.try_emplace(
        {op.code | op.bits << 8 | opcode << 16 | operandBits << 24 |
             uint64_t(variant) << 32,
         op.detail, number(0) << 32 | number(1),
         number(2) << 8 | uint8_t(op.indexRole) << 4 | op.inputCount});
    if (isNew)
      entry->second = addSlot(file, op);
    return entry->second;
  }

  Ref refTo(const Value *value) {
    value = facts.origin(value);
    if (auto found = program.refs.find(value); found != program.refs.end())
      return found->second;
    Facts own = facts.of(value);
    Ref ref =
        own.isInvariant
            ? intern(opFor(value), own.byThread ? Ref::OfWarp : Ref::OfBlock)
            : addSlot(Ref::OfWarp);
    return program.refs[value] = ref;
  }

  Op::Code codeOf(Marker marker, const Meaning *meaning, size_t inputs) const {
    if (marker.kind == Marker::Varying || inputs > Op().inputs.size())
      return Op::Unknown;
    if (marker.kind == Marker::Shuffle || marker.kind == Marker::Reduce)
      return marker.kind == Marker::Shuffle ? Op::Shuffle : Op::Reduce;
    if (meaning && meaning->kind == Meaning::Opaque)
      return program.purpose.comparedStores.empty() ? Op::Unknown
                                                    : Op::Fingerprint;
    return inputs || (meaning && meaning->compute) ? Op::Apply : Op::Read;
  }

  Op opFor(const Value *value) {
    Op op;
    op.bits = value->getType()->getIntegerBitWidth();
    if (const auto *constant = dyn_cast<ConstantInt>(value)) {
      op.code = Op::Constant;
      op.detail = constant->getZExtValue();
    }
    // A register that nothing has written holds 0.
    if (model.hasValues && isa<UndefValue>(value))
      op.code = Op::Constant;
    const auto *instruction = dyn_cast<Instruction>(value);
    if (!instruction)
      return op;
    ArrayRef<Use> inputs = slice.inputsOf(*instruction);
    op.source = value;
    op.indexRole = indexRoles.lookup(value);
    if (std::optional<Marker> marker = Marker::of(value)) {
      op.meaning = facts.meaningOf(value);
      op.code = codeOf(*marker, op.meaning, inputs.size());
      op.detail = marker->detail |
                  uint64_t(op.code == Op::Read ? marker->kind : 0) << 32;
    } else {
      op.arithmetic = *Arithmetic::of(*instruction);
      op.code = isa<SelectInst>(instruction) ? Op::Select : Op::Calculate;
    }
    // A guide can prove two values equal without knowing either, so it needs
    // the inputs of unknown ops too.
    if (op.code != Op::Unknown ||
        (program.purpose.isGuided && inputs.size() <= op.inputs.size()))
      for (const Value *input : inputs)
        op.inputs[op.inputCount++] = refTo(input);
    return op;
  }

  static Op stepOf(Op::Code code, uint64_t detail = 0, Ref input = {}) {
    Op op{code};
    op.detail = detail;
    op.inputs[0] = input;
    return op;
  }

  static Op copy(Ref from, Ref to) {
    Op op = stepOf(Op::Copy, 0, from);
    op.result = to;
    return op;
  }

  void describeUsers(EventSite load, Site &site) {
    site.isGuessForAtomic = loadUsers->isGuessForAtomic(load);
    std::optional<LoadUsers::Uses> uses = loadUsers->usesOf(load);
    if (!uses)
      return;
    if (loadUsers->isOnlyStored(*uses))
      site.storesOfValue = uses->users;
    std::optional<std::vector<LoadUsers::Guard>> guards =
        loadUsers->guardsOf(load, *uses);
    if (!guards)
      return;
    site.guardsOfUses.emplace();
    for (const LoadUsers::Guard &guard : *guards) {
      Site::Guard &own = site.guardsOfUses->emplace_back();
      for (auto [condition, holds] : guard)
        own.emplace_back(refTo(condition), holds);
    }
  }

  void writeEvent(EventSite place, std::vector<Op> &ops) {
    Site site{place.event, place.call};
    for (auto [position, input] : enumerate(inputsOf(*place.call)))
      site.inputs.push_back(slice.needs(place, {uint16_t(position)})
                                ? std::optional(refTo(input))
                                : std::nullopt);
    if (slice.readsResult(place))
      site.results.push_back(refTo(place.call));
    for (const User *user : place.call->users()) {
      if (!Marker::is(user, Marker::Result) || !slice.has(user))
        continue;
      unsigned index = Marker::of(user)->detail;
      site.results.resize(std::max<size_t>(site.results.size(), index + 1));
      site.results[index] = refTo(user);
    }
    EventEffects effects = memoryEffectsOf(*place.event);
    for (SharedPointer pointer :
         {effects.barrier, effects.read, effects.written}) {
      if (!pointer)
        continue;
      site.reachesShared = facts.reachesShared(place, pointer);
      site.isMapped = facts.of(place[pointer.address]).isMapped;
    }
    if (const auto *store = place->as<event::MemoryStore>()) {
      site.butterflyBits = kWarpSize - 1;
      for (Input value : store->values)
        site.butterflyBits &= facts.of(place[value]).butterflyBits;
    }
    if (loadUsers && place->is<event::MemoryLoad>() &&
        effects.read.window >= Window::Generic)
      describeUsers(place, site);

    site.waits = paths.waits.contains(place.call);
    site.waitsInLoop = paths.waitsInLoops.contains(place.call);
    site.keepsValue = slice.keepsValue(place);
    site.isCompared = program.purpose.comparedStores.contains(place.event);
    ops.push_back(stepOf(Op::Execute, program.sites.size()));
    if (place->waitsAtNamedBarrier())
      ops.push_back(stepOf(Op::Await, program.sites.size()));
    program.sites.push_back(site);
  }

  Edge edgeFrom(unsigned block, unsigned target) {
    Edge edge{target};
    const BasicBlock *to = paths.blocks[target].code;
    if (!to)
      return edge;
    std::vector<Op> early;
    for (const PHINode &phi : to->phis()) {
      if (!slice.has(&phi))
        continue;
      const Value *value =
          facts.origin(phi.getIncomingValueForBlock(paths.blocks[block].code));
      Ref from = refTo(value);
      // All phis of a block change at once.
      if (const auto *other = dyn_cast<PHINode>(value);
          other && other->getParent() == to) {
        early.push_back(copy(from, addSlot(Ref::OfWarp)));
        from = early.back().result;
      }
      edge.copies.push_back(copy(from, refTo(&phi)));
      edge.copies.back().source = &phi;
    }
    edge.copies.insert(edge.copies.begin(), early.begin(), early.end());
    return edge;
  }

  void writeChunk(unsigned index) {
    const PathBlock &block = paths.blocks[index];
    std::vector<Op> &ops = chunks[index].ops;
    if (!block.code)
      return ops.push_back({Op::Exit});
    for (const Instruction &instruction : *block.code) {
      if (!slice.has(&instruction) || isa<PHINode>(instruction) ||
          Marker::is(&instruction, Marker::Result))
        continue;
      if (EventSite site = model.siteOf(&instruction)) {
        writeEvent(site, ops);
      } else if (!facts.of(&instruction).isInvariant) {
        ops.push_back(opFor(&instruction));
        ops.back().result = refTo(&instruction);
      }
    }
    if (const Value *condition = block.trapsIf && !model.hasValues
                                     ? conditionOf(block.code)
                                     : nullptr;
        condition &&
        (isa<Constant>(condition) || slice.has(facts.origin(condition)))) {
      ops.push_back(stepOf(Op::Check, program.forks.size(), refTo(condition)));
      program.forks.push_back(
          {block.code->getTerminator(), {}, {}, block.trapsIf});
    }
    if (block.next.size() == 2 && !slice.hasBranch(index))
      return chunks[index].edges.push_back({*block.join});
    for (unsigned target : block.next)
      chunks[index].edges.push_back(edgeFrom(index, target));
  }

  /// Puts a hold at each loop header. A wait loop needs none, since a run never
  /// repeats it.
  void addHolds() {
    for (auto [block, chunk] : enumerate(chunks))
      for (const Edge &edge : chunk.edges) {
        Op hold{Op::Hold};
        hold.source = paths.blocks[edge.target].code;
        std::vector<Op> &ops = chunks[edge.target].ops;
        if (edge.target <= block && !paths.waitLoops.contains(hold.source))
          ops.insert(ops.begin(), hold);
      }
  }

  unsigned resolve(unsigned block) const {
    return aliases[block].value_or(block);
  }

  void bypassIfEmpty(unsigned block) {
    auto &[ops, edges] = chunks[block];
    if (edges.empty() || any_of(edges, [&](const Edge &edge) {
          return edge.target <= block || !edge.copies.empty();
        }))
      return;
    // The search for launches must see each branch that depends on the launch,
    // even an empty one.
    if (edges.size() == 2 &&
        resolve(edges[0].target) == resolve(edges[1].target))
      if (Facts condition = facts.of(conditionOf(paths.blocks[block].code));
          condition.isInvariant && !condition.byLaunch)
        edges.pop_back();
    if (ops.empty() && edges.size() == 1)
      aliases[block] = resolve(edges[0].target);
  }

  void layOut() {
    std::vector<Op> &code = program.code;
    std::vector<unsigned> starts(chunks.size());
    // Fork targets that hold a block index until every block has its start.
    SmallVector<std::pair<unsigned, unsigned>> forkTargets;
    for (auto [block, chunk] : enumerate(chunks)) {
      starts[block] = code.size();
      if (aliases[block] || (chunk.ops.empty() && chunk.edges.empty()))
        continue;
      if (!code.empty() && code.back().code == Op::Jump &&
          resolve(code.back().detail) == block) {
        code.pop_back();
        starts[block] = code.size();
      }
      append_range(code, chunk.ops);
      unsigned fork = program.forks.size();
      if (chunk.edges.size() == 2) {
        const PathBlock &own = paths.blocks[block];
        code.push_back(stepOf(Op::Branch, fork, refTo(conditionOf(own.code))));
        program.forks.push_back(
            {own.code->getTerminator(),
             {},
             own.join,
             own.trapsIf,
             own.join ? paths.blocks[*own.join].code : nullptr});
      }
      for (auto [side, edge] : enumerate(chunk.edges)) {
        if (chunk.edges.size() == 2) {
          // Lanes that take a back edge wait here for the other lanes to finish
          // the iteration.
          bool isDirect = edge.copies.empty() && edge.target > block;
          program.forks[fork].targets[side] =
              isDirect ? edge.target : code.size();
          if (isDirect) {
            forkTargets.emplace_back(fork, side);
            continue;
          }
        }
        append_range(code, edge.copies);
        code.push_back(stepOf(Op::Jump, edge.target));
      }
    }
    for (Op &op : code)
      if (op.code == Op::Jump)
        op.detail = starts[resolve(op.detail)];
    for (auto [fork, side] : forkTargets) {
      unsigned &target = program.forks[fork].targets[side];
      target = starts[resolve(target)];
    }
    for (Fork &fork : program.forks)
      if (fork.join)
        fork.join = starts[resolve(*fork.join)];
  }

  const KernelModel &model;
  const Paths &paths;
  const ValueFacts &facts;
  Program &program;
  Slice slice;
  std::vector<Chunk> chunks;
  /// For a block that does nothing, the first one after it that does.
  std::vector<std::optional<unsigned>> aliases;
  DenseMap<const Value *, IndexRole> indexRoles;
  std::optional<LoadUsers> loadUsers;
  DenseMap<std::tuple<uint64_t, uint64_t, uint64_t, uint64_t>, Ref> interned;
};

} // namespace

Program::Program(const KernelModel &model, const Paths &paths,
                 const ValueFacts &facts, Purpose purpose)
    : purpose(std::move(purpose)) {
  Writer(model, paths, facts, *this).run();
  // Running both sides of a branch writes every slot up to its join, so slots
  // cannot be shared if values may be unknown.
  if (this->purpose.depth == Depth::Values && !this->purpose.hasUnknownValues)
    shareSlots(*this);
}

static bool synchronises(const Event &event) {
  using namespace kopt::event;
  if (event.asAccess() || event.is<BulkCopy>()) {
    EventEffects effects = memoryEffectsOf(event);
    return effects.barrier || effects.usesTensorMap;
  }
  return event.endsBlock() &&
         !event.is<SharedFill, FragmentAccess, GlobalWrite, ThreadCopy,
                   WarpSync, TmemTransfer, TmemWait, SystemCall>();
}

static bool writesPhiOf(const Op &op, const BasicBlock *block) {
  return op.code == Op::Copy && op.source &&
         cast<Instruction>(op.source)->getParent() == block;
}

static std::vector<unsigned> findCommonCopies(const Program &program,
                                              const Fork &fork,
                                              const Region &region) {
  auto numberOf = [](Ref ref) { return bit_cast<uint32_t>(ref); };
  DenseSet<uint32_t> written, differing;
  MapVector<uint32_t, unsigned> copies;
  for (unsigned at : region.ops) {
    const Op &op = program.code[at];
    if (op.code < Op::Jump)
      written.insert(numberOf(op.result));
    if (op.code == Op::Execute)
      for (std::optional<Ref> result : program.sites[op.detail].results)
        if (result)
          written.insert(numberOf(*result));
    if (!writesPhiOf(op, fork.joinBlock))
      continue;
    unsigned first = copies.try_emplace(numberOf(op.result), at).first->second;
    if (numberOf(program.code[first].inputs[0]) != numberOf(op.inputs[0]))
      differing.insert(numberOf(op.result));
  }
  std::vector<unsigned> common;
  for (auto [result, at] : copies)
    if (!differing.contains(result) &&
        !written.contains(numberOf(program.code[at].inputs[0])))
      common.push_back(at);
  return common;
}

const Region &Program::regionOf(unsigned index) const {
  auto [entry, isNew] = regions.try_emplace(index);
  Region &region = entry->second;
  if (!isNew)
    return region;
  const Fork &fork = forks[index];
  DenseSet<unsigned> seen;
  SmallVector<unsigned> pending(fork.targets.begin(), fork.targets.end());
  while (!pending.empty()) {
    unsigned at = pending.pop_back_val();
    if (at == fork.join || !seen.insert(at).second)
      continue;
    region.ops.push_back(at);
    const Op &op = code[at];
    if (op.code == Op::Branch)
      append_range(pending, forks[op.detail].targets);
    else if (op.code != Op::Exit)
      pending.push_back(op.code == Op::Jump ? op.detail : at + 1);
    if (op.code == Op::Execute) {
      const Site &site = sites[op.detail];
      region.hasEvents = true;
      region.synchronises |= synchronises(*site.event);
      region.onlyWaits &= site.waits || site.event->is<event::WarpSync>() ||
                          !site.event->endsBlock();
    }
  }
  region.synchronises |= !fork.join;
  region.onlyWaits &= fork.join.has_value();
  sort(region.ops);
  if (!purpose.isGuided)
    return region;
  region.commonCopies = findCommonCopies(*this, fork, region);
  // Without events and loops, only the region's copies into the join's phis are
  // observable.
  if (!region.hasEvents && none_of(region.ops, [&](unsigned at) {
        return code[at].code == Op::Hold;
      })) {
    DenseSet<const Value *> phis;
    erase_if(region.ops, [&](unsigned at) {
      return !writesPhiOf(code[at], fork.joinBlock) ||
             !phis.insert(code[at].source).second;
    });
  }
  return region;
}
