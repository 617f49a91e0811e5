// Turns the calls of a session into steps, and keeps them within the budget.
//
// Once that is spent, packets are counted lost, and what is said of processes waits here, where a
// later word replaces an earlier. So an outage of any length takes bounded memory.

#include "net/relay_output.h"

#include <algorithm>
#include <set>

#include "base/units.h"
#include "ctf/lineage.h"
#include "ctf/packet_splitter.h"
#include "store/store.h"

namespace weft::net {
namespace {

constexpr size_t kSmallStep = 4096;
constexpr size_t kMaxPendingRotations = 4096;
constexpr size_t kMaxWaitingNotices = 100;
constexpr size_t kMaxText = 64 << 10;
constexpr uint64_t kIdleAdvancePeriod = 1'000'000'000;

class RelaySink final : public TraceSink {
 public:
  RelaySink(RelayLink& link, const RelayTarget& target, uint32_t index, uint64_t start_time,
            std::set<RelaySink*>& sinks)
      : link_(link), target_(target), index_(index), sinks_(sinks), last_time_(start_time) {
    sinks_.insert(this);
  }
  ~RelaySink() override {
    static_cast<void>(Close(0));
    sinks_.erase(this);
  }

  Result<> DeclareChannel(const ChannelInfo& channel) override {
    WEFT_TRY(store::CheckName(channel.name, "channel"));
    return Append(wire::DeclareChannel{index_, channel});
  }

  Result<> DeclareClass(uint32_t id, const EventClass& event) override {
    if (id != shapes_.size()) return Fail("the class {} is declared out of order", event.Name());
    WEFT_TRY(CheckEventClass(event));
    shapes_.emplace_back(event);
    return Append(wire::DeclareClass{index_, {id, event}});
  }

  Result<> DeclareProcess(const ProcessInfo& process) override {
    // A command line can be longer than a relay's limit on messages.
    ProcessInfo brief = process;
    size_t room = kMaxText;
    for (size_t i = 0; i < brief.command.size(); ++i) {
      if (brief.command[i].size() >= room) {
        brief.command[i] = brief.command[i].substr(0, room) + "...";
        brief.command.resize(i + 1);
      }
      room -= std::min(room, brief.command[i].size() + 1);
    }
    processes_.Declare(brief);
    if (!IsOpenFor(kSmallStep)) {
      changed_.insert(process.index);
      return {};
    }
    told_.insert(process.index);
    return Append(wire::DeclareProcess{index_, std::move(brief)});
  }

  void ReleaseProcess(uint32_t process) override {
    if (told_.contains(process)) {
      if (changed_.contains(process)) Tell(process);
      SendGaps(process);
      static_cast<void>(Append(wire::ReleaseProcess{index_, process}));
    }
    for (auto gap = gaps_.lower_bound({process, 0});
         gap != gaps_.end() && gap->first.first == process; gap = gaps_.erase(gap)) {
      Gap anyone = gap->second;
      anyone.process = kAnyProcess;
      KeepGap(anyone);
    }
    processes_.Release(process);
    changed_.erase(process);
    told_.erase(process);
  }

  Result<> NameThread(uint32_t process, int32_t tid, const std::string& name) override {
    processes_.NameThread(process, tid, name);
    if (IsOpenFor(kSmallStep)) return Append(wire::NameThread{index_, process, tid, name});
    if (processes_.entries().contains(process)) changed_.insert(process);
    return {};
  }

  Result<> AddNotice(const std::string& text) override {
    if (IsOpenFor(kSmallStep)) return Append(wire::AddNotice{index_, text.substr(0, kMaxText)});
    if (notices_.size() < kMaxWaitingNotices) notices_.push_back(text.substr(0, kMaxText));
    return {};
  }

  Result<> WritePacket(const Packet& packet) override {
    if (packet.event_count == 0) return {};
    if (is_closed_ || !processes_.entries().contains(packet.process) || packet.content.empty() ||
        packet.begin_time > packet.end_time || packet.content.size() > kMaxPacketContent) {
      return Fail("a packet of {} events is malformed", packet.event_count);
    }
    last_time_ = std::max(last_time_, packet.end_time);
    for (Packet rest = packet; rest.event_count > 0;) {
      const size_t size = std::min(rest.content.size(), wire::kMaxSentContent);
      link_.AwaitRoom(size);
      if (!IsOpenFor(size)) {
        dropped_ += rest.event_count;
        KeepGap({rest.process, rest.cpu, rest.begin_time, rest.end_time, rest.event_count,
                 rest.channel});
        break;
      }
      link_.Append(wire::WritePacket{index_, ctf::TakeFront(rest, shapes_, UINT64_MAX, size)});
      has_news_ = true;
    }
    return {};
  }

