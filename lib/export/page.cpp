// Gathers what the HTML page shows, in one pass and in bounded memory.
#include <algorithm>
#include <cmath>
#include <ctime>
#include <numeric>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "analysis/function_report.h"
#include "base/terminal_text.h"
#include "export/formats.h"
#include "export/page_data.h"
#include "export/staged_output.h"
#include "schema/log_message.h"
#include "schema/value_text.h"

namespace weft::exporting {
namespace {

constexpr size_t kMaxCalls = 120'000;
constexpr uint32_t kMaxTimelineDepth = 200;
constexpr size_t kMaxSlowCalls = 40'000;
constexpr size_t kMaxSlowCallsOfFunction = 8;
constexpr size_t kMaxCallers = 12;
constexpr size_t kMaxEvents = 20'000;
constexpr size_t kMaxGaps = 2'000;
constexpr size_t kMaxNotices = 20;
constexpr size_t kMaxFlameNodes = 400'000;
constexpr size_t kShortText = 240;
constexpr size_t kLongText = 1000;

// `text` is valid UTF-8, and stays so.
std::string Clipped(std::string_view text, size_t limit) {
  if (text.size() <= limit) return std::string(text);
  while ((text[limit] & 0xc0) == 0x80) --limit;
  return std::string(text.substr(0, limit)) + "…";
}

std::string Shown(std::string_view raw, size_t limit) { return Clipped(Printable(raw), limit); }

void TakeTotals(const analysis::CallTotals& totals, PageFunction& function) {
  function.is_used = true;
  function.calls = totals.calls;
  function.throws = totals.throws;
  function.total = totals.total;
  function.self = totals.self;
  function.inexact = std::max(totals.lower_bounds, totals.across_gaps);
  function.p50 = totals.durations.Percentile(50);
  function.p99 = totals.durations.Percentile(99);
  function.max = totals.max;
  for (const auto [low, high, count] : totals.durations.Buckets()) {
    const auto middle = static_cast<double>(std::max<uint64_t>(1, std::midpoint(low, high)));
    const auto bucket = static_cast<size_t>(kBucketsPerDoubling * std::log2(middle));
    function.buckets.resize(bucket + 1);
    function.buckets[bucket] += count;
    function.timed += count;
  }
}

class PageExporter final : public Exporter {
 public:
  // --min-duration thins only the lists of calls, so that the statistics stay true.
  PageExporter(const Job& job, StagedFile file)
      : Exporter({job.trace, job.selection, job.output}),
        file_(std::move(file)),
        min_duration_(job.min_duration),
        report_(catalog()),
        slowest_(functions().size()),
        slow_limit_(std::clamp<size_t>(kMaxSlowCalls / (functions().size() + 1), 1,
                                       kMaxSlowCallsOfFunction)),
        samples_(catalog().classes.size()) {
    const ctf::ReadOptions& options = job.selection.read_options();
    const uint64_t end = std::min(options.until, catalog().end_time);
    data_.end = SinceStart(end);
    data_.begin = SinceStart(std::min(options.since, end));
    bins_per_nano_ = kActivityBins / static_cast<double>(data_.end - data_.begin + 1);
    data_.functions.resize(functions().size());
  }

 private:
  // Keeps every `stride`th event of one class.
  struct Sample {
    uint64_t seen = 0;
    uint64_t stride = 1;
    std::vector<PageEvent> kept;
  };

  struct Slowest {
    uint64_t least = 0;  // The duration that a call must reach to join.
    std::vector<PageSlowCall> calls;
  };

  PageThread& NoteActivity(const Thread& thread, uint64_t time) {
    if (thread.index >= data_.threads.size()) data_.threads.resize(thread.index + 1);
    PageThread& entry = data_.threads[thread.index];
    if (entry.activity.empty()) {
      entry.name = Shown(NameOf(thread), 64);
      entry.pid = catalog().processes[thread.process].pid;
      entry.tid = thread.tid;
    }
    const uint64_t offset = std::clamp(SinceStart(time), data_.begin, data_.end) - data_.begin;
    const auto bin = static_cast<uint32_t>(static_cast<double>(offset) * bins_per_nano_);
    if (entry.activity.empty() || entry.activity.back().first < bin) {
      entry.activity.emplace_back(bin, 0);
    }
    uint32_t& count = entry.activity.back().second;
    count += count < UINT32_MAX;
    return entry;
  }

  void AppendLines(std::span<const Value> values) {
    for (const Value& value : values) {
      if (!text_.empty()) text_ += '\n';
      AppendPrintable(text_, value.field->name);
      text_ += '=';
      AppendValueText(text_, value);
    }
  }

