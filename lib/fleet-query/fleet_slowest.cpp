#include "fleet-query/fleet_slowest.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/units.h"
#include "fleet-query/slow_call_trees.h"

namespace weft::fleet {
namespace {

using analysis::SlowCall;
using clickhouse::In;

constexpr std::string_view kTime = "duration + earlier";
constexpr std::string_view kOrder = "ORDER BY duration + earlier DESC, start - age, depth";

class Ranker {
 public:
  Ranker(Scope& scope, std::string calls)
      : scope_(scope), client_(scope.database().client()), calls_(std::move(calls)) {}

  // The `count` slowest of those that meet `condition`.
  Result<> AddSlowest(const std::string& condition, size_t count) {
    return Add(fmt::format("{} {} LIMIT {}", condition, kOrder, 2 * count), count, SIZE_MAX, {});
  }

  // The same, with at most `each` of one `group`, which is a number. A server sorts every row for
  // LIMIT BY, so this first finds a time that each group's last place must reach: it deals a
  // group's calls into heaps, and takes the slowest of each.
  template <typename GroupOf>
  Result<> AddSlowestOfEach(const std::string& condition, size_t count, std::string_view group,
                            size_t each, GroupOf group_of) {
    const size_t wanted = 2 * each;
    WEFT_TRY_VALUE(
        rows,
        client_.Select(fmt::format(
            "SELECT group_key, if(count() = {0}, min(top), 0) FROM (SELECT group_key, top FROM "
            "(SELECT {1} AS group_key, max({2}) AS top FROM {3} AND {4} "
            "GROUP BY group_key, intHash64(start) % {5}) ORDER BY top DESC LIMIT {0} BY group_key) "
            "GROUP BY group_key ORDER BY max(top) DESC LIMIT {6}",
            wanted, group, kTime, calls_, condition, 8 * wanted, count)));
    std::vector<uint64_t> groups;
    std::vector<uint64_t> least_times;
    while (rows.Next()) {
      groups.push_back(rows.Number());
      least_times.push_back(rows.Number());
    }
    if (groups.empty()) return {};
    return Add(fmt::format("{0} AND {1} >= transform({2}, CAST([{3}] AS Array(UInt64)), "
                           "CAST([{4}] AS Array(UInt64)), toUInt64({5})) {6} LIMIT {7} BY {2}",
                           condition, kTime, group, fmt::join(groups, ","),
                           fmt::join(least_times, ","), UINT64_MAX, kOrder, wanted),
               count, each, group_of);
  }

  Result<std::vector<SlowCall>> Explain(bool finds_lifelong) {
    WEFT_TRY_VALUE(calls, fleet::Explain(scope_, places_));
    if (finds_lifelong) WEFT_TRY(MarkLifelong(calls));
    return std::move(calls);
  }

  const std::vector<CallPlace>& places() const { return places_; }

 private:
  // The query asks for twice as many: a call that seemed to have been left, and then went on, has a
  // row for each time.
  Result<> Add(const std::string& rest, size_t count, size_t each,
               const std::function<std::string(const CallPlace&)>& group_of) {
    WEFT_TRY_VALUE(rows, client_.Select(fmt::format("SELECT {} FROM {} AND {}", CallPlace::kColumns,
                                                    calls_, rest)));
    std::set<std::tuple<uint64_t, uint64_t, uint64_t>> went_on;
    std::map<std::string, size_t> taken;
    while (count > 0 && rows.Next()) {
      CallPlace place = CallPlace::Take(rows);
      const std::tuple identity(place.process, place.first_start(), place.function_id);
      if (place.is_left && went_on.contains(identity)) continue;
      if ((place.flags & kWasLeft) != 0) went_on.insert(identity);
      if (group_of && taken[group_of(place)]++ >= each) continue;
      places_.push_back(std::move(place));
      --count;
    }
    return {};
  }

