// The sink behind triggers on events and on slow calls. It stores nothing.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "analysis/call_builder.h"
#include "analysis/packet_merger.h"
#include "control/trigger_config.h"
#include "sessions/notification.h"

namespace weft::triggers {

// Adds what there is to say of an occurrence. Called only if somebody is to hear it.
using Describe = std::function<void(sessions::Notification&)>;

class EventWatch final : public TraceSink, analysis::CallVisitor {
 public:
  struct Callbacks {
    std::function<void(const std::string& trigger, uint64_t time, const Describe&)> on_met;
    std::function<void(uint64_t count)> on_missed;
    // A watched call has ended in a jump to a function whose events are not taken.
    std::function<void(uint32_t symbol_key)> on_unknown_callee;
  };

  explicit EventWatch(Callbacks callbacks)
      : callbacks_(std::move(callbacks)),
        selection_(catalog_),
        builder_(catalog_, selection_, *this) {}

  // By the names of their triggers. Their filters have been checked.
  void SetConditions(const std::map<std::string, control::Condition>& conditions);

  // Earlier events meet no condition.
  void SetStart(uint64_t time) { start_time_ = time; }

  Result<> DeclareClass(uint32_t id, const EventClass& event) override;
  Result<> DeclareProcess(const ProcessInfo& process) override;
  void ReleaseProcess(uint32_t process) override;
  Result<> NameThread(uint32_t, int32_t, const std::string&) override { return {}; }
  Result<> AddNotice(const std::string&) override { return {}; }
  Result<> WritePacket(const Packet& packet) override;
  Result<> WriteGap(const Gap& gap) override;
  Result<> Advance(uint64_t time) override;
  Result<> Close(uint64_t /*time*/) override { return Advance(UINT64_MAX); }
  SinkTotals Totals() const override { return {}; }

 private:
  struct Watched {
    std::string trigger;
    control::Condition condition;
    std::optional<filter::Expression> filter;
  };
  // A condition that events of one class can meet.
  struct Binding {
    const Watched* watched;
    std::optional<filter::EventFilter> filter;
  };

  void Match(std::span<const Event> events);
  void OnGap(const Gap& gap) override { callbacks_.on_missed(gap.lost); }
  void OnEnd(const analysis::Thread& thread, std::span<const analysis::Call> stack) override;
  void OnTailReturn(const analysis::Thread& thread, std::span<const analysis::Call> stack,
                    const Event& event) override;

  std::vector<Binding> Bind(const EventClass& event) const;
  bool Passes(const Binding& binding, const Event& event) const;

  Callbacks callbacks_;
  std::deque<Watched> watched_;
  bool watches_calls_ = false;
  std::vector<std::vector<Binding>> bindings_;  // By class.
  // A daemon meets processes without end, so their places in the catalog are used again.
  std::unordered_map<uint32_t, uint32_t> places_;
  std::deque<std::pair<uint64_t, uint32_t>> free_places_;  // With the time since when.
  uint64_t start_time_ = 0;
  uint64_t advanced_time_ = 0;
  Catalog catalog_;
  std::vector<EventShape> shapes_;
  analysis::Selection selection_;
  analysis::CallBuilder builder_;
  analysis::PacketMerger merger_;
};

}  // namespace weft::triggers
