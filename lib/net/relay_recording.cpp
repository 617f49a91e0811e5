#include <csignal>
#include <set>
#include <thread>

#include "net/relay_output.h"

namespace weft::net {
namespace {

// The recorder keeps these signals blocked.
bool IsAskedToStop() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1;
}

class Recording final : public TraceSink {
 public:
  Recording(std::unique_ptr<SessionOutput> output, std::unique_ptr<TraceSink> sink,
            std::shared_ptr<RelayLink> link, uint64_t timeout,
            std::function<void(const std::string&)> report, std::string& location)
      : output_(std::move(output)),
        sink_(std::move(sink)),
        link_(std::move(link)),
        timeout_(timeout),
        report_(std::move(report)),
        location_(location) {}

  Result<> DeclareClass(uint32_t id, const EventClass& event) override {
    return sink_->DeclareClass(id, event);
  }
  Result<> DeclareProcess(const ProcessInfo& p) override { return sink_->DeclareProcess(p); }
  void ReleaseProcess(uint32_t process) override { sink_->ReleaseProcess(process); }
  Result<> NameThread(uint32_t process, int32_t tid, const std::string& name) override {
    return sink_->NameThread(process, tid, name);
  }
  Result<> AddNotice(const std::string& text) override { return sink_->AddNotice(text); }
  Result<> WritePacket(const Packet& packet) override { return sink_->WritePacket(packet); }
  Result<> WriteGap(const Gap& gap) override { return sink_->WriteGap(gap); }

  Result<> Advance(uint64_t time) override {
    ReportTrouble();
    return sink_->Advance(time);
  }

  Result<> Close(uint64_t time) override {
    WEFT_TRY(output_->Close(time));
    uint64_t deadline = 0;
    for (uint64_t acknowledged = UINT64_MAX; output_->IsPending();) {
      if (const uint64_t now = link_->Acknowledged(); now != std::exchange(acknowledged, now)) {
        deadline = Now() + timeout_;
      }
      if (Now() > deadline || (IsAskedToStop() && Now() + timeout_ > deadline + kGrace)) break;
      ReportTrouble();
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    location_ = output_->Location();
    const std::string trouble = output_->Trouble();
    if (!output_->IsPending()) return trouble.empty() ? Result<>() : Fail("{}", trouble);
    const auto [stored, on_the_way] = link_->Totals(0);
    final_totals_ = {stored.events, stored.lost + on_the_way.lost + on_the_way.events,
                     stored.bytes};
    return Fail("{}; {} events were never acknowledged, and count as lost",
                trouble.empty() ? "the relay does not answer" : trouble, on_the_way.events);
  }

  SinkTotals Totals() const override { return final_totals_.value_or(sink_->Totals()); }

 private:
  static constexpr uint64_t kGrace = 500'000'000;
  static constexpr size_t kMaxReports = 20;

  void ReportTrouble() {
    const std::string trouble = output_->Trouble();
    if (!trouble.empty() && reported_.size() < kMaxReports && reported_.insert(trouble).second)
      report_(trouble);
  }

  std::unique_ptr<SessionOutput> output_;
  std::unique_ptr<TraceSink> sink_;
  std::shared_ptr<RelayLink> link_;
  uint64_t timeout_;
  std::function<void(const std::string&)> report_;
  std::string& location_;
  std::set<std::string> reported_;
  std::optional<SinkTotals> final_totals_;
};

}  // namespace

Result<std::unique_ptr<TraceSink>> RecordToRelay(const RelayTarget& target,
                                                 const std::string& session, uint64_t start_time,
                                                 std::function<void(const std::string&)> report,
                                                 std::string& location) {
  WEFT_TRY_VALUE(peer, RelayPeer::Create(target, session));
  WEFT_TRY(peer.Check());
  WEFT_TRY_VALUE(link, RelayLink::Start(std::move(peer)));
  std::unique_ptr<SessionOutput> output = SendThrough(link, target);
  WEFT_TRY_VALUE(sink, output->OpenTrace(fmt::format("ust/uid/{}/64-bit", geteuid()), start_time));
  WEFT_TRY(sink->DeclareChannel({0, "channel0"}));
  return std::make_unique<Recording>(std::move(output), std::move(sink), link, target.timeout,
                                     std::move(report), location);
}

}  // namespace weft::net
