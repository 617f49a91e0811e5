// The modules that a recording has met, each read once however many processes load it.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "recording/options.h"

namespace weft::recording {

// How one probe's records become events. Made when its first record is met.
struct ProbeCodec {
  enum class Form : uint8_t {
    kWords,  // The first `sizes[i]` bytes of each word.
    kTailReturn,
    kGeneral,
  };

  uint32_t class_id = 0;
  uint32_t words_size = 0;
  uint32_t frame_shift = 0;
  Form form = Form::kGeneral;
  bool has_marks = false;
  uint8_t sizes[abi::kMaxRegisterWords] = {};
  std::unique_ptr<probes::EventFormat> format;
};

struct Module {
  uint64_t key;
  probes::ProbeTable table;
  std::vector<probes::ModuleImage::Entry> entries;
  std::vector<abi::Flag> flags;  // 1 for what is selected, and for what has a plan.
  std::string plans;
  // By flag, and padded to a whole page of ids. Null until the probe's first record.
  std::vector<const ProbeCodec*> codecs;
};

class ModuleCatalog {
 public:
  explicit ModuleCatalog(const Options& options);

  Result<Module*> Find(pid_t pid, const abi::ModuleEntry& entry);
  // Null unless that probe is selected. Declares its class.
  const ProbeCodec* MakeCodec(Module& module, uint32_t flag, TraceSink& sink);

  bool has_modules() const { return !modules_.empty(); }
  bool has_selected_probes() const { return has_selected_probes_; }
  std::vector<std::string> UnmatchedPatterns() const;

 private:
  void Select(Module& module);

  const Options& options_;
  std::map<uint64_t, Module> modules_;
  std::vector<bool> matched_;  // For each -e.
  bool has_selected_probes_ = false;
  std::vector<std::unique_ptr<ProbeCodec>> codecs_;
  // Copies of one function in several objects or programs share a class.
  std::unordered_multimap<std::string, std::pair<uint32_t, EventClass>> classes_;
};

}  // namespace weft::recording
