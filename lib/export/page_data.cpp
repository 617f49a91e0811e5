#include "export/page_data.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <span>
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

std::string Grouped(uint64_t number) {
  std::string text = std::to_string(number);
  for (size_t at = text.size(); at > 3; at -= 3) text.insert(at - 3, ",");
  return text;
}

// Writes the data once, with each part limited to `share` of its usual most.
class JsonWriter {
 public:
  JsonWriter(const PageData& data, double share) : data_(data), share_(share), notes_(data.notes) {}

  std::string Run() {
    out_ = "{";
    Text("title", data_.title);
    Text("recorded", data_.recorded);
    Print(R"("begin":{},"end":{},"callCount":{},"lost":{},)", data_.begin, data_.end,
          data_.call_count, data_.lost);
    Print(R"("activityBins":{},"bucketsPerDoubling":{},)", kActivityBins, kBucketsPerDoubling);
    WriteFunctions();
    WriteThreads();
    WriteCalls();
    WriteEvents();
    WriteFlame();
    List("gaps", data_.gaps, [&](const PageGap& gap) {
      Print("[{},{},{},{}]", gap.pid, gap.begin, gap.end, gap.lost);
    });
    List("texts", texts_, [&](std::string_view text) { AppendJsonString(out_, text); });
    List("notes", notes_, [&](std::string_view text) { AppendJsonString(out_, text); });
    out_.back() = '}';
    return std::move(out_);
  }

