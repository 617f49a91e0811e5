#include "runtime/filter_runner.h"

#include "filter-vm/interpreter.h"
#include "runtime/kept_calls.h"
#include "runtime/operand_loader.h"

namespace weft::runtime {
namespace {

using abi::CallPart;

static_assert(offsetof(abi::ProbeRules, frame_shift) == WEFT_RULES_FRAME_SHIFT &&
              offsetof(abi::ProbeRules, first_gate) == WEFT_RULES_FIRST_GATE &&
              offsetof(abi::ProbeRules, call_part) == WEFT_RULES_CALL_PART &&
              offsetof(abi::ProbeRules, call_identity) == WEFT_RULES_CALL_IDENTITY &&

              static_cast<int>(abi::CallIdentity::kFirstWord) == WEFT_CALL_BY_FIRST_WORD);
static_assert(offsetof(abi::Gate, source) == 0 &&
              offsetof(abi::Gate, if_within) == WEFT_GATE_IF_WITHIN &&
              offsetof(abi::Gate, otherwise) == WEFT_GATE_OTHERWISE &&
              offsetof(abi::Gate, displacement) == WEFT_GATE_DISPLACEMENT &&
              offsetof(abi::Gate, mask) == WEFT_GATE_MASK &&
              offsetof(abi::Gate, low) == WEFT_GATE_LOW &&
              offsetof(abi::Gate, span) == WEFT_GATE_SPAN && abi::kFirstGate == WEFT_FIRST_GATE &&
              abi::kGateRejects == WEFT_GATE_REJECTS &&
              abi::kPointedSource == WEFT_POINTED_SOURCE &&
              abi::kThreadIdSource == WEFT_THREAD_ID_SOURCE);
static_assert(offsetof(SlotView, slot) == WEFT_VIEW_SLOT &&
              offsetof(SlotView, kept_calls) == WEFT_VIEW_KEPT_CALLS &&
              offsetof(SlotView, kept_calls_mask) == WEFT_VIEW_KEPT_CALLS_MASK &&
              offsetof(abi::Slot, owner) == 0 && offsetof(abi::Slot, epoch) == WEFT_SLOT_EPOCH);

// Returns where the gates lead. They may run past the plans, but not past the rings that follow.
// entry_x86_64.S has the same.
[[gnu::always_inline]] inline uint32_t PassGates(const Hit& hit, const SlotView& view,
                                                 const abi::ProbeRules& rules) {
  uint32_t next = abi::LoadRelaxed(rules.first_gate);
  for (uint32_t last = abi::kFirstGate - 1; next > last;) {
    last = next;
    const auto& gate =
        *reinterpret_cast<const abi::Gate*>(reinterpret_cast<const uint64_t*>(&rules) + next);
    const uint32_t source = abi::LoadRelaxed(gate.source);
    uint64_t value = hit.tid;
    if (source != abi::kThreadIdSource) [[likely]] {
      const uint32_t offset = source & ~abi::kPointedSource;
      if (offset >= hit.words_size) return abi::kGateUnsure;
      value = LoadBytes<uint64_t>(hit.words + offset);
    }
    if ((source & abi::kPointedSource) != 0) {
      const uintptr_t address = static_cast<uintptr_t>(value) + abi::LoadRelaxed(gate.displacement);
      // Only its first byte is vouched for.
      if (static_cast<uintptr_t>(value) == 0 || address % abi::kPageSize > abi::kPageSize - 8 ||
          !IsCurrent(view)) {
        return abi::kGateUnsure;
      }
      value = LoadBytes<uint64_t>(reinterpret_cast<const void*>(address));
    }

    if ((value & gate.mask) - gate.low <= gate.span) {
      next = abi::LoadRelaxed(gate.if_within);
      asm volatile("");  // A branch, so that the next gate need not wait for this one's value.
    } else {
      next = abi::LoadRelaxed(gate.otherwise);
    }
  }
  return next;
}

// Adds the effects of the tests that are true. Returns whether any that mattered was undecided.
[[gnu::noinline]] bool RunTests(const Hit& hit, const SlotView& view, const uint8_t* start,
                                uint8_t& effects) {
  const auto& shared = *reinterpret_cast<const abi::ProbeRules*>(start);
  const abi::ProbeRules rules{.size = abi::LoadRelaxed(shared.size),
                              .test_count = abi::LoadRelaxed(shared.test_count),
                              .tests = abi::LoadRelaxed(shared.tests)};
  const auto holds = [&](uint64_t offset, uint64_t size) { return offset + size <= rules.size; };
  if (static_cast<uint64_t>(start - view.plans) + rules.size > view.plans_size ||
      !holds(rules.tests, rules.test_count * sizeof(abi::FilterTest))) {
    return true;
  }
  uint8_t undecided = 0;
  for (uint32_t i = 0; i < rules.test_count; ++i) {
    const auto test = LoadBytes<abi::FilterTest>(start + rules.tests + i * sizeof(abi::FilterTest));
    if (!holds(test.bytecode, test.bytecode_size) ||
        !holds(test.accesses, test.access_count * sizeof(abi::Access))) {
      return true;
    }
    if ((test.effects & ~effects) == 0) continue;
    OperandLoader loader(hit, view, start + test.accesses, test.access_count);
    const filter::Truth truth = filter::Run(start + test.bytecode, test.bytecode_size, loader);
    if (truth == filter::Truth::kTrue) effects |= test.effects;
    if (truth == filter::Truth::kMalformed || loader.was_hindered()) undecided |= test.effects;
  }
  return (undecided & ~effects) != 0;
}

}  // namespace

Verdict Judge(const Hit& hit, const SlotView& view, const abi::ProbeRules& rules) {
  uint8_t effects = rules.effects;
  bool is_undecided = false;
  if (const uint32_t way = PassGates(hit, view, rules); way == abi::kGateAccepts) {
    effects |= rules.gate_effects;
  } else if (way != abi::kGateRejects && rules.test_count != 0) {
    is_undecided = RunTests(hit, view, reinterpret_cast<const uint8_t*>(&rules), effects);
  }
  if (rules.call_part != CallPart::kNone) {
    if (view.kept_calls == nullptr || !IsCurrent(view)) return Verdict::kUndecided;
    const KeptCall call(view, rules, hit.frame, hit.words, hit.words_size);
    const uint32_t group = hit.Id() - rules.place_in_group;
    if (rules.call_part == CallPart::kEntry) {
      // An entry whose exit would go missing unseen is lost instead.
      if (!call.Enter(group, (effects & abi::kKeepCall) != 0)) return Verdict::kUndecided;
    } else if (call.IsKept(group, rules.call_part == CallPart::kExit) && rules.follows_entry != 0) {
      effects |= abi::kTakeEvent;
    }
  }
  if ((effects & abi::kTakeEvent) != 0) return Verdict::kTake;
  return is_undecided ? Verdict::kUndecided : Verdict::kReject;
}

}  // namespace weft::runtime
