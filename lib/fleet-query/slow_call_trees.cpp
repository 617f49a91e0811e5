#include "fleet-query/slow_call_trees.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "analysis/trace_time.h"
#include "fleet/callee_list.h"
#include "schema/value_json.h"

namespace weft::fleet {
namespace {

using analysis::KeptCall;
using analysis::kNone;
using analysis::SlowCall;
using clickhouse::In;
using clickhouse::Rows;

constexpr size_t kPlacesAtOnce = 50;
constexpr size_t kChunksShown = 3;

using ThreadKey = std::pair<uint64_t, int32_t>;

struct StoredCall {
  uint64_t end() const { return call.facts.begin + call.facts.duration; }

  uint64_t depth = 0;
  KeptCall call;  // Without its callees.
  uint64_t earlier_self = 0;
  std::string callees;
  int32_t pid = 0;
  std::string program;
};

// One thread's, by depth and start.
using StoredCalls = std::multimap<std::pair<uint64_t, uint64_t>, StoredCall>;

struct StoredChunk {
  uint64_t start;
  uint64_t finish;
  std::string folder;
};

std::vector<uint8_t> AsBytes(const std::string& text) { return {text.begin(), text.end()}; }

class Explainer {
 public:
  explicit Explainer(Scope& scope) : scope_(scope), client_(scope.database().client()) {}

  Result<> Fetch(std::span<const CallPlace* const> places) {
    std::set<uint64_t> traces;
    std::vector<std::string> near_calls;
    std::vector<std::string> near_batches;
    std::vector<std::string> near_chunks;
    uint64_t earliest = UINT64_MAX;
    uint64_t shortest = UINT64_MAX;
    for (const CallPlace* p : places) {
      traces.insert(p->trace);
      earliest = std::min(earliest, p->start);
      shortest = std::min(shortest, p->duration);
      near_calls.push_back(fmt::format(
          "(process = {} AND tid = {} AND start <= {} AND start + duration >= {} AND "
          "duration >= {} AND depth >= {} AND depth <= {})",
          p->process, p->tid, p->end(), p->start, p->duration / analysis::kExplainingShare,
          p->depth - std::min<uint64_t>(p->depth, SlowCall::kMaxCallers),
          p->depth + analysis::kMaxExplainingLevels));
      near_batches.push_back(
          fmt::format("(batch_start <= {} AND batch_finish >= {})", p->end(), p->start));
      near_chunks.push_back(fmt::format("(trace = {} AND start <= {} AND finish >= {})", p->trace,
                                        p->end(), p->first_start()));
    }
    WEFT_TRY_VALUE(batches, scope_.BatchesWhere(
                                Table::kCalls,
                                fmt::format("{} AND finish >= {}", In("trace", traces), earliest),
                                fmt::format("{}", fmt::join(near_batches, " OR "))));
    WEFT_TRY_VALUE(found, Locate(fmt::format("PREWHERE duration >= {} WHERE {} AND ({})",
                                             shortest / analysis::kExplainingShare, batches,
                                             fmt::join(near_calls, " OR "))));
    WEFT_TRY(FetchCalls(found));
    return FetchChunks(fmt::format("{}", fmt::join(near_chunks, " OR ")));
  }

  SlowCall Explain(const CallPlace& place) {
    const StoredCalls& calls = calls_[{place.process, place.tid}];
    auto [first, last] = calls.equal_range({place.depth, place.start});
    first = std::find_if(first, last, [&](const auto& c) { return c.second.end() == place.end(); });
    if (first == last) return {};
    const StoredCall& stored = first->second;
    std::shared_ptr<KeptCall> call = Tree(
        calls, stored, place.duration / analysis::kExplainingShare, analysis::kMaxExplainingLevels);
    call->facts.begin = place.first_start();
    call->facts.duration += place.earlier;
    // The chunk in which it began may have expired.
    scope_.catalog().start_time = std::min(scope_.catalog().start_time, place.first_start());
    call->facts.self += stored.earlier_self;
    SlowCall slow{.call = std::move(call),
                  .earlier_time = place.earlier,
                  .elapsed = place.age + place.duration,
                  .thread = ThreadOf(place, stored),
                  .depth = place.depth};
    for (uint64_t depth = place.depth; depth > 0 && slow.callers.size() < SlowCall::kMaxCallers;
         --depth) {
      auto caller = calls.upper_bound({depth - 1, place.start});
      if (caller == calls.begin()) break;
      --caller;
      if (caller->second.depth != depth - 1 || caller->second.end() < place.end()) break;
      slow.callers.push_back(caller->second.call);
    }
    AddOrigin(place, slow);
    return slow;
  }

