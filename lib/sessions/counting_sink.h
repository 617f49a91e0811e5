#pragma once

#include <algorithm>
#include <vector>

#include "control/messages.h"
#include "schema/trace_sink.h"

namespace weft::sessions {

// Passes everything on, and counts it by channel.
class CountingSink final : public TraceSink {
 public:
  explicit CountingSink(TraceSink& next) : next_(next) {}

  const control::ChannelState& Of(uint32_t channel) const { return channels_[channel]; }
  // The events that it has passed on and the next sink has lost, as for want of disk.
  uint64_t Unstored() const {
    const uint64_t lost = next_.Totals().lost;
    return lost - std::min(lost, explained_);
  }
  void ResetLosses() {
    explained_ += Unstored();
    for (control::ChannelState& channel : channels_) channel.events = channel.lost = 0;
  }

  Result<> DeclareChannel(const ChannelInfo& channel) override {
    channels_.resize(channel.index + 1);
    return next_.DeclareChannel(channel);
  }
  Result<> WritePacket(const Packet& packet) override {
    constexpr size_t kPacketHeadSize = 120;
    channels_[packet.channel].events += packet.event_count;
    channels_[packet.channel].bytes += kPacketHeadSize + packet.content.size();
    return next_.WritePacket(packet);
  }
  Result<> WriteGap(const Gap& gap) override {
    channels_[gap.channel].lost += gap.lost;
    explained_ += gap.lost;
    return next_.WriteGap(gap);
  }

  Result<> DeclareClass(uint32_t id, const EventClass& event) override {
    return next_.DeclareClass(id, event);
  }
  Result<> DeclareProcess(const ProcessInfo& info) override { return next_.DeclareProcess(info); }
  void ReleaseProcess(uint32_t process) override { next_.ReleaseProcess(process); }
  Result<> NameThread(uint32_t process, int32_t tid, const std::string& name) override {
    return next_.NameThread(process, tid, name);
  }
  Result<> AddNotice(const std::string& text) override { return next_.AddNotice(text); }
  Result<> Advance(uint64_t time) override { return next_.Advance(time); }
  Result<> Close(uint64_t time) override { return next_.Close(time); }
  SinkTotals Totals() const override { return next_.Totals(); }

 private:
  TraceSink& next_;
  uint64_t explained_ = 0;
  std::vector<control::ChannelState> channels_;
};

}  // namespace weft::sessions