  PageCall Describe(const EndedCall& ended, size_t text_limit) {
    const Call& call = ended.call();
    PageCall shown{.start = SinceStart(call.begin),
                   .duration = call.duration(),
                   .self = call.self(),
                   .order = ended.order,
                   .thread = ended.thread.index,
                   .depth = ended.levels.back().depth,
                   .function = call.function,
                   .threw = call.outcome == analysis::Outcome::kThrew,
                   .inexact = call.is_lower_bound() || call.spans_gap,
                   .remark = RemarkOn(call)};
    text_.clear();
    AppendLines(Arguments(call));
    shown.arguments = Clipped(text_, text_limit);
    text_.clear();
    if (const Value* result = ResultOf(call)) AppendValueText(text_, *result);
    shown.result = Clipped(text_, text_limit / 2);
    return shown;
  }

  void WriteEnd(const EndedCall& ended) override {
    const Call& call = ended.call();
    ++data_.stretch_count;
    ++NoteActivity(ended.thread, call.end).calls;
    report_.OnEnd(ended.thread, ended.stack);
    data_.flame.Add(NodeOf(ended, data_.flame), ended.uncovered());
    if (data_.flame.nodes().size() > kMaxFlameNodes) [[unlikely]] {
      data_.flame_pruned |= data_.flame.Prune(kMaxFlameNodes / 2);
      ForgetNodes();
    }
    if (call.duration() < min_duration_) return;
    if (call.duration() >= slowest_[call.function].least) KeepAsSlow(ended);
    if (call.duration() >= least_duration_) KeepAsLong(ended);
  }

  void KeepAsLong(const EndedCall& ended) {
    if (ended.levels.back().depth >= kMaxTimelineDepth) {
      too_deep_ = true;
      return;
    }
    data_.longest.push_back(Describe(ended, kShortText));
    if (data_.longest.size() < kMaxCalls * 3 / 2) return;
    std::ranges::nth_element(data_.longest, data_.longest.begin() + kMaxCalls, std::greater(),
                             &PageCall::rank);
    least_duration_ = data_.longest[kMaxCalls].duration + 1;
    data_.longest.resize(kMaxCalls);
  }

  void KeepAsSlow(const EndedCall& ended) {
    PageSlowCall slow{Describe(ended, kLongText)};
    const size_t wanted = std::min<size_t>(kMaxCallers, ended.levels.back().depth);
    for (size_t i = ended.stack.size() - 1; slow.callers.size() < wanted;) {
      if (ended.levels[--i].chosen) slow.callers.push_back(ended.stack[i].function);
    }
    auto& [least, calls] = slowest_[slow.call.function];
    const auto place = std::ranges::find_if(
        calls, [&](const PageSlowCall& other) { return other.call.rank() < slow.call.rank(); });
    calls.insert(place, std::move(slow));
    if (calls.size() > slow_limit_) calls.pop_back();
    if (calls.size() == slow_limit_) least = calls.back().call.duration + 1;
  }

  void WriteEvent(const Thread& thread, const Event& event, uint64_t) override {
    ++NoteActivity(thread, event.time).events;
    Sample& sample = samples_[event.class_index];
    if (sample.seen++ % sample.stride != 0) return;
    const EventClass& kind = catalog().classes[event.class_index];
    const std::span<const Value> fields = Fields(event);
    text_.clear();
    if (!kind.format.empty()) {
      text_ = MessageKey(kind) + "=" + Printable(LogMessage(kind.format, fields));
    }
    AppendLines(fields);
    sample.kept.push_back({SinceStart(event.time), thread.index, Shown(kind.Name(), kShortText),
                           Clipped(text_, kShortText)});
    if (++sampled_ > sample_limit_) ThinSamples();
  }

  // Halves the largest until there is room for a good many more events. Each kind keeps one.
  void ThinSamples() {
    const auto size = [](const Sample& sample) { return sample.kept.size(); };
    size_t least = size(*std::ranges::max_element(samples_, {}, size));
    for (; least >= 2 && sampled_ > kMaxEvents * 7 / 8; least -= std::max<size_t>(least / 4, 1)) {
      for (Sample& sample : samples_) {
        if (size(sample) >= least && sampled_ > kMaxEvents * 7 / 8) Halve(sample);
      }
    }
    sample_limit_ = std::max(kMaxEvents, sampled_ + sampled_ / 8);
  }

  void Halve(Sample& sample) {
    std::vector<PageEvent>& kept = sample.kept;
    for (size_t i = 2; i < kept.size(); i += 2) kept[i / 2] = std::move(kept[i]);
    sampled_ -= kept.size() / 2;
    kept.resize((kept.size() + 1) / 2);
    sample.stride *= 2;
  }

