#include "fleet-load/loads.h"

#include <set>

#include "fleet/identity.h"

namespace weft::fleet {

using clickhouse::In;

void Load::Outrank(const Load* earlier) {
  const uint64_t generation = earlier != nullptr ? (earlier->precedence >> 40) + 1 : 1;
  precedence = generation << 40 | uint64_t{is_whole()} << 39 | uint64_t{follows != 0} << 38 |
               uint64_t(64 - std::bit_width(min_duration)) << 31 | RandomWord() >> 33;
}

Result<std::map<uint64_t, LoadChain>> FetchLoads(const Database& database,
                                                 std::span<ChunkFile* const> files) {
  std::map<uint64_t, const ChunkFile*> firsts;  // By trace.
  for (const ChunkFile* file : files) {
    const ChunkFile*& first = firsts[file->trace];
    if (first == nullptr || file->start_clock < first->start_clock) first = file;
  }
  std::string condition = "0 = 1";
  for (const auto& [trace, first] : firsts) {
    condition += fmt::format(" OR (trace = {} AND finish_clock >= {})", trace,
                             first->is_snapshot ? 0 : first->start_clock);
  }
  WEFT_TRY_VALUE(
      rows,
      database.client().Select(database.CurrentLoads(
          "trace, chunk, precedence, start_clock, finish_clock, events, hex(damage), min_duration, "
          "follows, follows_hash, state_hash",
          condition)));
  std::map<uint64_t, LoadChain> chains;
  while (rows.Next()) {
    const Load load{rows.Number(), rows.Number(), rows.Number(), rows.Number(),
                    rows.Number(), rows.Number(), rows.Text(),   rows.Number(),
                    rows.Number(), rows.Number(), rows.Number()};
    if (const auto first = firsts.find(load.trace); first != firsts.end())
      chains[load.trace][PlaceOf(load, first->second->is_snapshot)] = load;
  }
  return chains;
}

Result<std::string> FetchState(const Database& database, const Load& load) {
  WEFT_TRY_VALUE(
      rows, database.client().Select(fmt::format("SELECT hex(state) FROM {} WHERE trace = {} AND "
                                                 "finish_clock = {} AND precedence = {} LIMIT 1",
                                                 database.NameOf(Table::kLoads), load.trace,
                                                 load.finish_clock, load.precedence)));
  const std::string state = rows.Next() ? rows.Text() : "";
  return Hash(state) == load.state_hash ? state : "";
}

Result<bool> HasExactly(const Database& database, std::span<const Load> loads) {
  for (const Table table : kTables) {
    std::map<uint64_t, uint64_t> sent;
    std::vector<uint64_t> ids;
    std::set<uint32_t> minutes;
    for (const Load& load : loads) {
      for (const auto& batch : load.batches) {
        if (batch->table != table) continue;
        sent[batch->id] = batch->rows;
        ids.push_back(batch->id);
        minutes.insert(batch->minutes.begin(), batch->minutes.end());
      }
    }
    if (sent.empty()) continue;
    WEFT_TRY_VALUE(
        rows, database.client().Select(fmt::format(
                  "SELECT batch, count() FROM {} WHERE {}{} GROUP BY batch", database.NameOf(table),
                  In("batch", ids), minutes.empty() ? "" : " AND " + In("minute", minutes))));
    std::map<uint64_t, uint64_t> stored;
    while (rows.Next()) stored.insert({rows.Number(), rows.Number()});
    if (stored != sent) return false;
  }
  return true;
}

Result<> InsertLoads(const Database& database, std::span<const Load> loads) {
  struct Arrays {
    std::vector<uint64_t> ids, starts, finishes;
    std::vector<uint8_t> tables, provisional;
  };
  std::vector<Arrays> arrays(loads.size());
  for (size_t i = 0; i < loads.size(); ++i) {
    for (const auto& batch : loads[i].batches) {
      arrays[i].ids.push_back(batch->id);
      arrays[i].starts.push_back(batch->start);
      arrays[i].finishes.push_back(batch->finish);
      arrays[i].tables.push_back(static_cast<uint8_t>(batch->table));
      arrays[i].provisional.push_back(batch->is_provisional ? 1 : 0);
    }
  }
  const std::span<const clickhouse::Column> columns = DefinitionOf(Table::kLoads).columns;
  std::string block;
  clickhouse::AppendBlock(block, columns, loads.size(), [&](size_t i) {
    const Load& l = loads[i];
    const Arrays& a = arrays[i];
    return std::tuple(l.day, l.trace, l.chunk, l.precedence, std::string_view(l.host),
                      std::string_view(l.folder), l.start, l.finish, l.start_clock, l.finish_clock,
                      l.events, l.lost, std::string_view(l.damage), l.min_duration, l.follows,
                      l.follows_hash, l.state_hash, std::string_view(l.state), std::span(a.ids),
                      std::span(a.tables), std::span(a.provisional), std::span(a.starts),
                      std::span(a.finishes));
  });
  // A row that is stored twice still counts once.
  return database.client().Insert(database.NameOf(Table::kLoads), columns, block);
}

}  // namespace weft::fleet
