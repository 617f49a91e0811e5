// What sessions and triggers need of a kind of probe.
#pragma once

#include <functional>
#include <memory>

#include "control/session_config.h"
#include "recording/traced_process.h"
#include "schema/declarations.h"
#include "schema/event_source.h"

namespace weft::sessions {

// The provider of events that are taken only to see a tail call end. They meet no condition.
inline constexpr char kCalleeProvider[] = "(callee)";

// Everything but `config` and `trackers` outlasts the source.
struct ChannelSetup {
  const control::ChannelConfig& config;  // Checked. Its `overwrite` is set.
  const control::Trackers& trackers;
  uint32_t index;  // For each Packet and Gap.
  Declarations& declarations;
  // Only snapshots are taken, so it may keep events back until Collect.
  bool is_flight_recorder = false;
  // The functions that a selected one ends by jumping to are wanted too.
  bool follows_tail_calls = false;
  // Nothing needs its events while it records, so they may go to trace hardware.
  bool may_use_hardware = false;
  // For what it has also told the sink. An error's code is EBUSY if slots have run out.
  std::function<void(const Error&)> on_notice;
};

// One channel, while it records.
class ChannelSource : public EventSource {
 public:
  // Its rules or the trackers have changed. After an error, it goes on as before.
  virtual Result<> Update(const control::ChannelConfig& config,
                          const control::Trackers& trackers) = 0;
  // Delivers all that has been captured.
  virtual void Collect() { Service(true); }
  // A tail call has gone to the function with this symbol key.
  virtual void FollowCallee(uint32_t /*key*/) {}
  // Warnings about its rules, in the light of the programs that it has met.
  virtual std::vector<std::string> Doubts() const { return {}; }
  // Of its rules, in the same light. Unlike Doubts, it takes little time.
  virtual std::vector<std::string> UnmatchedPatterns() const { return {}; }

  virtual recording::BufferUsage Usage() const = 0;
  virtual size_t process_count() const = 0;
};

class DomainDriver {
 public:
  virtual ~DomainDriver() = default;

  // Refuses a rule that can never work. Otherwise returns lines of warnings.
  virtual Result<std::vector<std::string>> CheckRule(const control::RuleConfig& rule) = 0;
  // Shows the events that a checked rule would take now, with all the fields that can be had, until
  // `is_enough` returns true. Returns false if there is no program to ask.
  virtual bool ForEachEvent(const control::RuleConfig& rule,
                            const std::function<bool(const EventClass&)>& is_enough) = 0;
  virtual Result<> CheckContext(ContextType type) const = 0;
  virtual Result<std::unique_ptr<ChannelSource>> Start(const ChannelSetup& setup) = 0;
};

struct Domains {
  DomainDriver& Of(control::Domain domain) const {
    return domain == control::Domain::kUser ? user : kernel;
  }

  DomainDriver& user;
  DomainDriver& kernel;
};

// The warning of a pattern that names no event.
std::string NoMatchFor(const std::string& pattern);
// Whether the trackers let a process through. `pid` is as the daemon sees it.
bool IsTracked(const control::Trackers& trackers, pid_t pid,
               const recording::ProcessStatus& status);
// Of a checked channel.
ContextSet ContextsOf(const control::ChannelConfig& channel);
probes::Deref DerefOf(const control::ChannelConfig& channel);
// The size of one of its rings, or 0 for the default.
uint64_t RingSizeOf(const control::ChannelConfig& channel);
// For each process, unless a channel's size is given.
inline constexpr uint64_t kDefaultBudget = uint64_t{16} << 20;

}  // namespace weft::sessions
