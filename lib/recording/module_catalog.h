// The modules that a recording has met, each read once however many processes load it.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "probes/group_rules.h"
#include "recording/options.h"
#include "schema/declarations.h"

namespace weft::recording {

// How one probe's records become events. Made when its first record is met.
struct ProbeCodec {
  enum class Form : uint8_t {
    kWords,  // The first `sizes[i]` bytes of each word.
    kTailReturn,
    kGeneral,
    kWithContexts,  // Then as `inner_form` says.
  };

  uint32_t class_id = 0;
  uint32_t words_size = 0;
  uint32_t frame_shift = 0;
  Form form = Form::kGeneral;
  Form inner_form = Form::kGeneral;
  bool has_marks = false;
  ContextSet contexts;
  uint8_t sizes[abi::kMaxRegisterWords] = {};
  std::unique_ptr<probes::EventFormat> format;
};

struct Module : std::enable_shared_from_this<Module> {
  Module(uint64_t key, probes::ProbeTable table, std::vector<probes::ModuleImage::Entry> entries)
      : key(key), table(std::move(table)), entries(std::move(entries)) {}

  // What a probe's flag is to be in a process. One that could not be given the plans runs no filter
  // and captures no context, so a probe that needs either stays off there.
  abi::Flag FlagFor(size_t index, bool has_plans) const {
    if (has_plans) return flags[index];
    return {.enabled = flags[index].enabled != 0 && !needs_plan[index]};
  }

  uint64_t key;
  probes::ProbeTable table;
  std::vector<probes::ModuleImage::Entry> entries;
  std::vector<abi::Flag> flags;  // 1 for what is selected, and for what has a plan.
  std::vector<bool> needs_plan;
  std::string plans;
  uint32_t plans_version = 0;  // Counts changes to `plans`.

  // The rest is the catalog's and the directory's.
  std::vector<bool> was_enabled;  // At any time, so that a ring may hold its records.
  // By flag, and padded to a whole page of ids. Null until the probe's first record.
  std::vector<std::unique_ptr<const ProbeCodec>> codecs;
  ContextSet contexts;  // Those of the codecs.
  uint64_t last_found = 0;
};

class ModuleCatalog {
 public:
  explicit ModuleCatalog(const Options& options) : options_(options) {}

  Result<Module*> Find(pid_t pid, const abi::ModuleEntry& entry);
  // Makes every module's flags and plans agree with the options again.
  void Reselect();
  // Drops the modules that no ProbeDirectory holds, but for the `spare` that were found last.
  void ForgetUnused(size_t spare);
  // Null unless that probe is or has been selected. Declares its class.
  const ProbeCodec* MakeCodec(Module& module, uint32_t flag, Declarations& declarations);

  // Options::follows_tail_calls, for a jump through a pointer. Call Reselect after it.
  bool AddCallee(uint32_t symbol_key) { return callees_.insert(symbol_key).second; }
  // When it grows, modules that were met before may have more to select.
  size_t callee_count() const { return callees_.size(); }

  bool has_modules() const { return !modules_.empty(); }
  bool has_selected_probes() const { return has_selected_probes_; }
  std::vector<std::string> UnmatchedPatterns() const;
  // Why the rule's filter can take no event of the modules met so far, such as a field that none
  // has, as lines with a caret. Empty if it can, or if the rule names no probe.
  std::vector<std::string> FindDoubts(const EventRule& rule) const {
    return FindDoubts({&rule, 1});
  }
  // The same for rules that share one filter, taken together.
  std::vector<std::string> FindDoubts(std::span<const EventRule> rules) const;

 private:
  void Select(Module& module);
  std::vector<probes::ProbeChoice> Choose(const Module& module,
                                          std::span<const probes::ProbeRef> group,
                                          std::span<const probes::ParsedRule> rules);

  const Options& options_;
  std::map<uint64_t, std::shared_ptr<Module>> modules_;
  std::set<std::string> matched_patterns_;
  std::set<uint32_t> callees_;
  bool has_selected_probes_ = false;
  uint64_t find_count_ = 0;
};

}  // namespace weft::recording
