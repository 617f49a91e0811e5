#include "export/page_data.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include <fmt/format.h>

#include "base/units.h"
#include "schema/value_json.h"

namespace weft::exporting {
namespace {

constexpr std::string_view kTemplate =
#include "page_template.inc"
    ;
constexpr std::string_view kDataPlace = "@data@";
constexpr uint32_t kLeftOut = UINT32_MAX;

constexpr size_t kMaxFunctions = 20'000;
constexpr size_t kMaxThreads = 1000;
constexpr size_t kMaxFlameNodes = 60'000;
constexpr size_t kFlameRowSize = 32;  // A generous mean.
// For the notes, and for the last item that is taken, which may pass its part's share.
constexpr size_t kReserve = 64'000;

std::string Grouped(uint64_t number) {
  std::string text = std::to_string(number);
  for (size_t at = text.size(); at > 3; at -= 3) text.insert(at - 3, ",");
  return text;
}

// With no `<` in it, no string can end the script element that holds the data.
std::string Quoted(std::string_view text) {
  std::string json;
  AppendJsonString(json, text);
  if (json.find('<') == std::string::npos) return json;
  std::string safe;
  for (const char c : json) safe += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return safe;
}

// The numbers below `count` that `wanted` takes, by falling `priority`.
template <typename Wanted, typename Priority>
std::vector<uint32_t> Ranked(size_t count, Wanted wanted, Priority priority) {
  std::vector<uint32_t> indexes;
  for (uint32_t i = 0; i < count; ++i) {
    if (wanted(i)) indexes.push_back(i);
  }
  std::ranges::sort(indexes, std::greater(),
                    [&](uint32_t i) { return std::pair(priority(i), ~i); });
  return indexes;
}

// Each part takes its most useful items first, until its share of the size is spent. The longest
// calls come last, and have all that is left.
class PageWriter {
 public:
  PageWriter(const PageData& data, size_t size_limit)
      : data_(data),
        room_(size_limit - std::min(size_limit, kTemplate.size() + kReserve)),
        function_indexes_(data.functions.size(), kLeftOut),
        thread_indexes_(data.threads.size(), kLeftOut) {}

  std::string Run() {
    const size_t place = kTemplate.find(kDataPlace);
    out_ = kTemplate.substr(0, place);
    out_ +=
        fmt::format(R"({{"title":{},"recorded":{},"begin":{},"end":{},"callCount":{},"lost":{},)"
                    R"("activityBins":{},"bucketsPerDoubling":{})",
                    Quoted(data_.title), Quoted(data_.recorded), data_.begin, data_.end,
                    data_.call_count, data_.lost, kActivityBins, kBucketsPerDoubling);
    WriteGaps();
    for (const std::string& note : data_.notes) Note(note);
    WriteFunctions();
    WriteThreads();
    WriteFlame();
    WriteEvents();
    WriteCalls();
    WriteList("texts", texts_);
    WriteList("notes", notes_);
    out_.append("}").append(kTemplate.substr(place + kDataPlace.size()));
    return std::move(out_);
  }

 private:
  struct CallRow {
    const PageCall* call;
    std::string json;
  };

  std::string Charged(std::string row) {
    spent_ += row.size() + 1;
    return row;
  }

  // What may have been spent when a part with this share, which starts now, ends.
  size_t EndOfShare(size_t percent) const { return spent_ + room_ / 100 * percent; }

  void Note(const std::string& text) { notes_.push_back(Charged(Quoted(text))); }

  size_t TextId(std::string_view text) {
    const auto [found, is_new] = text_ids_.try_emplace(text, texts_.size());
    if (is_new) texts_.push_back(Charged(Quoted(text)));
    return found->second;
  }

  void WriteList(std::string_view key, const std::vector<std::string>& rows) {
    out_ += fmt::format(R"(,"{}":[{}])", key, fmt::join(rows, ","));
  }

  void WriteGaps() {
    std::vector<std::string> rows;
    rows.reserve(data_.gaps.size());
    for (const PageGap& gap : data_.gaps) {
      rows.push_back(Charged(fmt::format("[{},{},{},{}]", gap.pid, gap.begin, gap.end, gap.lost)));
    }
    WriteList("gaps", rows);
    if (rows.empty()) return;
    Note(
        fmt::format("{} events are missing where the timeline is shaded red{}. Times marked ~ are "
                    "not exact.",
                    data_.lost > 0 ? Grouped(data_.lost) : "Some",
                    data_.gaps_joined ? " (neighbouring gaps are joined)" : ""));
  }

