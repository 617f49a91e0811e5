#include "triggers/watch_channel.h"

#include "recording/clock_map.h"
#include "schema/context.h"
#include "triggers/event_details.h"

namespace weft::triggers {
namespace {

// Short, so that a flight recorder still holds what a trigger is about.
constexpr uint64_t kFlushPeriod = 5'000'000;
constexpr size_t kMaxCallees = 4096;

// Each trigger's filter runs again here, to tell whose event it is.
ContextSet ContextsFor(const std::map<std::string, control::Condition>& conditions) {
  ContextSet contexts;
  for (const auto& [trigger, condition] : conditions) {
    if (const auto filter = filter::Expression::Parse(condition.rule.rule.filter)) {
      for (const ContextType type : filter::ContextsIn(*filter)) contexts.Add(type);
    }
    for (const std::string& capture : condition.captures) {
      for (const ContextType type : CheckCapture(capture).value_or(ContextSet()))
        contexts.Add(type);
    }
  }
  return StoredContexts(contexts);
}

}  // namespace

WatchChannel::WatchChannel(sessions::DomainDriver& driver, control::Domain domain,
                           EventWatch::Callbacks callbacks,
                           std::function<void(const Error&)> on_notice)
    : driver_(driver),
      callbacks_(std::move(callbacks)),
      on_notice_(std::move(on_notice)),
      config_{.name = "triggers", .domain = domain, .overwrite = false} {
  callbacks_.on_unknown_callee = [this](uint32_t key) {
    if (key != 0 && callees_.size() < kMaxCallees && callees_.insert(key).second)
      new_callees_.push_back(key);
  };
}

void WatchChannel::End() {
  if (source_ != nullptr) {
    source_->Finish();
    (void)watch_->Advance(recording::MonotonicNow());
  }
  source_ = nullptr;
  declarations_.reset();
  watch_.reset();
  callees_.clear();
  new_callees_.clear();
}

Result<> WatchChannel::Set(const std::map<std::string, control::Condition>& conditions) {
  control::ChannelConfig config = config_;
  config.rules.clear();
  config.contexts.clear();
  bool has_slow_calls = false;
  for (const auto& [trigger, condition] : conditions) {
    config.rules.push_back(condition.rule);
    has_slow_calls |= condition.kind == control::Condition::Kind::kSlowCall;
  }
  for (const ContextType type : ContextsFor(conditions)) {
    WEFT_TRY(driver_.CheckContext(type));
    config.contexts.emplace_back(ContextName(type));
  }

  if (conditions.empty() || config.contexts != config_.contexts ||
      has_slow_calls != has_slow_calls_)
    End();
  config_ = std::move(config);
  has_slow_calls_ = has_slow_calls;
  if (conditions.empty()) return {};
  if (source_ != nullptr) {
    Flush(recording::MonotonicNow());  // Earlier events are for the earlier triggers only.
    watch_->SetConditions(conditions);
    return source_->Update(config_, {});
  }
  watch_.emplace(callbacks_).SetConditions(conditions);
  declarations_.emplace(*watch_);
  WEFT_TRY_VALUE(source, driver_.Start({.config = config_,
                                        .trackers = {},
                                        .index = 0,
                                        .declarations = *declarations_,
                                        .follows_tail_calls = has_slow_calls,
                                        .on_notice = on_notice_}));
  source_ = std::move(source);
  return {};
}

void WatchChannel::Flush(uint64_t now) {
  source_->Service(true);
  (void)watch_->Advance(now);
  next_flush_ = now + kFlushPeriod;
  for (const uint32_t key : std::exchange(new_callees_, {})) source_->FollowCallee(key);
}

bool WatchChannel::Service(uint64_t now) {
  if (source_ == nullptr) return false;
  const bool busy = source_->Service(false);
  if (now >= next_flush_) Flush(now);
  return busy;
}

}  // namespace weft::triggers
