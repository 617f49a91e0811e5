#include "recording/module_catalog.h"

#include <xxhash.h>

#include <algorithm>

#include "filter/audit.h"
#include "probes/probe_operands.h"
#include "recording/record_contexts.h"
#include "schema/event_selector.h"

namespace weft::recording {
namespace {

// Whether the event is just the start of each of its words, and if so, how much of each.
bool FindWordSizes(const probes::EventFormat& format, uint8_t (&sizes)[abi::kMaxRegisterWords]) {
  if (format.words_size > 8 * abi::kMaxRegisterWords || !format.steps.empty()) return false;
  uint32_t next = 0;
  for (const probes::Operation& operation : format.operations) {
    if (operation.kind != probes::Operation::Kind::kCopy || operation.at.offset < next)
      return false;
    next = operation.at.offset + operation.size;
    for (uint32_t byte = operation.at.offset; byte < next; ++byte) {
      if (sizes[byte / 8]++ != byte % 8) return false;
    }
  }
  return true;
}

// Whether the probes that follow an entry in its group, if there are any, have all stayed off.
bool LacksExits(const Module& module, size_t entry) {
  const std::vector<probes::ProbeRef>& all = module.table.probes();
  size_t next = entry + 1;
  for (; next < all.size() && all[next].group == all[entry].group; ++next) {
    if (module.was_enabled[next]) return false;
  }
  return next > entry + 1;
}

}  // namespace

Result<Module*> ModuleCatalog::Find(pid_t pid, const abi::ModuleEntry& entry) {
  auto known = modules_.find(entry.schema_key);
  if (known == modules_.end()) {
    WEFT_TRY_VALUE(file, options_.module_finder->Locate(pid, entry));
    const uint64_t key = XXH3_64bits(file.identity.data(), file.identity.size()) | 1;
    known = modules_.find(key);
    if (known == modules_.end()) {
      WEFT_TRY_VALUE(image, options_.module_finder->Load(pid, entry, file));
      WEFT_TRY_VALUE(table, probes::ProbeTable::Parse(image));
      auto module = std::make_shared<Module>(key, std::move(table), std::move(image.entries));
      Select(*module);
      known = modules_.emplace(key, std::move(module)).first;
    }
  }
  if (known->second->flags.size() != entry.flag_count) return Fail("its control page is damaged");
  known->second->last_found = ++find_count_;
  return known->second.get();
}

void ModuleCatalog::Reselect() {
  has_selected_probes_ = false;
  matched_patterns_.clear();
  // Until every chain of tail calls has been followed to its end.
  for (size_t known = SIZE_MAX; std::exchange(known, callees_.size()) != callees_.size();) {
    for (const auto& [key, module] : modules_) Select(*module);
  }
}

void ModuleCatalog::ForgetUnused(size_t spare) {
  std::vector<std::pair<uint64_t, uint64_t>> unused;
  for (const auto& [key, module] : modules_) {
    if (module.use_count() == 1) unused.emplace_back(module->last_found, key);
  }
  std::ranges::sort(unused);
  for (size_t i = 0; i + spare < unused.size(); ++i) modules_.erase(unused[i].second);
}

std::vector<probes::ProbeChoice> ModuleCatalog::Choose(const Module& module,
                                                       std::span<const probes::ProbeRef> group,
                                                       std::span<const probes::ParsedRule> rules) {
  std::vector<EventClass> classes;
  classes.reserve(group.size());
  for (const probes::ProbeRef& probe : group) {
    const EventClass& event = classes.emplace_back(module.table.Describe(probe));
    for (const EventRule& rule : options_.rules) {
      if (!matched_patterns_.contains(rule.pattern) && PatternNamesEvent(rule.pattern, event))
        matched_patterns_.insert(rule.pattern);
      has_selected_probes_ = has_selected_probes_ || rule.Matches(event);
    }
  }
  return probes::ChooseProbes(module.table, group, classes, rules, options_.deref,
                              options_.contexts);
}

void ModuleCatalog::Select(Module& module) {
  const std::span<const probes::ProbeRef> all = module.table.probes();
  module.flags.resize(all.size());
  module.needs_plan.resize(all.size());
  module.was_enabled.resize(all.size());
  module.codecs.resize((all.size() / abi::kIdsPerPage + 1) * abi::kIdsPerPage);
  if (const ContextSet contexts = CapturedContexts(options_.contexts);
      std::exchange(module.contexts, contexts) != contexts) {
    for (auto& codec : module.codecs) codec.reset();
  }

  // A thread may have seen a flag as it was before, so every probe gets a plan that is right for it
  // now, whether its flag says so or not, and one that is turned off keeps its `planned`.
  std::string plans(abi::PaddedSize(all.size() * sizeof(uint32_t)), '\0');
  std::unordered_map<std::string, uint32_t> plan_offsets;
  const std::string plan_when_off = probes::EventFormat().Plan(probes::RulesThatTakeNothing());
  const auto install = [&](size_t i, const probes::ProbeChoice& choice) {
    const std::string plan =
        choice.is_enabled
            ? probes::MakeEventFormat(module.table, all[i], options_.deref).Plan(choice.rules)
            : plan_when_off;
    const auto [place, is_new] = plan_offsets.try_emplace(plan, plans.size());
    if (is_new) plans += plan;
    std::memcpy(&plans[i * sizeof(uint32_t)], &place->second, sizeof(uint32_t));
    module.flags[i].enabled = choice.is_enabled ? 1 : 0;
    if (!choice.is_enabled) return;
    module.flags[i].planned = plan.size() > sizeof(abi::ReadPlan) ? 1 : 0;
    module.needs_plan[i] = !choice.rules.empty();
    module.was_enabled[i] = true;
  };

  const std::vector<probes::ParsedRule> rules(options_.rules.begin(), options_.rules.end());
  const EventRule everything;
  const std::vector<probes::ParsedRule> for_callees = {probes::ParsedRule(everything)};
  for (size_t first = 0, end = 0; first < all.size(); first = end) {
    while (end < all.size() && all[end].group == all[first].group) ++end;
    if (all[first].group == nullptr) continue;
    const abi::ProbeGroup& group = *all[first].group;
    const bool is_callee = !callees_.empty() && !group.IsHandWritten() &&
                           group.kind != abi::GroupKind::kCall &&
                           callees_.contains(abi::SymbolKey(group.Stem()));
    const auto choices =
        Choose(module, all.subspan(first, end - first), is_callee ? for_callees : rules);
    const bool lacked_exits = LacksExits(module, first);
    for (size_t i = first; i < end; ++i) install(i, choices[i - first]);
    if (lacked_exits && !LacksExits(module, first)) module.codecs[first].reset();
    if (options_.follows_tail_calls && module.flags[first].enabled != 0)
      callees_.insert(group.tail_callees.begin(), group.tail_callees.end());
  }
  const auto is_planned = [](abi::Flag flag) { return flag.planned != 0; };
  if (plans == module.plans ||
      (module.plans.empty() && std::ranges::none_of(module.flags, is_planned)))
    return;
  ++module.plans_version;
  module.plans = std::move(plans);
}

const ProbeCodec* ModuleCatalog::MakeCodec(Module& module, uint32_t flag,
                                           Declarations& declarations) {
  if (flag >= module.flags.size() || !module.was_enabled[flag]) return nullptr;
  const probes::ProbeRef& probe = module.table.probes()[flag];
  probes::EventFormat format = probes::MakeEventFormat(module.table, probe, options_.deref);
  EventClass event = module.table.Describe(probe);
  event.fields = std::move(format.fields);
  event.contexts = module.contexts;
  event.lacks_exits = event.role == EventRole::kEntry && LacksExits(module, flag);

  ProbeCodec codec;
  codec.words_size = format.words_size;
  codec.frame_shift = probe.frame_shift;
  codec.has_marks = event.HasMarks();
  if (event.role == EventRole::kTailReturn) {
    codec.form = ProbeCodec::Form::kTailReturn;
  } else if (!codec.has_marks && FindWordSizes(format, codec.sizes)) {
    codec.form = ProbeCodec::Form::kWords;
  } else {
    codec.format = std::make_unique<probes::EventFormat>(std::move(format));
  }

  codec.contexts = event.contexts;
  if (!codec.contexts.empty())
    codec.inner_form = std::exchange(codec.form, ProbeCodec::Form::kWithContexts);
  codec.class_id = declarations.ClassId(event);
  declarations.ClaimCalls(event, options_.channel);
  module.codecs[flag] = std::make_unique<ProbeCodec>(std::move(codec));
  return module.codecs[flag].get();
}

std::vector<std::string> ModuleCatalog::UnmatchedPatterns() const {
  std::vector<std::string> patterns;
  for (const EventRule& rule : options_.rules) {
    if (rule.pattern != "*" && !matched_patterns_.contains(rule.pattern))
      patterns.push_back(rule.pattern);
  }
  return patterns;
}

std::vector<std::string> ModuleCatalog::FindDoubts(std::span<const EventRule> rules) const {
  if (rules.empty() || rules[0].filter.empty()) return {};
  const std::string& source = rules[0].filter;
  const auto parsed = filter::Expression::Parse(source);
  if (!parsed) return parsed.error().Lines(source);
  std::vector<std::pair<const probes::ProbeTable*, probes::ProbeRef>> tested;
  for (const auto& [key, module] : modules_) {
    const std::vector<probes::ProbeRef>& all = module->table.probes();
    for (size_t i = 0, first = 0; i < all.size(); ++i) {
      if (all[i].group != all[first].group) first = i;
      if (all[i].probe == nullptr) continue;
      const EventClass event = module->table.Describe(all[i]);
      if (std::ranges::none_of(rules, [&](const EventRule& rule) { return rule.Matches(event); }))
        continue;
      tested.emplace_back(&module->table, all[i]);
      // An exit can be taken for its entry's arguments.
      if (i != first) tested.emplace_back(&module->table, all[first]);
    }
  }
  const auto make_resolver = [&](size_t i) {
    return std::make_unique<probes::ProbeOperands>(*tested[i].first, tested[i].second,
                                                   options_.deref);
  };
  std::vector<std::string> lines;
  for (const filter::Diagnostic& doubt : filter::Audit(*parsed, tested.size(), make_resolver))
    std::ranges::move(doubt.Lines(source), std::back_inserter(lines));
  return lines;
}

}  // namespace weft::recording