  Result<> MarkLifelong(std::span<SlowCall> calls) const {
    std::set<uint64_t> processes;
    std::set<uint64_t> functions;
    for (const CallPlace& place : places_) {
      processes.insert(place.process);
      functions.insert(place.function_id);
    }
    const Database& database = scope_.database();
    WEFT_TRY_VALUE(batches, scope_.Batches(Table::kCalls));
    WEFT_TRY_VALUE(threads,
                   client_.Select(fmt::format("SELECT process, tid, max(start + duration) - "
                                              "min(start) FROM {} WHERE depth = 0 AND {} AND {} "
                                              "GROUP BY process, tid",
                                              database.NameOf(Table::kCalls),
                                              In("process", processes), batches)));
    std::map<std::pair<uint64_t, int32_t>, uint64_t> lives;
    while (threads.Next()) {
      const std::pair thread{threads.Number(), static_cast<int32_t>(threads.Number())};
      lives[thread] = threads.Number();
    }
    WEFT_TRY_VALUE(totals, scope_.Batches(Table::kTotals));
    WEFT_TRY_VALUE(sums,
                   client_.Select(fmt::format("SELECT function_id, intDiv(sum(duration), "
                                              "greatest(sum(calls + without_entry), 1)) FROM {} "
                                              "WHERE {} AND {} GROUP BY function_id",
                                              database.NameOf(Table::kTotals),
                                              In("function_id", functions), totals)));
    std::map<uint64_t, uint64_t> means;
    while (sums.Next()) means.insert({sums.Number(), sums.Number()});
    for (size_t i = 0; i < calls.size(); ++i) {
      const auto life = lives.find({places_[i].process, places_[i].tid});
      calls[i].is_lifelong =
          calls[i].call && life != lives.end() &&
          analysis::IsLifelong(calls[i].call->facts, life->second, means[places_[i].function_id]);
    }
    return {};
  }

  Scope& scope_;
  const clickhouse::Client& client_;
  std::string calls_;  // What follows FROM, up to the end of a condition.
  std::vector<CallPlace> places_;
};

}  // namespace

Result<std::vector<SlowGroup>> FindSlowest(Scope& scope, const Ranking& ranking,
                                           const std::string& by) {
  WEFT_TRY_VALUE(batches, scope.Batches(Table::kCalls));
  Ranker ranker(scope, fmt::format("{} WHERE {} AND {} AND outcome != 'suspended' AND "
                                   "({} > 0 OR entry_class != 0)",
                                   scope.database().NameOf(Table::kCalls), batches,
                                   scope.CallsCondition(), kTime));
  const auto group_of = [&by](const CallPlace& place) {
    return by.empty() ? "" : by == "host" ? place.host : place.build;
  };
  const std::string usual = ranking.spare > 0 ? "NOT " + HasFlag(kEarly) : "1";
  if (!by.empty()) {
    constexpr size_t kMaxCalls = 1'000'000;
    WEFT_TRY(ranker.AddSlowestOfEach(usual, kMaxCalls, fmt::format("cityHash64({})", by),
                                     ranking.count, group_of));
  } else if (ranking.per_function < ranking.count) {
    WEFT_TRY(
        ranker.AddSlowestOfEach(usual, ranking.count, "function_id", ranking.per_function,
                                [](const CallPlace& p) { return std::to_string(p.function_id); }));
  } else {
    WEFT_TRY(ranker.AddSlowest(usual, ranking.count));
  }
  if (ranking.spare > 0)
    WEFT_TRY(ranker.AddSlowest(HasFlag(kEarly), ranking.count + ranking.spare));
  WEFT_TRY_VALUE(calls, ranker.Explain(ranking.spare > 0));

  std::vector<SlowGroup> groups;
  std::map<std::string, size_t> indexes;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (!calls[i].call) {
      scope.NoteChange();
      continue;
    }
    const auto [index, is_new] = indexes.try_emplace(group_of(ranker.places()[i]), groups.size());
    if (is_new) groups.push_back({index->first});
    groups[index->second].calls.push_back(std::move(calls[i]));
  }
  const uint64_t min_duration = scope.coverage().min_duration;
  bool may_lack_calls = groups.empty();
  for (SlowGroup& group : groups) {
    std::ranges::sort(group.calls, analysis::IsSlower);
    may_lack_calls = may_lack_calls || group.calls.size() < ranking.count ||
                     group.calls.back().call->facts.duration < min_duration;
  }
  if (may_lack_calls && min_duration > 0) {
    scope.warnings.push_back(
        fmt::format("calls under {} may be missing, since chunks were loaded with --min-duration",
                    FormatDuration(min_duration)));
  }
  return groups;
}

}  // namespace weft::fleet
