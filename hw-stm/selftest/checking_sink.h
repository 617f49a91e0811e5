// Checks the events of program.c, each against itself and against its thread's last.
#pragma once

#include <map>

#include "schema/trace_sink.h"

namespace weft::stm {

class CheckingSink final : public TraceSink {
 public:
  Result<> DeclareClass(uint32_t, const EventClass&) override { return {}; }
  Result<> DeclareProcess(const ProcessInfo&) override { return {}; }
  Result<> NameThread(uint32_t, int32_t, const std::string&) override { return {}; }
  Result<> AddNotice(const std::string&) override { return {}; }
  Result<> WritePacket(const Packet& packet) override;
  Result<> WriteGap(const Gap& gap) override;
  Result<> Advance(uint64_t) override { return {}; }
  Result<> Close(uint64_t) override;
  SinkTotals Totals() const override { return totals_; }

  // These hold once it is closed.
  uint64_t wrong() const { return wrong_; }
  size_t thread_count() const { return threads_.size(); }
  // From each event's own reading of the clock to its time in the trace.
  uint64_t MedianLag();

 private:
  SinkTotals totals_;
  uint64_t wrong_ = 0;
  std::map<uint32_t, std::multimap<uint64_t, uint32_t>> threads_;  // Indexes, by time.
  std::vector<uint64_t> lags_;
};

}  // namespace weft::stm