  Result<> NameThreads() {
    std::vector<uint64_t> processes;
    std::set<int32_t> tids;
    processes.reserve(processes_.size());
    for (const auto& [id, index] : processes_) processes.push_back(id);
    for (const auto& [key, index] : threads_) tids.insert(key.second);
    WEFT_TRY_VALUE(rows, client_.Select(fmt::format("SELECT process, tid, hex(argMax(name, day)) "
                                                    "FROM {} WHERE {} AND {} GROUP BY process, tid",
                                                    scope_.database().NameOf(Table::kThreads),
                                                    In("process", processes), In("tid", tids))));
    while (rows.Next()) {
      const uint32_t process = processes_[rows.Number()];
      const auto tid = static_cast<int32_t>(rows.Number());
      scope_.catalog().thread_names[{process, tid}] = rows.Text();
    }
    return {};
  }

 private:
  // Searches with few columns, and gives conditions that seek to those rows, for reading them all.
  Result<std::string> Locate(const std::string& conditions) const {
    WEFT_TRY_VALUE(
        rows, client_.Select(fmt::format("SELECT batch, function_id, start FROM {} {}",
                                         scope_.database().NameOf(Table::kCalls), conditions)));
    std::set<uint64_t> batches;
    std::set<uint64_t> functions;
    std::set<uint64_t> starts;
    while (rows.Next()) {
      for (std::set<uint64_t>* column : {&batches, &functions, &starts})
        column->insert(rows.Number());
    }
    if (starts.empty()) return "WHERE 0 = 1";
    return fmt::format("PREWHERE {} WHERE {} AND {}", In("start", starts), In("batch", batches),
                       In("function_id", functions));
  }

  Result<> FetchCalls(const std::string& conditions) {
    constexpr std::string_view kColumns =
        "process, tid, depth, start, duration, self, function_id, entry_class, exit_class, "
        "toInt8(outcome), flags, hex(entry_body), hex(exit_body), earlier_self, hex(callees), pid, "
        "hex(program)";
    WEFT_TRY_VALUE(
        rows, client_.Select(fmt::format("SELECT {} FROM {} {}", kColumns,
                                         scope_.database().NameOf(Table::kCalls), conditions)));
    calls_.clear();
    while (rows.Next()) {
      const ThreadKey thread{rows.Number(), static_cast<int32_t>(rows.Number())};
      StoredCall stored{.depth = rows.Number()};
      analysis::CallFacts& facts = stored.call.facts;
      for (uint64_t* time : {&facts.begin, &facts.duration, &facts.self}) *time = rows.Number();
      facts.function = scope_.FunctionIndex(rows.Number());
      facts.entry_class = scope_.ClassIndex(rows.Number());
      facts.exit_class = scope_.ClassIndex(rows.Number());
      facts.outcome =
          std::min(static_cast<analysis::Outcome>(rows.Number()), analysis::Outcome::kUnfinished);
      const uint64_t flags = rows.Number();
      facts.resumed = (flags & kResumed) != 0;
      facts.is_lower_bound = (flags & kLowerBound) != 0;
      facts.spans_gap = (flags & kSpansGap) != 0;
      stored.call.arguments = AsBytes(rows.Text());
      stored.call.result = AsBytes(rows.Text());
      stored.earlier_self = rows.Number();
      stored.callees = rows.Text();
      stored.pid = static_cast<int32_t>(rows.Number());
      stored.program = rows.Text();
      const std::pair key(stored.depth, facts.begin);
      if (facts.function != kNone) calls_[thread].emplace(key, std::move(stored));
    }
    return {};
  }

  Result<> FetchChunks(const std::string& condition) {
    WEFT_TRY_VALUE(rows, client_.Select(scope_.database().CurrentLoads(
                             "trace, start, finish, hex(folder), chunk", condition)));
    chunks_.clear();
    while (rows.Next()) {
      std::vector<StoredChunk>& chunks = chunks_[rows.Number()];
      chunks.push_back({rows.Number(), rows.Number(), rows.Text()});
    }
    for (auto& [trace, chunks] : chunks_) std::ranges::sort(chunks, {}, &StoredChunk::start);
    return {};
  }

  // As analysis::SlowestCalls leaves it.
  std::shared_ptr<KeptCall> Tree(const StoredCalls& calls, const StoredCall& stored,
                                 uint64_t least_time, size_t levels) const {
    auto call = std::make_shared<KeptCall>(stored.call);
    for (const CalleeTally& tally : ParseCallees(stored.callees)) {
      const uint32_t function = scope_.FunctionIndex(tally.function_id);
      if (function != kNone) call->callees.push_back({function, tally.count, nullptr, tally.time});
    }
    std::ranges::sort(call->callees, std::greater(), &analysis::Callees::time);
    std::erase_if(call->callees, [&](const analysis::Callees& c) { return c.time < least_time; });
    if (levels == 0) return call;
    const auto first = calls.lower_bound({stored.depth + 1, stored.call.facts.begin});
    const auto last = calls.upper_bound({stored.depth + 1, stored.end()});
    for (analysis::Callees& callees : call->callees) {
      const StoredCall* slowest = nullptr;
      for (auto next = first; next != last; ++next) {
        const analysis::CallFacts& facts = next->second.call.facts;
        if (facts.function == callees.key && next->second.end() <= stored.end() &&
            facts.duration >=
                (slowest != nullptr ? slowest->call.facts.duration + 1 : least_time)) {
          slowest = &next->second;
        }
      }
      if (slowest != nullptr) callees.slowest = Tree(calls, *slowest, least_time, levels - 1);
    }
    return call;
  }

