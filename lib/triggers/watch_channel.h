// The one channel, in one domain, that feeds all triggers on events and calls.
#pragma once

#include "sessions/domain.h"
#include "triggers/event_watch.h"

namespace weft::triggers {

class WatchChannel {
 public:
  WatchChannel(sessions::DomainDriver& driver, control::Domain domain,
               EventWatch::Callbacks callbacks, std::function<void(const Error&)> on_notice);
  WatchChannel(const WatchChannel&) = delete;
  WatchChannel& operator=(const WatchChannel&) = delete;
  ~WatchChannel() { End(); }

  // By the names of their triggers. With none, it holds no slot.
  Result<> Set(const std::map<std::string, control::Condition>& conditions);
  bool Service(uint64_t now);

  const sessions::ChannelSource* source() const { return feed_ ? feed_->source.get() : nullptr; }

 private:
  struct Feed {
    explicit Feed(EventWatch::Callbacks callbacks) : watch(std::move(callbacks)) {}

    EventWatch watch;
    Declarations declarations{watch};
    std::unique_ptr<sessions::ChannelSource> source;
  };

  Result<std::unique_ptr<Feed>> Start(const control::ChannelConfig& config, bool has_slow_calls);
  // Returns the time from which its events were not looked at.
  uint64_t End();
  void Flush(uint64_t now);

  sessions::DomainDriver& driver_;
  EventWatch::Callbacks callbacks_;
  std::function<void(const Error&)> on_notice_;
  control::ChannelConfig config_;
  bool has_slow_calls_ = false;
  std::set<uint32_t> callees_;
  std::vector<uint32_t> new_callees_;
  std::unique_ptr<Feed> feed_;
  uint64_t next_flush_ = 0;
};

}  // namespace weft::triggers