  Result<> WriteGap(const Gap& gap) override {
    last_time_ = std::max(last_time_, gap.end_time);
    if (IsOpenFor(kSmallStep)) return Append(wire::WriteGap{index_, gap});
    KeepGap(gap);
    return {};
  }

  Result<> Advance(uint64_t time) override {
    if (is_closed_) return {};
    const uint64_t period =
        target_.live_timer_us > 0 ? target_.live_timer_us * uint64_t{250} : kIdleAdvancePeriod;
    if (sent_time_ < rotation_time_ && time >= rotation_time_) {
      SendWaiting();
    } else if (!IsOpenFor(kSmallStep)) {
      return {};
    } else if (!has_news_) {
      // Viewers hold events back until a little after their time.
      const bool is_due = time >= sent_time_ + period || sent_time_ < last_time_ + kLateness;
      if (time <= sent_time_ || !is_due || !link_.IsConnected()) return {};
    }
    sent_time_ = std::max(sent_time_, time);
    has_news_ = false;
    link_.Append(wire::Advance{index_, time});
    return {};
  }

  Result<> Close(uint64_t time) override {
    if (is_closed_) return {};
    SendWaiting();
    link_.Append(wire::CloseTrace{index_, time});
    is_closed_ = true;
    return {};
  }

  SinkTotals Totals() const override {
    const auto [stored, on_the_way] = link_.Totals(index_);
    uint64_t waiting = 0;
    for (const auto& [key, gap] : gaps_) waiting += gap.lost;
    return {stored.events + on_the_way.events, stored.lost + on_the_way.lost + waiting,
            stored.bytes + on_the_way.bytes};
  }

  // Whatever the budget says.
  void SendWaiting() {
    if (is_closed_) return;
    is_waiting_ = false;
    for (const uint32_t process : std::exchange(changed_, {})) Tell(process);
    for (const auto& [key, gap] : std::exchange(gaps_, {}))
      static_cast<void>(Append(wire::WriteGap{index_, gap}));
    if (std::exchange(dropped_, 0) > 0 && !std::exchange(has_explained_, true)) {
      notices_.push_back(
          fmt::format("events were lost because the relay was too slow or out of reach, and the "
                      "resend budget of {} was spent",
                      FormatSize(target_.resend_budget)));
    }
    for (std::string& text : std::exchange(notices_, {}))
      static_cast<void>(Append(wire::AddNotice{index_, std::move(text)}));
  }

  void AwaitRotation(uint64_t time) { rotation_time_ = time; }
  uint64_t last_time() const { return last_time_; }
  bool is_dropping() const { return dropped_ > 0; }

 private:
  static constexpr uint64_t kLateness = 10'000'000;

  Result<> Append(const wire::Message& step) {
    if (is_closed_) return {};
    has_news_ = true;
    link_.Append(step);
    return {};
  }

  // What has waited goes first, and only once a whole packet would fit, so that a full log does not
  // fill further with gaps.
  bool IsOpenFor(size_t size) {
    const bool has_room = link_.HasRoom(is_waiting_ ? wire::kMaxSentContent : size);
    if (has_room && is_waiting_) SendWaiting();
    is_waiting_ = !has_room;
    return has_room;
  }

  void Tell(uint32_t process) {
    const store::ProcessTable::Entry& entry = processes_.entries().at(process);
    told_.insert(process);
    static_cast<void>(Append(wire::DeclareProcess{index_, entry.info}));
    for (const auto& [tid, name] : entry.threads) {
      static_cast<void>(Append(wire::NameThread{index_, process, tid, name}));
    }
  }

  void KeepGap(const Gap& gap) {
    const auto [found, is_new] = gaps_.try_emplace({gap.process, gap.channel}, gap);
    if (is_new) return;
    Gap& joined = found->second;
    if (joined.cpu != gap.cpu) joined.cpu = kUnknownCpu;
    joined.begin_time = std::min(joined.begin_time, gap.begin_time);
    joined.end_time = std::max(joined.end_time, gap.end_time);
    joined.lost += gap.lost;
  }

  void SendGaps(uint32_t process) {
    for (auto gap = gaps_.lower_bound({process, 0});
         gap != gaps_.end() && gap->first.first == process; gap = gaps_.erase(gap)) {
      static_cast<void>(Append(wire::WriteGap{index_, gap->second}));
    }
  }