  analysis::Thread ThreadOf(const CallPlace& place, const StoredCall& stored) {
    std::vector<ProcessInfo>& processes = scope_.catalog().processes;
    const auto [process, is_new] = processes_.try_emplace(place.process, processes.size());
    if (is_new)
      processes.push_back({.index = process->second, .pid = stored.pid, .name = stored.program});
    const auto thread = threads_.try_emplace({place.process, place.tid}, threads_.size()).first;
    return {thread->second, process->second, place.tid};
  }

  void AddOrigin(const CallPlace& place, SlowCall& slow) {
    std::vector<std::string_view> folders;
    for (const StoredChunk& chunk : chunks_[place.trace]) {
      if (chunk.start <= place.end() && chunk.finish >= place.first_start())
        folders.push_back(chunk.folder);
    }
    const std::string started = analysis::FormatWallTime(place.first_start(), scope_.catalog());
    slow.origin_lines.push_back(fmt::format("on {}{}{}; at {}", place.host,
                                            place.build.empty() ? "" : ", build ", place.build,
                                            started));
    const size_t left_out = folders.size() > kChunksShown + 1 ? folders.size() - kChunksShown : 0;
    for (size_t i = 0; i < folders.size(); ++i) {
      if (i == 1 && left_out > 0) {
        slow.origin_lines.push_back(fmt::format("     and {} more", left_out));
        i += left_out;
      }
      slow.origin_lines.push_back(
          fmt::format("{} {}", i == 0 ? "in chunk" : "     and", folders[i]));
    }

    slow.host = place.host;
    std::string& json = slow.origin_json;
    AppendJsonString(json += R"(,"host":)", place.host);
    AppendJsonString(json += R"(,"build":)", place.build);
    AppendJsonString(json += R"(,"start":)", started);
    if (!folders.empty()) AppendJsonString(json += R"(,"chunk":)", folders[0]);
    json += R"(,"chunks":[)";
    for (const std::string_view folder : folders) {
      AppendJsonString(json += json.ends_with('[') ? "" : ",", folder);
    }
    json += ']';
  }

  Scope& scope_;
  const clickhouse::Client& client_;
  std::map<ThreadKey, StoredCalls> calls_;
  std::map<uint64_t, std::vector<StoredChunk>> chunks_;  // By trace.
  std::map<uint64_t, uint32_t> processes_;
  std::map<ThreadKey, uint32_t> threads_;
};

}  // namespace

CallPlace CallPlace::Take(Rows& rows) {
  return {rows.Number(), rows.Number(),      static_cast<int32_t>(rows.Number()),
          rows.Number(), rows.Number(),      rows.Number(),
          rows.Number(), rows.Number(),      rows.Number(),
          rows.Number(), rows.Number() != 0, rows.Text(),
          rows.Text()};
}

Result<std::vector<SlowCall>> Explain(Scope& scope, std::span<const CallPlace> places) {
  std::vector<SlowCall> calls(places.size());
  if (places.empty()) return calls;
  // Long calls reach over many batches, where few rows are long enough to explain them. Short ones
  // that are near in time share their batches.
  std::vector<const CallPlace*> order;
  order.reserve(places.size());
  for (const CallPlace& place : places) order.push_back(&place);
  const auto magnitude = [](const CallPlace* place) { return std::bit_width(place->duration) / 6; };
  std::ranges::sort(order, {},
                    [&](const CallPlace* p) { return std::pair(magnitude(p), p->start); });
  Explainer explainer(scope);
  for (std::span<const CallPlace*> rest = order; !rest.empty();) {
    auto some = rest.first(std::min(rest.size(), kPlacesAtOnce));
    some = {some.begin(), std::ranges::upper_bound(some, magnitude(some[0]), {}, magnitude)};
    rest = rest.subspan(some.size());
    WEFT_TRY(explainer.Fetch(some));
    for (const CallPlace* place : some) calls[place - places.data()] = explainer.Explain(*place);
  }
  WEFT_TRY(explainer.NameThreads());
  return calls;
}

}  // namespace weft::fleet