  void WriteGap(const Gap& gap) override {
    std::vector<PageGap>& gaps = data_.gaps;
    gaps.push_back({gap.process == kAnyProcess ? 0 : catalog().processes[gap.process].pid,
                    SinceStart(gap.begin_time), SinceStart(gap.end_time), gap.lost});
    if (gaps.size() < kMaxGaps) return;
    static_assert(kMaxGaps % 2 == 0);
    std::ranges::sort(gaps, {}, [](const PageGap& g) { return std::pair(g.pid, g.begin); });
    for (size_t i = 0; i < kMaxGaps; i += 2) {
      const PageGap a = gaps[i];
      const PageGap b = gaps[i + 1];
      gaps[i / 2] = {a.pid == b.pid ? a.pid : 0, std::min(a.begin, b.begin), std::max(a.end, b.end),
                     a.lost + b.lost};
    }
    gaps.resize(kMaxGaps / 2);
    data_.gaps_joined = true;
  }

  void DescribeFunctions() {
    for (const analysis::ReportRow& row : report_.TakeRows()) {
      TakeTotals(row.totals, data_.functions[row.function]);
    }
    for (uint32_t i = 0; i < functions().size(); ++i) {
      PageFunction& function = data_.functions[i];
      const EventClass& kind = ClassOfFunction(i);
      function.name = Shown(functions()[i].name, kLongText / 2);
      function.signature = Shown(kind.signature, kLongText / 2);
      function.outside = kind.span == SpanKind::kCall;
      if (!kind.file.empty() && !function.outside) {
        const std::string_view file = std::string_view(kind.file).substr(kind.file.rfind('/') + 1);
        function.place = fmt::format("{}:{}", Shown(file, kShortText), kind.line);
      }
      std::ranges::move(slowest_[i].calls, std::back_inserter(data_.slowest));
    }
  }

  void DescribeTrace() {
    data_.title = "Trace";
    if (!catalog().processes.empty()) {
      const ProcessInfo& first = catalog().processes[0];
      data_.title = Shown(
          first.command.empty() ? first.name : fmt::format("{}", fmt::join(first.command, " ")),
          kShortText);
    }
    const std::time_t seconds =
        static_cast<int64_t>(catalog().start_time + catalog().epoch_offset) / 1'000'000'000;
    data_.recorded = fmt::format("{:%F %T} UTC", fmt::gmtime(seconds));
    data_.lost = summary().lost;
    data_.call_count = summary().calls;
    data_.event_count = summary().events;
  }

  void WriteNotes() {
    std::vector<std::string>& notes = data_.notes;
    const std::vector<std::string> notices = TraceNotices(job().trace);
    // The last are those about damage.
    const size_t skipped = notices.size() - std::min(notices.size(), kMaxNotices);
    for (const std::string& notice : std::span(notices).subspan(skipped)) {
      notes.push_back("Note: " + Shown(notice, kLongText));
    }
    if (skipped > 0) notes.push_back(fmt::format("tracectl info has {} more notes.", skipped));
    if (too_deep_) {
      notes.push_back(
          fmt::format("The timeline leaves out most calls more than {} deep.", kMaxTimelineDepth));
    }
  }

  Result<uint64_t> Finish() override {
    DescribeTrace();
    DescribeFunctions();
    WriteNotes();
    std::ranges::sort(data_.longest, std::greater(), &PageCall::rank);
    if (data_.longest.size() > kMaxCalls) data_.longest.resize(kMaxCalls);
    for (Sample& sample : samples_)
      std::ranges::move(sample.kept, std::back_inserter(data_.events));
    file_.buffer() = RenderPage(data_);
    return file_.Commit();
  }

  StagedFile file_;
  uint64_t min_duration_;
  analysis::FunctionReport report_;
  PageData data_;
  std::vector<Slowest> slowest_;  // By function.
  size_t slow_limit_;
  uint64_t least_duration_ = 0;
  std::vector<Sample> samples_;  // By class.
  size_t sampled_ = 0;
  size_t sample_limit_ = kMaxEvents;
  double bins_per_nano_ = 0;
  bool too_deep_ = false;
  std::string text_;
};

}  // namespace

Result<std::unique_ptr<Exporter>> CreatePageExporter(const Job& job) {
  WEFT_TRY_VALUE(file, StagedFile::Create(job.output));
  return std::make_unique<PageExporter>(job, std::move(file));
}

}  // namespace weft::exporting
