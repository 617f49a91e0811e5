#include "probes/group_rules.h"

#include <algorithm>

#include "filter-vm/verifier.h"
#include "probes/filter_gates.h"
#include "probes/probe_operands.h"
#include "schema/context.h"

namespace weft::probes {
namespace {

using abi::CallPart;

template <typename T>
uint32_t Append(std::string& out, std::span<const T> items) {
  const size_t offset = out.size();
  out.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
  out.resize(abi::PaddedSize(out.size()));
  return offset;
}

class RulesBuilder {
 public:
  struct Test {
    const filter::Expression* expression;
    std::vector<uint8_t> bytecode;
    uint8_t effects = 0;
  };

  RulesBuilder(const ProbeTable& table, const ProbeRef& probe, Deref deref)
      : operands_(table, probe, deref) {}

  // Null if the filter does not fit the probe. Valid until the next call.
  Test* TestOf(const filter::Expression& expression) {
    for (Test& test : tests_) {
      if (test.expression->source() == expression.source()) return &test;
    }
    auto program = filter::Compile(expression, operands_);
    if (!program) return nullptr;
    const std::vector<uint8_t>& bytecode = program->bytecode;
    if (filter::Verify(bytecode.data(), bytecode.size(), operands_.accesses().size()).fault !=
        filter::Fault::kNone) {
      throw std::logic_error("a fault in Weft: the filter compiled to invalid bytecode");
    }
    return &tests_.emplace_back(Test{&expression, std::move(program->bytecode)});
  }

  void DropEffect(abi::FilterEffect effect) {
    for (Test& test : tests_) test.effects &= ~effect;
  }

  ProbeChoice Finish() {
    std::erase_if(tests_, [&](const Test& test) { return (test.effects & ~head.effects) == 0; });
    const bool decides = !tests_.empty() || head.call_part != CallPart::kNone;
    if (!decides && (head.effects == 0 || head.contexts == 0)) return {head.effects != 0};

    GateChain gates;
    for (const Test& test : tests_) head.gate_effects |= test.effects;
    for (const Test& test : tests_)
      gates.Add(*test.expression, operands_, test.effects == head.gate_effects);
    head.first_gate = gates.first();
    // A fast path drops what the gates reject, with no look at `effects`.
    std::vector<abi::Gate> laid_out = gates.Finish();
    if (head.effects != 0) {
      head.first_gate = abi::kGateUnsure;
      laid_out.clear();
    }
    std::string out(sizeof head, '\0');
    Append<abi::Gate>(out, laid_out);
    const uint32_t accesses = Append<abi::Access>(out, operands_.accesses());
    std::vector<abi::FilterTest> tests;
    tests.reserve(tests_.size());
    for (const Test& test : tests_) {
      tests.push_back({accesses, Append<uint8_t>(out, test.bytecode),
                       static_cast<uint32_t>(test.bytecode.size()),
                       static_cast<uint16_t>(operands_.accesses().size()), test.effects});
    }
    head.tests = Append<abi::FilterTest>(out, tests);
    head.test_count = tests.size();
    head.size = out.size();
    std::memcpy(out.data(), &head, sizeof head);
    return {true, std::move(out)};
  }

  abi::ProbeRules head{};

 private:
  ProbeOperands operands_;
  std::vector<Test> tests_;
};

// Has every probe of the group take its part in remembering calls.
void PairCalls(std::span<const ProbeRef> group, std::span<const EventClass> classes,
               std::vector<RulesBuilder>& builders) {
  for (size_t i = 0; i < group.size(); ++i) {
    abi::ProbeRules& head = builders[i].head;
    const EventClass& event = classes[i];
    const bool is_within = event.role == EventRole::kSuspend || event.role == EventRole::kResume;
    if (is_within && head.follows_entry == 0) continue;
    head.call_part = is_within ? CallPart::kWithin : CallPart::kExit;
    if (event.role == EventRole::kEntry) head.call_part = CallPart::kEntry;
    head.call_identity = abi::CallIdentity::kSharedFrame;
    if (event.span == SpanKind::kFunction) head.call_identity = abi::CallIdentity::kOwnFrame;
    if (event.span == SpanKind::kCoroutine) head.call_identity = abi::CallIdentity::kFirstWord;
    head.place_in_group = i;
    head.frame_shift = group[i].frame_shift;
  }
}

}  // namespace

ParsedRule::ParsedRule(const EventRule& rule) : rule(&rule) {
  if (rule.filter.empty()) return;
  auto parsed = filter::Expression::Parse(rule.filter);
  filter = parsed ? std::move(*parsed) : *filter::Expression::Parse("0");
}

uint32_t ContextBits(ContextSet contexts) {
  uint32_t bits = 0;
  for (const ContextType type : StoredContexts(contexts)) {
    if (const std::optional<abi::Context> own = RuntimeContext(type)) bits |= abi::ContextBit(*own);
  }
  return bits;
}

std::vector<ProbeChoice> ChooseProbes(const ProbeTable& table, std::span<const ProbeRef> group,
                                      std::span<const EventClass> classes,
                                      std::span<const ParsedRule> rules, Deref deref,
                                      ContextSet contexts) {
  std::vector<RulesBuilder> builders;
  builders.reserve(group.size());
  for (const ProbeRef& probe : group)
    builders.emplace_back(table, probe, deref).head.contexts = ContextBits(contexts);
  const size_t entry =
      std::ranges::find(classes, EventRole::kEntry, &EventClass::role) - classes.begin();

  bool pairs_calls = false;
  for (const auto& [rule, filter] : rules) {
    for (size_t i = 0; i < group.size(); ++i) {
      if (!rule->Matches(classes[i])) continue;
      if (!filter) {
        builders[i].head.effects = abi::kTakeEvent;
        continue;
      }
      RulesBuilder::Test* own = builders[i].TestOf(*filter);
      const bool may_follow =
          entry < group.size() && i != entry && (own == nullptr || rule->Matches(classes[entry]));
      if (RulesBuilder::Test* at_entry = may_follow ? builders[entry].TestOf(*filter) : nullptr) {
        at_entry->effects |= abi::kKeepCall;
        builders[i].head.follows_entry = 1;
        pairs_calls = true;
      } else if (own != nullptr) {
        own->effects |= abi::kTakeEvent;
      }
    }
  }
  const auto needs_pairing = [](const RulesBuilder& builder) {
    return builder.head.follows_entry != 0 && builder.head.effects == 0;
  };
  if (pairs_calls && std::ranges::any_of(builders, needs_pairing)) {
    PairCalls(group, classes, builders);
  } else if (pairs_calls) {
    builders[entry].DropEffect(abi::kKeepCall);
  }

  std::vector<ProbeChoice> choices;
  choices.reserve(group.size());
  for (RulesBuilder& builder : builders) choices.push_back(builder.Finish());
  return choices;
}

std::string RulesThatTakeNothing() {
  const abi::ProbeRules rules{.size = sizeof rules, .first_gate = abi::kGateRejects};
  return {reinterpret_cast<const char*>(&rules), sizeof rules};
}

}  // namespace weft::probes