  void WriteFunctions() {
    const std::vector<uint32_t> used = Ranked(
        data_.functions.size(), [&](uint32_t i) { return data_.functions[i].is_used; },
        [&](uint32_t i) { return data_.functions[i].total; });
    std::vector<std::string> rows;
    for (const size_t end = EndOfShare(30); const uint32_t index : used) {
      if (spent_ >= end || rows.size() == kMaxFunctions) break;
      const PageFunction& f = data_.functions[index];
      const auto first = std::ranges::find_if(f.buckets, [](uint64_t count) { return count > 0; });
      function_indexes_[index] = rows.size();
      rows.push_back(Charged(fmt::format(
          R"({{"name":{},"signature":{},"place":{},"outside":{},"calls":{},"throws":{},)"
          R"("total":{},"self":{},"inexact":{},"timed":{},"p50":{},"p99":{},"max":{},)"
          R"("firstBucket":{},"buckets":[{}]}})",
          Quoted(f.name), Quoted(f.signature), Quoted(f.place), f.outside, f.calls, f.throws,
          f.total, f.self, f.inexact, f.timed, f.p50, f.p99, f.max, first - f.buckets.begin(),
          fmt::join(first, f.buckets.end(), ","))));
    }
    WriteList("functions", rows);
    if (rows.size() == used.size()) return;
    Note(fmt::format("Only the {} of {} functions that took the most time are shown.",
                     Grouped(rows.size()), Grouped(used.size())));
  }

  uint64_t Excess(const PageCall& call) const {
    return call.duration - std::min(call.duration, data_.functions[call.function].p50);
  }

  void WriteThreads() {
    const std::vector<PageThread>& threads = data_.threads;
    std::vector<uint64_t> excess(threads.size());
    for (const auto& [call, callers] : data_.slowest) {
      excess[call.thread] = std::max(excess[call.thread], Excess(call));
    }
    const std::vector<uint32_t> active = Ranked(
        threads.size(), [&](uint32_t i) { return !threads[i].activity.empty(); },
        [&](uint32_t i) { return std::pair(excess[i], threads[i].calls + threads[i].events); });
    std::vector<std::tuple<int32_t, int32_t, uint32_t, std::string>> kept;
    for (const size_t end = EndOfShare(12); const uint32_t index : active) {
      if (spent_ >= end || kept.size() == kMaxThreads) break;
      const PageThread& thread = threads[index];
      std::string row = fmt::format(R"({{"name":{},"pid":{},"tid":{},"calls":{},"activity":[)",
                                    Quoted(thread.name), thread.pid, thread.tid, thread.calls);
      for (const auto& [bin, count] : thread.activity) row += fmt::format("[{},{}],", bin, count);
      row.back() = ']';
      kept.emplace_back(thread.pid, thread.tid, index, Charged(row + "}"));
    }
    std::ranges::sort(kept);
    std::vector<std::string> rows;
    for (auto& [pid, tid, index, row] : kept) {
      thread_indexes_[index] = rows.size();
      rows.push_back(std::move(row));
    }
    out_ += fmt::format(R"(,"threadCount":{})", active.size());
    WriteList("threads", rows);
    if (rows.size() == active.size()) return;
    Note(fmt::format(
        "The timeline shows {} of {} threads: those with unusually slow calls, then the busiest.",
        Grouped(rows.size()), Grouped(active.size())));
  }

  void WriteFlame() {
    StackTree tree = data_.flame;
    const size_t limit = std::min(kMaxFlameNodes, (EndOfShare(11) - spent_) / kFlameRowSize);
    bool partial = tree.Prune(limit) || data_.flame_pruned;
    const std::vector<StackTree::Node>& nodes = tree.nodes();
    const std::vector<uint64_t> totals = tree.Totals();
    std::vector<std::vector<uint32_t>> children(nodes.size());
    for (uint32_t i = 1; i < nodes.size(); ++i) {
      const uint32_t function = nodes[i].function;
      if (function < function_indexes_.size() && function_indexes_[function] != kLeftOut) {
        children[nodes[i].parent].push_back(i);
      } else {
        partial = true;
      }
    }
    std::vector<std::string> rows;
    for (std::vector<std::pair<uint32_t, int>> pending = {{StackTree::kRoot, -1}};
         !pending.empty();) {
      const auto [node, depth] = pending.back();
      pending.pop_back();
      if (node != StackTree::kRoot) {
        rows.push_back(
            Charged(fmt::format("[{},{},{},{}]", depth, function_indexes_[nodes[node].function],
                                totals[node], nodes[node].calls)));
      }
      std::ranges::sort(children[node], {}, [&](uint32_t i) { return std::pair(totals[i], ~i); });
      for (const uint32_t child : children[node]) pending.emplace_back(child, depth + 1);
    }
    WriteList("flame", rows);
    if (!partial) return;
    Note(
        "In the flame graph, the lightest and the deepest chains of calls count as their callers' "
        "own time.");
  }

