#include "analysis/live_report.h"

namespace weft::analysis {

class LiveReport::Sink final : public TraceSink {
 public:
  explicit Sink(LiveReport& report) : report_(report) {}

  Result<> DeclareClass(uint32_t id, const EventClass& event) override {
    if (id != report_.shapes_.size())
      return Fail("the class {} is declared out of order", event.Name());
    WEFT_TRY(CheckEventClass(event));
    report_.catalog_.classes.push_back(event);
    report_.shapes_.emplace_back(event);
    const Settings& settings = report_.settings_;
    ClassState& state = report_.classes_.emplace_back();
    state.has_argument = settings.by && settings.by->IsIn(event);
    if (settings.result_filter)
      state.result_filter = filter::EventFilter::Bind(*settings.result_filter, event);
    report_.has_met_argument_ |= state.has_argument;
    return {};
  }

  Result<> DeclareProcess(const ProcessInfo& process) override {
    std::vector<ProcessInfo>& processes = report_.catalog_.processes;
    if (process.index >= processes.size()) processes.resize(process.index + 1);
    processes[process.index] = {
        .pid = process.pid, .name = process.name, .end_time = process.end_time};
    return {};
  }

  Result<> NameThread(uint32_t, int32_t, const std::string&) override { return {}; }
  Result<> AddNotice(const std::string&) override { return {}; }

  Result<> WritePacket(const Packet& packet) override {
    if (packet.process >= report_.catalog_.processes.size())
      return Fail("a packet is of a process that was not declared");
    report_.merger_.Add(packet);
    report_.totals_.events += packet.event_count;
    return {};
  }

  Result<> WriteGap(const Gap& gap) override {
    report_.merger_.Add(gap);
    report_.totals_.lost += gap.lost;
    return {};
  }

  Result<> Advance(uint64_t time) override {
    Drain(time);
    report_.builder_.Settle(time);
    report_.builder_.ForgetIdleThreads();
    return report_.settings_.on_advance(time);
  }

  Result<> Close(uint64_t time) override {
    Drain(UINT64_MAX);
    report_.builder_.Finish(time);
    return {};
  }

  SinkTotals Totals() const override { return report_.totals_; }

 private:
  void Drain(uint64_t time) {
    for (const Gap& gap : report_.merger_.Drain(time, report_.shapes_, report_.builder_)) {
      report_.totals_.events -= gap.lost;
      report_.totals_.lost += gap.lost;
    }
  }

  LiveReport& report_;
};

LiveReport::LiveReport(Settings settings)
    : settings_(std::move(settings)), selection_(catalog_), builder_(catalog_, selection_, *this) {}

std::unique_ptr<TraceSink> LiveReport::MakeSink() { return std::make_unique<Sink>(*this); }

void LiveReport::NextInterval(bool keeps_totals) {
  for (LiveRow& live : rows_) live.earlier_calls = live.row.totals.calls;
  if (keeps_totals) return;
  rows_.clear();
  row_by_subject_.clear();
  row_by_key_.clear();
}

inline LiveRow& LiveReport::RowOf(uint32_t subject, uint32_t function) {
  if (subject >= row_by_subject_.size()) row_by_subject_.resize(subject + 1);
  uint32_t& number = row_by_subject_[subject];
  if (number == 0) [[unlikely]] {
    rows_.push_back({{.function = function}, subject});
    number = rows_.size();
  }
  return rows_[number - 1];
}

LiveRow* LiveReport::RowOf(uint32_t subject, uint32_t function, uint32_t class_index, Bytes body) {
  if (!classes_[class_index].has_argument) return nullptr;
  const Value* value = settings_.by->Follow(decoded_.Decode(catalog_.classes[class_index], body));
  key_.assign(reinterpret_cast<const char*>(&subject), sizeof subject);
  AppendGroupText(key_, value);
  if (const auto known = row_by_key_.find(key_); known != row_by_key_.end())
    return &rows_[known->second];
  if (rows_.size() >= kMaxRows) return &RowOf(subject, function);
  row_by_key_.emplace(key_, rows_.size());
  return &rows_.emplace_back(
      LiveRow{{function, {}, key_.substr(sizeof subject), GroupJson(value)}, subject});
}

LiveRow* LiveReport::RowOf(const Thread& thread, const Call& call) {
  // Only what both began and ended while it was watched has a duration.
  if (!call.has_entry() || call.outcome == Outcome::kUnfinished) return nullptr;
  const Event* exit = call.exit;
  if (settings_.result_filter) {
    const ProcessInfo& process = catalog_.processes[thread.process];
    if (exit == nullptr || !classes_[exit->class_index].result_filter.Matches(
                               exit->body(), {process.pid, exit->tid, exit->cpu, process.name})) {
      return nullptr;
    }
  }
  if (!settings_.by) return &RowOf(call.entry_class, call.function);
  if (!settings_.by->is_result())
    return RowOf(call.entry_class, call.function, call.entry_class, call.arguments);
  return exit != nullptr ? RowOf(call.entry_class, call.function, exit->class_index, exit->body())
                         : nullptr;
}

void LiveReport::OnEnd(const Thread& thread, std::span<const Call> stack) {
  const Call& call = stack.back();
  LiveRow* live = RowOf(thread, call);
  const uint64_t time =
      settings_.by ? cover_.Uncovered(thread, stack, live != nullptr ? live - rows_.data() : kNone)
                   : call.duration() - call.recursive_time;
  if (live != nullptr) AddCall(live->row.totals, call, time);
}

void LiveReport::OnPlainEvent(const Thread&, std::span<const Call>, const Event& event) {
  if (settings_.result_filter) return;
  const uint32_t subject = event.class_index;
  LiveRow* live =
      settings_.by ? RowOf(subject, kNone, subject, event.body()) : &RowOf(subject, kNone);
  if (live != nullptr) ++live->row.totals.calls;
}

}  // namespace weft::analysis
