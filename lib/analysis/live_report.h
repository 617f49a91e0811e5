// Aggregates events as they are captured, for `tracectl top`. It keeps totals, and no events beyond
// those of one pass.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>

#include "analysis/argument_path.h"
#include "analysis/call_builder.h"
#include "analysis/function_report.h"
#include "analysis/packet_merger.h"
#include "filter/event_filter.h"

namespace weft::analysis {

struct LiveRow {
  ReportRow row;               // Without a function, if it counts a hand-written event.
  uint32_t class_index = 0;    // Of such an event.
  uint64_t earlier_calls = 0;  // Those before the present interval.
};

class LiveReport : private CallVisitor {
 public:
  // Past this many, a function's further values share one row.
  static constexpr size_t kMaxRows = 10'000;

  struct Settings {
    std::optional<ArgumentPath> by;
    // Counts only calls whose returns pass this.
    std::optional<filter::Expression> result_filter;
    // Called once all events up to `time` are counted.
    std::function<Result<>(uint64_t time)> on_advance;
  };

  explicit LiveReport(Settings settings);

  // It must not outlive this.
  std::unique_ptr<TraceSink> MakeSink();

  const Catalog& catalog() const { return catalog_; }
  const std::vector<LiveRow>& rows() const { return rows_; }
  const SinkTotals& totals() const { return totals_; }
  bool has_met_argument() const { return has_met_argument_; }

  // Starts an interval, with the totals so far or from nothing.
  void NextInterval(bool keeps_totals);

 private:
  class Sink;
  struct ClassState {
    bool has_argument = false;
    filter::EventFilter result_filter;
  };

  void OnEnd(const Thread& thread, std::span<const Call> stack) override;
  void OnPlainEvent(const Thread& thread, std::span<const Call> stack, const Event& event) override;
  bool NeedsOnlyTimes() const override { return !settings_.by || settings_.by->is_result(); }

  // `subject` is an entry's or a plain event's class.
  LiveRow& RowOf(uint32_t subject, uint32_t function);
  // Null if events of `class_index` lack the argument.
  LiveRow* RowOf(uint32_t subject, uint32_t function, uint32_t class_index, Bytes body);
  // Null if the call is not counted.
  LiveRow* RowOf(const Thread& thread, const Call& call);

  Settings settings_;
  Catalog catalog_;
  std::vector<EventShape> shapes_;
  std::vector<ClassState> classes_;
  Selection selection_;
  CallBuilder builder_;
  PacketMerger merger_;
  SinkTotals totals_;
  bool has_met_argument_ = false;

  std::vector<LiveRow> rows_;
  std::vector<uint32_t> row_by_subject_;                  // From 1.
  std::unordered_map<std::string, uint32_t> row_by_key_;  // A subject, and a value's text.
  RecursionCover cover_;
  DecodedEvent decoded_;
  std::string key_;
};

}  // namespace weft::analysis
