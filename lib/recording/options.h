#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>

#include "abi/control.h"
#include "probes/event_format.h"
#include "schema/context_set.h"
#include "schema/event_rule.h"
#include "schema/stack_source.h"
#include "schema/trace_sink.h"

namespace weft::recording {

class Hardware;

// Finds the file behind a process's module.
class ModuleFinder {
 public:
  struct File {
    std::string path;           // As the process knows it.
    std::string readable_path;  // As the recorder can open it, or empty.
    std::string identity;       // Changes when the file does.
  };

  virtual ~ModuleFinder() = default;
  virtual Result<File> Locate(pid_t pid, const abi::ModuleEntry& entry) = 0;
  virtual Result<probes::ModuleImage> Load(pid_t pid, const abi::ModuleEntry& entry,
                                           const File& file) = 0;
  // Null if it cannot unwind.
  virtual std::unique_ptr<StackSource> OpenStacks(pid_t /*pid*/) { return nullptr; }
};

// Sizes are rounded to what rings allow.
struct BufferSizes {
  uint64_t budget = uint64_t{64} << 20;  // For each process.
  uint64_t ring = 0;                     // For each of its CPUs, in place of the budget. Or 0.
  uint64_t sub_buffer = 0;               // 0 for a sixteenth of a ring.
  uint64_t least_sub_buffer = 0;
};

struct Options {
  // After either of these changes, call ModuleCatalog::Reselect. Contexts may change only while
  // the rings are empty.
  std::vector<EventRule> rules;
  ContextSet contexts;
  uint32_t channel = 0;  // For every Packet and Gap.
  probes::Deref deref = probes::Deref::kDefault;
  abi::FullPolicy policy = abi::FullPolicy::kBlock;
  BufferSizes buffers;
  // Events stay in the rings until their process ends, or they are asked for.
  bool holds_events = false;
  bool is_daemon = false;
  // Also takes the functions that a selected one ends by jumping to, so that its end is known.
  bool follows_tail_calls = false;
  uint32_t block_timeout_ms = 2000;
  uint64_t max_flush_period = UINT64_MAX;  // For live viewers, in nanoseconds.
  bool ignore_seccomp = false;

  ModuleFinder* module_finder = nullptr;
  Hardware* hardware = nullptr;  // If set, it takes the place of the rings.
  // Called once nothing stands in the way of recording, so that a mistake destroys no older trace.
  std::function<Result<std::unique_ptr<TraceSink>>(uint64_t start_time)> open_sink;
  // Each is said once, and is also kept in the trace.
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
  std::function<void(const SinkTotals&)> on_progress = [](const SinkTotals&) {};
};

struct Summary {
  SinkTotals totals;
  std::string why_empty;       // Set if there were no events, and no notice has said why.
  std::optional<Error> error;  // What ended the recording early.
  int status = 0;              // The command's, as a shell gives it.
};

}  // namespace weft::recording