 private:
  template <typename... Args>
  void Print(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(out_), format, std::forward<Args>(args)...);
  }

  void Text(std::string_view key, std::string_view text) {
    Print(R"("{}":)", key);
    AppendJsonString(out_, text);
    out_ += ',';
  }

  template <typename Items, typename Write>
  void List(std::string_view key, const Items& items, Write write) {
    Print(R"("{}":[)", key);
    for (const auto& item : items) {
      write(item);
      out_ += ',';
    }
    if (out_.back() == ',') out_.pop_back();
    out_ += "],";
  }

  size_t TextId(std::string_view text) {
    const auto [found, is_new] = text_ids_.try_emplace(text, texts_.size());
    if (is_new) texts_.push_back(text);
    return found->second;
  }

  size_t Limit(size_t most) const { return std::max<size_t>(1, std::lround(most * share_)); }

  static std::vector<uint32_t> NewIndexes(const std::vector<uint32_t>& kept, size_t count) {
    std::vector<uint32_t> indexes(count, kLeftOut);
    for (uint32_t i = 0; i < kept.size(); ++i) indexes[kept[i]] = i;
    return indexes;
  }

  void WriteFunctions() {
    std::vector<uint32_t> kept;
    for (uint32_t i = 0; i < data_.functions.size(); ++i) {
      if (data_.functions[i].is_used) kept.push_back(i);
    }
    std::ranges::sort(kept, std::greater(),
                      [&](uint32_t i) { return std::pair(data_.functions[i].total, ~i); });
    if (const size_t limit = Limit(20'000); kept.size() > limit) {
      notes_.push_back(fmt::format("Only the {} of {} functions that took the most time are shown.",
                                   Grouped(limit), Grouped(kept.size())));
      kept.resize(limit);
    }
    function_indexes_ = NewIndexes(kept, data_.functions.size());
    List("functions", kept, [&](uint32_t index) {
      const PageFunction& f = data_.functions[index];
      const auto first = std::ranges::find_if(f.buckets, [](uint64_t count) { return count > 0; });
      out_ += '{';
      Text("name", f.name);
      Text("signature", f.signature);
      Text("place", f.place);
      Print(R"("outside":{},"calls":{},"throws":{},"total":{},"self":{},"timed":{},)", f.outside,
            f.calls, f.throws, f.total, f.self, f.timed);
      Print(R"("inexact":{},)", f.inexact);
      Print(R"("p50":{},"p99":{},"max":{},"firstBucket":{},"buckets":[{}]}})", f.p50, f.p99, f.max,
            first - f.buckets.begin(), fmt::join(first, f.buckets.end(), ","));
    });
  }

  void WriteThreads() {
    std::vector<uint32_t> kept;
    for (uint32_t i = 0; i < data_.threads.size(); ++i) {
      if (!data_.threads[i].activity.empty()) kept.push_back(i);
    }
    Print(R"("threadCount":{},)", kept.size());
    if (const size_t limit = Limit(1000); kept.size() > limit) {
      notes_.push_back(fmt::format(
          "The timeline shows {} of {} threads: those with unusually slow calls, then the busiest.",
          Grouped(limit), Grouped(kept.size())));
      std::vector<uint64_t> excess(data_.threads.size());
      for (const auto& [call, callers] : data_.slowest) {
        const uint64_t usual = std::min(call.duration, data_.functions[call.function].p50);
        excess[call.thread] = std::max(excess[call.thread], call.duration - usual);
      }
      std::ranges::sort(kept, std::greater(), [&](uint32_t i) {
        return std::tuple(excess[i], data_.threads[i].calls + data_.threads[i].events, ~i);
      });
      kept.resize(limit);
    }
    std::ranges::sort(kept, {}, [&](uint32_t i) {
      return std::tuple(data_.threads[i].pid, data_.threads[i].tid, i);
    });
    thread_indexes_ = NewIndexes(kept, data_.threads.size());
    List("threads", kept, [&](uint32_t index) {
      const PageThread& thread = data_.threads[index];
      out_ += '{';
      Text("name", thread.name);
      Print(R"("pid":{},"tid":{},"calls":{},)", thread.pid, thread.tid, thread.calls);
      List("activity", thread.activity, [&](auto bin) { Print("[{},{}]", bin.first, bin.second); });
      out_.back() = '}';
    });
  }

  bool HasPlace(const PageCall& call) const {
    return thread_indexes_[call.thread] != kLeftOut && function_indexes_[call.function] != kLeftOut;
  }

  void WriteCalls() {
    std::vector<const PageCall*> calls;
    std::unordered_map<uint64_t, const PageSlowCall*> slow;
    for (const PageSlowCall& entry : data_.slowest) {
      if (!HasPlace(entry.call)) continue;
      calls.push_back(&entry.call);
      slow.emplace(entry.call.order, &entry);
    }
    const size_t longest = std::min(data_.longest.size(), Limit(data_.longest.size()));
    for (const PageCall& call : std::span(data_.longest).first(longest)) {
      if (HasPlace(call) && !slow.contains(call.order)) calls.push_back(&call);
    }
    if (calls.size() < data_.stretch_count) {
      notes_.push_back(fmt::format(
          "The timeline and the search hold {} of {} calls: the longest, down to {}, and each "
          "function's slowest. The flame graph, function table and histograms count them all. For "
          "more detail, export less with --since, --until or -e.",
          Grouped(calls.size()), Grouped(data_.stretch_count),
          FormatDuration(longest > 0 ? data_.longest[longest - 1].duration : 0)));
    }

    std::ranges::sort(calls, {}, [](const PageCall* call) {
      return std::tuple(call->start, call->depth, call->order);
    });
    std::vector<std::pair<size_t, const PageSlowCall*>> slowest;
    size_t index = 0;
    List("calls", calls, [&](const PageCall* call) {
      if (slow.contains(call->order)) slowest.emplace_back(index, slow.at(call->order));
      ++index;
      Print("[{},{},{},{},{},{},{},{},{},{}]", thread_indexes_[call->thread], call->depth,
            function_indexes_[call->function], call->start, call->duration, call->self,
            (call->threw ? 1 : 0) | (call->inexact ? 2 : 0), TextId(call->arguments),
            TextId(call->result), TextId(call->remark));
    });
    std::ranges::sort(slowest, std::greater(), [](auto item) { return item.second->call.rank(); });
    List("slowest", slowest, [&](auto item) {
      std::vector<size_t> names;
      for (const uint32_t caller : item.second->callers) {
        names.push_back(TextId(data_.functions[caller].name));
      }
      Print("[{},[{}]]", item.first, fmt::join(names, ","));
    });
  }

  void WriteEvents() {
    std::vector<const PageEvent*> kept;
    const size_t count = std::min(data_.events.size(), Limit(data_.events.size()));
    for (size_t i = 0; i < count; ++i) {
      const PageEvent& event = data_.events[i * data_.events.size() / count];
      if (thread_indexes_[event.thread] != kLeftOut) kept.push_back(&event);
    }
    if (kept.size() < data_.event_count) {
      notes_.push_back(
          fmt::format("The timeline shows {} of {} hand-written events: a sample of each kind.",
                      Grouped(kept.size()), Grouped(data_.event_count)));
    }
    std::ranges::sort(kept, {}, &PageEvent::time);
    List("instants", kept, [&](const PageEvent* event) {
      Print("[{},{},{},{}]", thread_indexes_[event->thread], event->time, TextId(event->name),
            TextId(event->fields));
    });
  }

  void WriteFlame() {
    StackTree tree = data_.flame;
    bool partial = tree.Prune(Limit(60'000)) || data_.flame_pruned;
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
    using Visit = std::pair<uint32_t, int>;  // A node and its depth.
    std::vector<Visit> visits;
    for (std::vector<Visit> pending = {{StackTree::kRoot, -1}}; !pending.empty();) {
      const auto [node, depth] = pending.back();
      pending.pop_back();
      if (node != StackTree::kRoot) visits.emplace_back(node, depth);
      std::ranges::sort(children[node], {}, [&](uint32_t i) { return std::pair(totals[i], ~i); });
      for (const uint32_t child : children[node]) pending.emplace_back(child, depth + 1);
    }
    List("flame", visits, [&](Visit visit) {
      const StackTree::Node& node = nodes[visit.first];
      Print("[{},{},{},{}]", visit.second, function_indexes_[node.function], totals[visit.first],
            node.calls);
    });
    if (partial) {
      notes_.emplace_back(
          "In the flame graph, the lightest and the deepest chains of calls count as their "
          "callers' own time.");
    }
  }

  const PageData& data_;
  double share_;
  std::string out_;
  std::vector<std::string> notes_;
  std::vector<std::string_view> texts_;
  std::unordered_map<std::string_view, size_t> text_ids_;
  std::vector<uint32_t> function_indexes_;
  std::vector<uint32_t> thread_indexes_;
};

}  // namespace

std::string RenderPage(const PageData& data, size_t size_limit) {
  constexpr std::string_view kLessThan =
      "\\u003c";  // So that no string can end the script element.
  for (double share = 1;;) {
    const std::string json = JsonWriter(data, share).Run();
    const size_t size =
        kTemplate.size() + json.size() + std::ranges::count(json, '<') * (kLessThan.size() - 1);
    if (size > size_limit && share > 1e-6) {
      share *= 0.9 * static_cast<double>(size_limit) / static_cast<double>(size);
      continue;
    }
    const size_t place = kTemplate.find(kDataPlace);
    std::string page(kTemplate.substr(0, place));
    page.reserve(size);
    for (const char c : json) page += c == '<' ? kLessThan : std::string_view(&c, 1);
    return page += kTemplate.substr(place + kDataPlace.size());
  }
}

}  // namespace weft::exporting