  void WriteEvents() {
    // Every 2^k-th event comes before those between, so that stopping early leaves an even sample.
    const std::vector<PageEvent>& events = data_.events;
    const std::vector<uint32_t> placed = Ranked(
        events.size(), [&](uint32_t i) { return thread_indexes_[events[i].thread] != kLeftOut; },
        [](uint32_t i) { return std::countr_zero(i); });
    std::vector<std::pair<uint64_t, std::string>> kept;
    for (const size_t end = EndOfShare(12); const uint32_t index : placed) {
      if (spent_ >= end) break;
      const PageEvent& event = events[index];
      kept.emplace_back(event.time,
                        Charged(fmt::format("[{},{},{},{}]", thread_indexes_[event.thread],
                                            event.time, TextId(event.name), TextId(event.fields))));
    }
    std::ranges::sort(kept);
    std::vector<std::string> rows;
    rows.reserve(kept.size());
    for (auto& [time, row] : kept) rows.push_back(std::move(row));
    WriteList("instants", rows);
    if (rows.size() == data_.event_count) return;
    Note(fmt::format("The timeline shows {} of {} hand-written events: a sample of each kind.",
                     Grouped(rows.size()), Grouped(data_.event_count)));
  }

  bool HasPlace(const PageCall& call) const {
    return thread_indexes_[call.thread] != kLeftOut && function_indexes_[call.function] != kLeftOut;
  }

  CallRow RowOf(const PageCall& call) {
    return {&call,
            Charged(fmt::format("[{},{},{},{},{},{},{},{},{},{}]", thread_indexes_[call.thread],
                                call.depth, function_indexes_[call.function], call.start,
                                call.duration, call.self, call.threw | call.inexact << 1,
                                TextId(call.arguments), TextId(call.result), TextId(call.remark)))};
  }

  // Adds their rows, and returns the JSON of their callers by PageCall::order.
  std::unordered_map<uint64_t, std::string> TakeSlowest(std::vector<CallRow>& calls) {
    const std::vector<PageSlowCall>& slowest = data_.slowest;
    const std::vector<uint32_t> placed = Ranked(
        slowest.size(), [&](uint32_t i) { return HasPlace(slowest[i].call); },
        [&](uint32_t i) { return Excess(slowest[i].call); });
    std::unordered_map<uint64_t, std::string> callers;
    for (const size_t end = EndOfShare(15); const uint32_t index : placed) {
      if (spent_ >= end) break;
      calls.push_back(RowOf(slowest[index].call));
      std::vector<size_t> names(slowest[index].callers.size());
      std::ranges::transform(slowest[index].callers, names.begin(),
                             [&](uint32_t caller) { return TextId(data_.functions[caller].name); });
      callers[slowest[index].call.order] = Charged(fmt::format("[{}]", fmt::join(names, ",")));
      spent_ += sizeof "[1000000,]";
    }
    return callers;
  }

  void WriteCalls() {
    std::vector<CallRow> calls;
    const std::unordered_map<uint64_t, std::string> callers = TakeSlowest(calls);
    uint64_t shortest = 0;
    for (const PageCall& call : data_.longest) {
      if (spent_ >= room_) break;
      shortest = call.duration;
      if (HasPlace(call) && !callers.contains(call.order)) calls.push_back(RowOf(call));
    }
    std::ranges::sort(calls, {}, [](const CallRow& row) {
      return std::tuple(row.call->start, row.call->depth, row.call->order);
    });

    std::vector<std::string> rows;
    for (const uint32_t index : Ranked(
             calls.size(), [&](uint32_t i) { return callers.contains(calls[i].call->order); },
             [&](uint32_t i) { return calls[i].call->rank(); })) {
      rows.push_back(fmt::format("[{},{}]", index, callers.at(calls[index].call->order)));
    }
    WriteList("slowest", rows);
    rows.clear();
    for (CallRow& row : calls) rows.push_back(std::move(row.json));
    WriteList("calls", rows);
    if (rows.size() == data_.stretch_count) return;
    Note(fmt::format(
        "The timeline and the search hold {} of {} calls: the longest, down to {}, and each "
        "function's slowest. The flame graph, function table and histograms count them all. For "
        "more detail, export less with --since, --until or -e.",
        Grouped(rows.size()), Grouped(data_.stretch_count), FormatDuration(shortest)));
  }

  const PageData& data_;
  size_t room_;
  size_t spent_ = 0;
  std::string out_;
  std::vector<std::string> notes_;
  std::vector<std::string> texts_;
  std::unordered_map<std::string_view, size_t> text_ids_;
  std::vector<uint32_t> function_indexes_;
  std::vector<uint32_t> thread_indexes_;
};

}  // namespace

std::string RenderPage(const PageData& data, size_t size_limit) {
  return PageWriter(data, size_limit).Run();
}

}  // namespace weft::exporting
