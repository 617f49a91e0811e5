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

Result<std::unique_ptr<WatchChannel::Feed>> WatchChannel::Start(
    const control::ChannelConfig& config, bool has_slow_calls) {
  auto feed = std::make_unique<Feed>(callbacks_);
  WEFT_TRY_VALUE(source, driver_.Start({.config = config,
                                        .trackers = {},
                                        .index = 0,
                                        .declarations = feed->declarations,
                                        .follows_tail_calls = has_slow_calls,
                                        .on_notice = on_notice_}));
  feed->source = std::move(source);
  return feed;
}

uint64_t WatchChannel::End() {
  const uint64_t now = recording::MonotonicNow();
  if (feed_ != nullptr) {
    feed_->source->Finish();
    (void)feed_->watch.Advance(now);
  }
  feed_ = nullptr;
  callees_.clear();
  new_callees_.clear();
  return now + 1;
}

Result<> WatchChannel::Set(const std::map<std::string, control::Condition>& conditions) {
  control::ChannelConfig config = config_;
  config.rules.clear();
  config.contexts.clear();
  config.deref = "default";
  bool has_slow_calls = false;
  for (const auto& [trigger, condition] : conditions) {
    config.rules.push_back(condition.rule);
    // These may name what any pointer leads to.
    if (!condition.rule.rule.filter.empty() || !condition.captures.empty()) config.deref = "all";
    has_slow_calls |= condition.kind == control::Condition::Kind::kSlowCall;
  }
  for (const ContextType type : ContextsFor(conditions)) {
    WEFT_TRY(driver_.CheckContext(type));
    config.contexts.emplace_back(ContextName(type));
  }

  if (conditions.empty()) {
    End();
  } else if (feed_ != nullptr && config.contexts == config_.contexts &&
             config.deref == config_.deref && has_slow_calls == has_slow_calls_) {
    Flush(recording::MonotonicNow());  // Earlier events are for the earlier triggers only.
    WEFT_TRY(feed_->source->Update(config, {}));
  } else {
    // The new one starts before the old one ends, so that no event falls between them.
    Result<std::unique_ptr<Feed>> feed = Start(config, has_slow_calls);
    if (!feed && feed_ != nullptr && feed.error().system_code == EBUSY) {
      on_notice_({"for want of a spare slot, the other triggers have missed a moment's events"});
      End();
      feed = Start(config, has_slow_calls);
    }
    if (!feed) return tl::unexpected(feed.error());
    (*feed)->watch.SetStart(End());
    feed_ = std::move(*feed);
  }
  if (feed_ != nullptr) feed_->watch.SetConditions(conditions);
  config_ = std::move(config);
  has_slow_calls_ = has_slow_calls;
  return {};
}

void WatchChannel::Flush(uint64_t now) {
  feed_->source->Service(true);
  (void)feed_->watch.Advance(now);
  next_flush_ = now + kFlushPeriod;
  for (const uint32_t key : std::exchange(new_callees_, {})) feed_->source->FollowCallee(key);
}

bool WatchChannel::Service(uint64_t now) {
  if (feed_ == nullptr) return false;
  const bool busy = feed_->source->Service(false);
  if (now >= next_flush_) Flush(now);
  return busy;
}

}  // namespace weft::triggers
