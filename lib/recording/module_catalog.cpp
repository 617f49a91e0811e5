#include "recording/module_catalog.h"

#include <xxhash.h>

#include <algorithm>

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
  for (const auto& [key, module] : modules_) Select(*module);
}

void ModuleCatalog::ForgetUnused(size_t spare) {
  std::vector<std::pair<uint64_t, uint64_t>> unused;
  for (const auto& [key, module] : modules_) {
    if (module.use_count() == 1) unused.emplace_back(module->last_found, key);
  }
  std::ranges::sort(unused);
  for (size_t i = 0; i + spare < unused.size(); ++i) modules_.erase(unused[i].second);
}

void ModuleCatalog::Select(Module& module) {
  const std::vector<probes::ProbeRef>& all = module.table.probes();
  module.flags.assign(all.size(), {});
  module.needs_plan.assign(all.size(), false);
  module.was_enabled.resize(all.size());
  module.codecs.resize((all.size() / abi::kIdsPerPage + 1) * abi::kIdsPerPage);
  std::string plans(abi::PaddedSize(all.size() * sizeof(uint32_t)), '\0');
  std::unordered_map<std::string, uint32_t> plan_offsets;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].probe == nullptr) continue;
    const EventClass event = module.table.Describe(all[i]);
    for (const EventRule& rule : options_.rules) {
      if (PatternNamesEvent(rule.pattern, event)) matched_patterns_.insert(rule.pattern);
      if (rule.Matches(event)) module.flags[i].enabled = 1;
    }
    if (module.flags[i].enabled == 0) continue;
    has_selected_probes_ = true;
    module.was_enabled[i] = true;

    const std::string plan = probes::MakeEventFormat(module.table, all[i], options_.deref).Plan();
    if (plan.empty()) continue;
    const auto [place, is_new] = plan_offsets.emplace(plan, plans.size());
    if (is_new) plans += plan;
    std::memcpy(&plans[i * sizeof(uint32_t)], &place->second, sizeof(uint32_t));
    module.flags[i].planned = 1;
  }
  if (plan_offsets.empty()) plans.clear();
  if (plans != module.plans) ++module.plans_version;
  module.plans = std::move(plans);
}

const ProbeCodec* ModuleCatalog::MakeCodec(Module& module, uint32_t flag,
                                           Declarations& declarations) {
  if (flag >= module.flags.size() || !module.was_enabled[flag]) return nullptr;
  const probes::ProbeRef& probe = module.table.probes()[flag];
  probes::EventFormat format = probes::MakeEventFormat(module.table, probe, options_.deref);
  EventClass event = module.table.Describe(probe);
  event.fields = std::move(format.fields);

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

  codec.class_id = declarations.ClassId(event);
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

std::vector<EventClass> ModuleCatalog::ClassesOf(const EventRule& rule) const {
  std::vector<EventClass> classes;
  for (const auto& [key, module] : modules_) {
    for (const probes::ProbeRef& probe : module->table.probes()) {
      if (probe.probe == nullptr) continue;
      EventClass event = module->table.Describe(probe);
      if (!rule.Matches(event)) continue;
      event.fields = probes::MakeEventFormat(module->table, probe, options_.deref).fields;
      classes.push_back(std::move(event));
    }
  }
  return classes;
}

}  // namespace weft::recording
