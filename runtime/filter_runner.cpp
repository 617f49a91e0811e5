#include "runtime/filter_runner.h"

#include "filter-vm/interpreter.h"
#include "runtime/kept_calls.h"
#include "runtime/operand_loader.h"

namespace weft::runtime {
namespace {

using abi::CallPart;

// Gates may run past the plans, but not past the rings that follow.
[[gnu::always_inline]] inline bool GatesReject(const SlotView& view, const abi::ProbeRules& rules,
                                               const uint8_t* words, uint32_t words_size) {
  const auto* gates = reinterpret_cast<const abi::Gate*>(&rules + 1);
  uint32_t next = abi::LoadRelaxed(rules.first_gate);
  for (uint32_t last = abi::kGateUnsure; next < last;) {
    const abi::Gate& gate = gates[last = next];
    const auto route = __builtin_bit_cast(
        abi::Gate::Route, abi::LoadRelaxed(reinterpret_cast<const uint64_t&>(gate.route)));
    uint64_t value = 0;
    if (route.source == abi::GateSource::kThreadId) [[unlikely]] {
      if (weft_thread.stamp != view.stamp) return false;
      value = weft_thread.tid;
    } else {
      if (route.word * 8U >= words_size) return false;
      value = LoadBytes<uint64_t>(words + route.word * 8U);
    }
    if (route.source == abi::GateSource::kPointedWord) {
      const uintptr_t address = static_cast<uintptr_t>(value) + route.displacement;
      // Only its first byte is vouched for.
      if (static_cast<uintptr_t>(value) == 0 || address % abi::kPageSize > abi::kPageSize - 8 ||
          !IsCurrent(view)) {
        return false;
      }
      value = LoadBytes<uint64_t>(reinterpret_cast<const void*>(address));
    }
    value = static_cast<int64_t>(value << (route.left_shift & 63)) >> (route.right_shift & 63);
    next = (value & gate.mask) - gate.low <= gate.span ? route.if_within : route.otherwise;
  }
  return next == abi::kGateRejects;
}

// Adds the effects of the tests that are true. Returns whether any that mattered was undecided.
[[gnu::noinline]] bool RunTests(const Hit& hit, const SlotView& view, const uint8_t* start,
                                const abi::ProbeRules& rules, uint8_t& effects) {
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

bool weft_rejects(const SlotView& view, const abi::ProbeRules& rules, uintptr_t frame,
                  const uint8_t* words, uint32_t words_size) {
  if (!GatesReject(view, rules, words, words_size)) return false;
  if (rules.call_part != CallPart::kNone &&
      (view.kept_calls == nullptr || KeptCall(view, rules, frame, words, words_size).MayBeKnown()))
    return false;
  // The general path turns the probe off once its consumer has gone.
  return abi::OwnerLives(abi::LoadRelaxed(view.slot->owner)) && IsCurrent(view);
}

Verdict Judge(const Hit& hit, const SlotView& view, const abi::ProbeRules& shared) {
  const auto rules = LoadBytes<abi::ProbeRules>(&shared);
  uint8_t effects = rules.effects;
  bool is_undecided =
      rules.test_count != 0 &&
      RunTests(hit, view, reinterpret_cast<const uint8_t*>(&shared), rules, effects);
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
