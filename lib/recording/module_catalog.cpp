#include "recording/module_catalog.h"

#include <xxhash.h>

#include <algorithm>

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

ModuleCatalog::ModuleCatalog(const Options& options)
    : options_(options), matched_(options.selector.include.size()) {}

Result<Module*> ModuleCatalog::Find(pid_t pid, const abi::ModuleEntry& entry) {
  auto known = modules_.find(entry.schema_key);
  if (known == modules_.end()) {
    WEFT_TRY_VALUE(file, options_.module_finder->Locate(pid, entry));
    const uint64_t key = XXH3_64bits(file.identity.data(), file.identity.size()) | 1;
    known = modules_.find(key);
    if (known == modules_.end()) {
      WEFT_TRY_VALUE(image, options_.module_finder->Load(pid, entry, file));
      WEFT_TRY_VALUE(table, probes::ProbeTable::Parse(image));
      known = modules_.emplace(key, Module{key, std::move(table), std::move(image.entries)}).first;
      Select(known->second);
    }
  }
  if (known->second.flags.size() != entry.flag_count) return Fail("its control page is damaged");
  return &known->second;
}

void ModuleCatalog::Select(Module& module) {
  const std::vector<probes::ProbeRef>& all = module.table.probes();
  module.flags.resize(all.size());
  module.codecs.resize((all.size() / abi::kIdsPerPage + 1) * abi::kIdsPerPage);
  module.plans.assign(abi::PaddedSize(all.size() * sizeof(uint32_t)), '\0');
  std::unordered_map<std::string, uint32_t> plan_offsets;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].probe == nullptr) continue;
    const EventClass event = module.table.Describe(all[i]);
    for (size_t j = 0; j < matched_.size(); ++j) {
      matched_[j] = matched_[j] || PatternNamesEvent(options_.selector.include[j], event);
    }
    if (!options_.selector.Selects(event)) continue;
    has_selected_probes_ = true;
    module.flags[i].enabled = 1;

    const std::string plan = probes::MakeEventFormat(module.table, all[i], options_.deref).Plan();
    if (plan.empty()) continue;
    const auto [place, is_new] = plan_offsets.emplace(plan, module.plans.size());
    if (is_new) module.plans += plan;
    std::memcpy(&module.plans[i * sizeof(uint32_t)], &place->second, sizeof(uint32_t));
    module.flags[i].planned = 1;
  }
  if (plan_offsets.empty()) module.plans = {};
}

const ProbeCodec* ModuleCatalog::MakeCodec(Module& module, uint32_t flag, TraceSink& sink) {
  if (flag >= module.flags.size() || module.flags[flag].enabled == 0) return nullptr;
  const probes::ProbeRef& probe = module.table.probes()[flag];
  probes::EventFormat format = probes::MakeEventFormat(module.table, probe, options_.deref);
  EventClass event = module.table.Describe(probe);
  event.fields = std::move(format.fields);

  ProbeCodec& codec = *codecs_.emplace_back(std::make_unique<ProbeCodec>());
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

  const auto [first, last] = classes_.equal_range(event.Name());
  const auto same =
      std::find_if(first, last, [&](const auto& known) { return known.second.second == event; });
  codec.class_id = same != last ? same->second.first : classes_.size();
  if (same == last) {
    // A sink that fails goes on failing, so the recorder hears of it at the end of the pass.
    (void)sink.DeclareClass(codec.class_id, event);
    classes_.emplace(event.Name(), std::pair(codec.class_id, event));
  }
  return module.codecs[flag] = &codec;
}

std::vector<std::string> ModuleCatalog::UnmatchedPatterns() const {
  std::vector<std::string> patterns;
  for (size_t i = 0; i < matched_.size(); ++i) {
    if (!matched_[i]) patterns.push_back(options_.selector.include[i]);
  }
  return patterns;
}

}  // namespace weft::recording
