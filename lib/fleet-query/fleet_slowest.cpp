#include "fleet-query/fleet_slowest.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/units.h"
#include "fleet-query/slow_call_trees.h"

namespace weft::fleet {
namespace {

using analysis::SlowCall;
using clickhouse::In;

constexpr size_t kMaxCallsOfGroups = 1'000'000;
constexpr std::string_view kTime = "duration + earlier";
constexpr std::string_view kOrder = "ORDER BY duration + earlier DESC, start - age, depth";

using GroupOf = std::function<std::string(const CallPlace&)>;

class Ranker {
 public:
  Ranker(Scope& scope, const std::string& batches)
      : scope_(scope),
        client_(scope.database().client()),
        condition_(
            fmt::format("{} AND {} AND outcome != 'suspended' AND ({} > 0 OR entry_class != 0)",
                        batches, scope.CallsCondition(), kTime)) {}

  // The totals know each function's longest call of each minute. So a guess at the time of the last
  // place lets the server pass over most functions and rows. It was right if all places are filled.
  Result<> AddUsual(const Ranking& ranking) {
    const bool limits_functions = ranking.per_function < ranking.count;
    const std::string usual = ranking.spare > 0 ? "NOT " + HasFlag(kEarly) : "1";
    const auto add = [&](const std::string& calls) {
      if (!limits_functions) return AddSlowest(calls, ranking.count);
      return AddSlowestOfEach(calls, ranking.count, "function_id", ranking.per_function,
                              [](const CallPlace& p) { return std::to_string(p.function_id); });
    };
    const analysis::Selectors& typed = scope_.selectors().local;
    if (!typed.filter && typed.tids.empty()) {
      const size_t wanted = ranking.count + ranking.count / 4 + 8;
      WEFT_TRY_VALUE(batches, scope_.Batches(Table::kTotals));
      WEFT_TRY_VALUE(
          rows,
          client_.Select(fmt::format(
              "SELECT function_id, {} AS top FROM {} WHERE {} AND {} AND last_start >= {} AND "
              "first_start <= {} {} ORDER BY top DESC LIMIT {}",
              limits_functions ? "max(longest)" : "longest",
              scope_.database().NameOf(Table::kTotals), batches, scope_.totals_condition(),
              scope_.since(), scope_.until(), limits_functions ? "GROUP BY function_id" : "",
              wanted)));
      std::set<uint64_t> functions;
      uint64_t least_time = 0;
      size_t found = 0;
      for (; rows.Next(); ++found) {
        functions.insert(rows.Number());
        least_time = rows.Number();
      }
      if (found == wanted) {
        WEFT_TRY(add(Calls(usual + " AND " + In("function_id", functions),
                           fmt::format("{} > {}", kTime, least_time))));
        if (places_.size() == ranking.count) return {};
        places_.clear();
      }
    }
    return add(Calls(usual));
  }

  // What follows FROM, up to the end of a condition. `rare` is tested before other columns are
  // read.
  std::string Calls(const std::string& condition, const std::string& rare = "") const {
    return fmt::format("{}{}{} WHERE {} AND {}", scope_.database().NameOf(Table::kCalls),
                       rare.empty() ? "" : " PREWHERE ", rare, condition_, condition);
  }

  // The `count` slowest of `calls`.
  Result<> AddSlowest(const std::string& calls, size_t count) {
    return Add(fmt::format("{} {} LIMIT {}", calls, kOrder, 2 * count), count, SIZE_MAX, {});
  }

  // The same, with at most `each` of one `group`, which is a number. A server sorts every row for
  // LIMIT BY, so this first finds a time that each group's last place must reach: it deals a
  // group's calls into heaps, and takes the slowest of each.
  Result<> AddSlowestOfEach(const std::string& calls, size_t count, std::string_view group,
                            size_t each, const GroupOf& group_of) {
    const size_t wanted = 2 * each;
    WEFT_TRY_VALUE(
        rows,
        client_.Select(fmt::format(
            "SELECT group_key, if(count() = {0}, min(top), 0) FROM (SELECT group_key, top FROM "
            "(SELECT {1} AS group_key, max({2}) AS top FROM {3} "
            "GROUP BY group_key, intHash64(start) % {4}) ORDER BY top DESC LIMIT {0} BY group_key) "
            "GROUP BY group_key ORDER BY max(top) DESC LIMIT {5}",
            wanted, group, kTime, calls, 8 * wanted, count)));
    std::vector<uint64_t> groups;
    std::vector<uint64_t> least_times;
    while (rows.Next()) {
      groups.push_back(rows.Number());
      least_times.push_back(rows.Number());
    }
    if (groups.empty()) return {};
    return Add(fmt::format("{0} AND {1} >= transform({2}, CAST([{3}] AS Array(UInt64)), "
                           "CAST([{4}] AS Array(UInt64)), toUInt64({5})) {6} LIMIT {7} BY {2}",
                           calls, kTime, group, fmt::join(groups, ","), fmt::join(least_times, ","),
                           UINT64_MAX, kOrder, wanted),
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
  Result<> Add(const std::string& rest, size_t count, size_t each, const GroupOf& group_of) {
    WEFT_TRY_VALUE(rows,
                   client_.Select(fmt::format("SELECT {} FROM {}", CallPlace::kColumns, rest)));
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
    WEFT_TRY_VALUE(
        threads, client_.Select(fmt::format("SELECT process, tid, max(start + duration) - "
                                            "min(start) FROM {} PREWHERE depth = 0 WHERE {} AND {} "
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
  std::string condition_;
  std::vector<CallPlace> places_;
};

}  // namespace

Result<std::vector<SlowGroup>> FindSlowest(Scope& scope, const Ranking& ranking,
                                           const std::string& by) {
  WEFT_TRY_VALUE(batches, scope.Batches(Table::kCalls));
  Ranker ranker(scope, batches);
  const auto group_of = [&by](const CallPlace& place) {
    return by.empty() ? "" : by == "host" ? place.host : place.build;
  };
  WEFT_TRY(by.empty() ? ranker.AddUsual(ranking)
                      : ranker.AddSlowestOfEach(ranker.Calls("1"), kMaxCallsOfGroups,
                                                fmt::format("cityHash64({})", by), ranking.count,
                                                group_of));
  if (ranking.spare > 0) {
    WEFT_TRY(ranker.AddSlowest(ranker.Calls("1", HasFlag(kEarly)), ranking.count + ranking.spare));
  }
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