  RelayLink& link_;
  const RelayTarget& target_;
  uint32_t index_;
  std::set<RelaySink*>& sinks_;
  std::vector<EventShape> shapes_;
  store::ProcessTable processes_;
  std::set<uint32_t> told_;

  bool is_waiting_ = false;
  std::set<uint32_t> changed_;
  std::map<std::pair<uint32_t, uint32_t>, Gap> gaps_;  // By process and channel.
  std::vector<std::string> notices_;
  uint64_t dropped_ = 0;
  bool has_explained_ = false;

  uint64_t last_time_;
  uint64_t sent_time_ = 0;
  uint64_t rotation_time_ = 0;
  bool has_news_ = false;
  bool is_closed_ = false;
};

class RelayOutput final : public SessionOutput {
 public:
  RelayOutput(RelayTarget target, std::shared_ptr<RelayLink> link)
      : target_(std::move(target)), link_(std::move(link)) {}
  ~RelayOutput() override { link_->Stop(); }

  Result<std::unique_ptr<TraceSink>> OpenTrace(const std::string& subfolder, uint64_t start_time,
                                               SnapshotKey snapshot) override {
    WEFT_TRY(store::CheckSubfolder(subfolder));
    link_->Append(wire::OpenTrace{traces_, subfolder, ctf::DescribeTrace(start_time, snapshot)});
    return std::make_unique<RelaySink>(*link_, target_, traces_++, start_time, sinks_);
  }

  Result<uint64_t> Rotate(uint64_t time) override {
    if (link_->PendingRotations() >= kMaxPendingRotations) {
      return Fail("{} rotations are waiting for the relay already", kMaxPendingRotations);
    }
    // As the relay will.
    time = std::max(time, rotation_time_ + 1);
    for (const RelaySink* sink : sinks_) time = std::max(time, sink->last_time() + 1);
    rotation_time_ = time;
    for (RelaySink* sink : sinks_) sink->AwaitRotation(time);
    WEFT_TRY(Append(wire::Rotate{rotations_, time}));
    return rotations_++;
  }

  std::vector<FinishedRotation> TakeFinishedRotations() override {
    return link_->TakeFinishedRotations();
  }

  Result<> Clear(uint64_t time) override {
    if (!link_->AllowsClear())
      return Fail("the relay keeps {}, since it runs with --disallow-clear", Location());
    return Append(wire::Clear{time});
  }

  Result<> Settle(uint64_t time) override { return Append(wire::Settle{time}); }

  Result<> Regenerate() override {
    if (target_.live_timer_us > 0)
      return Fail("a live session's viewers could not follow a change of its clock");
    return Append(wire::Regenerate{ctf::MeasureEpochOffset()});
  }

  Result<> Close(uint64_t time) override {
    if (is_closed_) return {};
    for (RelaySink* sink : sinks_) WEFT_TRY(sink->Close(time));
    WEFT_TRY(Append(wire::Close{time}));
    is_closed_ = true;
    return {};
  }

  bool IsPending() const override { return link_->IsPending(); }

  bool IsCongested() const override { return link_->IsCongested(); }

  std::string Trouble() const override {
    std::string trouble = link_->Trouble();
    if (std::ranges::none_of(sinks_, &RelaySink::is_dropping)) return trouble;
    return fmt::format("{}; the resend budget of {} is spent, so events are counted lost",
                       trouble.empty() ? "the relay does not keep up" : trouble,
                       FormatSize(target_.resend_budget));
  }

  std::string Location() const override { return link_->Location(); }

 private:
  Result<> Append(const wire::Message& step) {
    if (is_closed_) return Fail("{} is closed", Location());
    for (RelaySink* sink : sinks_) sink->SendWaiting();
    link_->Append(step);
    return {};
  }

  RelayTarget target_;
  std::shared_ptr<RelayLink> link_;
  std::set<RelaySink*> sinks_;
  uint32_t traces_ = 0;
  uint64_t rotations_ = 0;
  uint64_t rotation_time_ = 0;
  bool is_closed_ = false;
};

}  // namespace

std::unique_ptr<SessionOutput> SendThrough(std::shared_ptr<RelayLink> link,
                                           const RelayTarget& target) {
  return std::make_unique<RelayOutput>(target, std::move(link));
}

Result<std::unique_ptr<SessionOutput>> OpenRelay(const RelayTarget& target,
                                                 const std::string& session) {
  WEFT_TRY(CheckFilesLast(target));
  WEFT_TRY_VALUE(peer, RelayPeer::Create(target, session));
  WEFT_TRY_VALUE(link, RelayLink::Start(std::move(peer)));
  return SendThrough(link, target);
}

}  // namespace weft::net
