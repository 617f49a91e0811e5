#include "store/store.h"

namespace weft::store {
namespace {

class NullSink final : public TraceSink {
 public:
  Result<> DeclareClass(uint32_t, const EventClass&) override { return {}; }
  Result<> DeclareProcess(const ProcessInfo&) override { return {}; }
  Result<> NameThread(uint32_t, int32_t, const std::string&) override { return {}; }
  Result<> AddNotice(const std::string&) override { return {}; }
  Result<> WritePacket(const Packet& packet) override {
    totals_.events += packet.event_count;
    totals_.bytes += packet.content.size();
    return {};
  }
  Result<> WriteGap(const Gap& gap) override {
    totals_.lost += gap.lost;
    return {};
  }
  Result<> Advance(uint64_t) override { return {}; }
  Result<> Close(uint64_t) override { return {}; }
  SinkTotals Totals() const override { return totals_; }

 private:
  SinkTotals totals_;
};

class NullOutput final : public SessionOutput {
 public:
  Result<std::unique_ptr<TraceSink>> OpenTrace(const std::string&, uint64_t, SnapshotKey) override {
    return std::make_unique<NullSink>();
  }
  Result<uint64_t> Rotate(uint64_t) override {
    return Fail("a session without an output has nothing to rotate");
  }
  std::vector<FinishedRotation> TakeFinishedRotations() override { return {}; }
  Result<> Clear(uint64_t) override { return {}; }
  Result<> Settle(uint64_t) override { return {}; }
  Result<> Close(uint64_t) override { return {}; }
  bool IsPending() const override { return false; }
  std::string Trouble() const override { return {}; }
  std::string Location() const override { return {}; }
};

}  // namespace

std::unique_ptr<SessionOutput> OpenNothing() { return std::make_unique<NullOutput>(); }

}  // namespace weft::store
