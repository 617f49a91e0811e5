#include "triggers/event_watch.h"

#include <algorithm>

#include "recording/clock_map.h"
#include "schema/context_layout.h"
#include "sessions/domain.h"
#include "triggers/event_details.h"

namespace weft::triggers {
namespace {

using Kind = control::Condition::Kind;

constexpr uint64_t kPlaceRestTime = 1'000'000'000;

// A rule names a system call without the start of its events' names.
bool Takes(const control::RuleConfig& config, const EventClass& event) {
  if (event.provider == sessions::kCalleeProvider) return false;
  const bool wants_system_calls = config.kind == control::RuleConfig::Kind::kSyscall;
  for (const std::string_view side : {"entry", "exit"}) {
    const std::string prefix = fmt::format("syscall_{}_", side);
    if (!event.module.empty() || !event.provider.empty() || !event.subject.starts_with(prefix))
      continue;
    return wants_system_calls && (config.location.empty() || config.location == side) &&
           config.rule.Matches({.subject = event.subject.substr(prefix.size())});
  }
  return !wants_system_calls && config.rule.Matches(event);
}

}  // namespace

void EventWatch::SetConditions(const std::map<std::string, control::Condition>& conditions) {
  watched_.clear();
  watches_calls_ = false;
  for (const auto& [trigger, condition] : conditions) {
    Watched& watched = watched_.emplace_back(Watched{trigger, condition});
    if (auto parsed = filter::Expression::Parse(condition.rule.rule.filter))
      watched.filter = std::move(*parsed);
    watches_calls_ |= condition.kind == Kind::kSlowCall;
  }
  for (size_t i = 0; i < bindings_.size(); ++i) bindings_[i] = Bind(catalog_.classes[i]);
}

std::vector<EventWatch::Binding> EventWatch::Bind(const EventClass& event) const {
  std::vector<Binding> bindings;
  for (const Watched& watched : watched_) {
    if (!Takes(watched.condition.rule, event)) continue;
    Binding binding{&watched};
    if (watched.filter) binding.filter = filter::EventFilter::Bind(*watched.filter, event);
    if (!binding.filter || binding.filter->CanMatch()) bindings.push_back(std::move(binding));
  }
  return bindings;
}

Result<> EventWatch::DeclareClass(uint32_t /*id*/, const EventClass& event) {
  // Ids stay in step even if this one is refused.
  const Result<> checked = CheckEventClass(event);
  shapes_.emplace_back(catalog_.classes.emplace_back(checked ? event : EventClass{}));
  bindings_.push_back(Bind(catalog_.classes.back()));
  return checked;
}

Result<> EventWatch::DeclareProcess(const ProcessInfo& process) {
  const auto [place, is_new] = places_.try_emplace(process.index, catalog_.processes.size());
  if (is_new && !free_places_.empty() &&
      free_places_.front().first + kPlaceRestTime < advanced_time_) {
    place->second = free_places_.front().second;
    free_places_.pop_front();
  } else if (is_new) {
    catalog_.processes.emplace_back();
  }
  catalog_.processes[place->second] = process;
  catalog_.processes[place->second].index = place->second;
  return {};
}

void EventWatch::ReleaseProcess(uint32_t process) {
  const uint64_t now = recording::MonotonicNow();
  const uint32_t place = places_.extract(process).mapped();
  std::optional<uint64_t>& end_time = catalog_.processes[place].end_time;
  end_time = end_time.value_or(now);
  free_places_.emplace_back(now, place);
}

Result<> EventWatch::WritePacket(const Packet& packet) {
  Packet placed = packet;
  placed.process = places_.at(packet.process);
  merger_.Add(placed);
  return {};
}

Result<> EventWatch::WriteGap(const Gap& gap) {
  Gap placed = gap;
  const auto place = places_.find(gap.process);
  placed.process = place != places_.end() ? place->second : kAnyProcess;
  merger_.Add(placed);
  return {};
}

Result<> EventWatch::Advance(uint64_t time) {
  struct Visitor final : EventVisitor {
    explicit Visitor(EventWatch& watch) : watch(watch) {}
    bool OnEvents(std::span<const Event> events) override {
      watch.Match(events);
      return true;
    }
    bool OnGap(const Gap& gap) override { return watch.builder_.OnGap(gap); }
    EventWatch& watch;
  } visitor(*this);
  for (const Gap& gap : merger_.Drain(time, shapes_, visitor)) callbacks_.on_missed(gap.lost);
  builder_.Settle(time);
  advanced_time_ = time;
  return {};
}

bool EventWatch::Passes(const Binding& binding, const Event& event) const {
  const ProcessInfo& process = catalog_.processes[event.process];
  return !binding.filter ||
         binding.filter->Matches(event.body(), {process.pid, event.tid, event.cpu, process.name});
}

void EventWatch::Match(std::span<const Event> events) {
  for (const Event& event : events) {
    for (const Binding& binding : bindings_[event.class_index]) {
      const control::Condition& condition = binding.watched->condition;
      if (condition.kind != Kind::kEventMatches || event.time < start_time_ ||
          !Passes(binding, event))
        continue;
      callbacks_.on_met(binding.watched->trigger, event.time, [&](sessions::Notification& out) {
        out.Add("event", catalog_.classes[event.class_index].Name());
        DescribeEvent(out, catalog_, event, "fields", condition.captures);
      });
    }
  }
  if (watches_calls_) builder_.OnEvents(events);
}

void EventWatch::OnTailReturn(const analysis::Thread&, std::span<const analysis::Call>,
                              const Event& event) {
  const Bytes body = event.body();
  if (body.size() >= sizeof(uint32_t))
    callbacks_.on_unknown_callee(LoadUnchecked<uint32_t>(&body[body.size() - sizeof(uint32_t)]));
}

void EventWatch::OnEnd(const analysis::Thread& thread, std::span<const analysis::Call> stack) {
  const analysis::Call& call = stack.back();
  // Across a gap, the exit may be another call's.
  if (!call.has_entry() || call.end < start_time_ || call.spans_gap ||
      call.outcome == analysis::Outcome::kSuspended)
    return;
  const Event entry{
      call.first_begin, call.arguments.data(), static_cast<uint32_t>(call.arguments.size()),
      call.entry_class, thread.process,        thread.tid};
  for (const Binding& binding : bindings_[call.entry_class]) {
    const control::Condition& condition = binding.watched->condition;
    if (condition.kind != Kind::kSlowCall || !Passes(binding, entry)) continue;
    if (call.running_time() <= condition.duration) {
      if (call.outcome == analysis::Outcome::kTailCall) callbacks_.on_missed(1);
      continue;
    }
    callbacks_.on_met(binding.watched->trigger, call.end, [&](sessions::Notification& out) {
      out.Add("function", catalog_.classes[call.entry_class].subject);
      out.Add("duration_ns", call.running_time());
      out.AddJson("at_least", call.is_lower_bound() ? "true" : "false");
      DescribeEvent(out, catalog_, entry, "args", condition.captures);
    });
  }
}

}  // namespace weft::triggers
