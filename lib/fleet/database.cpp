#include "fleet/database.h"

#include <algorithm>
#include <ctime>
#include <set>

#include "base/file.h"

namespace weft::fleet {
namespace {

using clickhouse::Client;
using clickhouse::Quote;

constexpr std::string_view kVersionTable = "schema_version";
constexpr std::string_view kBatchesView = "batches";

std::string ColumnList(const TableDefinition& table) {
  std::string list;
  for (const clickhouse::Column& column : table.columns) {
    list += fmt::format("{}{} {}", list.empty() ? "" : ", ", column.name, column.type);
  }
  return list;
}

// As toYYYYMMDD gives it.
uint64_t PartitionOf(uint64_t day) {
  const auto seconds = static_cast<time_t>(day * 86400);
  tm parts{};
  gmtime_r(&seconds, &parts);
  return (parts.tm_year + 1900) * 10000 + (parts.tm_mon + 1) * 100 + parts.tm_mday;
}

}  // namespace

Result<Database> Database::Connect(const Address& address, std::span<const std::string> shards,
                                   const clickhouse::Patience& patience) {
  if (!clickhouse::IsPlainName(address.database)) {
    return Fail("'{:.120}' cannot name a database; use at most 100 letters, digits and _",
                address.database);
  }
  WEFT_TRY_VALUE(credentials, clickhouse::FindCredentials(address.credentials_file));
  if (!address.ca_file.empty()) WEFT_TRY(ReadFile(address.ca_file));
  Database database;
  database.name_ = address.database;
  std::vector<std::string> urls{address.url};
  urls.insert(urls.end(), shards.begin(), shards.end());
  for (const std::string& typed : urls) {
    WEFT_TRY_VALUE(url, clickhouse::CheckUrl(typed));
    if (!address.ca_file.empty() && !url.starts_with("https://")) {
      return Fail("--tls-ca was given, but {} does not use TLS; write https://", url);
    }
    if (std::ranges::count(database.servers_, url, &Client::url) > 0) continue;
    database.servers_.emplace_back(clickhouse::Endpoint{url, address.ca_file, credentials},
                                   patience);
  }
  return database;
}

Result<Database> Database::Open(const Address& address, const clickhouse::Patience& patience) {
  WEFT_TRY_VALUE(database, Connect(address, {}, patience));
  WEFT_TRY_VALUE(version, database.VersionOn(database.client()));
  if (version.number == 0) {
    return Fail("nothing has been loaded into {}; run tracectl load-fleet, or give --database",
                database.Title());
  }
  database.cluster_ = version.cluster;
  return std::move(database);
}

Result<Database> Database::Create(const Address& address, const Cluster& cluster,
                                  const clickhouse::Patience& patience) {
  WEFT_TRY_VALUE(database, Connect(address, cluster.shards, patience));
  WEFT_TRY_VALUE(version, database.VersionOn(database.client()));
  database.cluster_ = cluster.name.empty() ? version.cluster : cluster.name;
  if (database.cluster_.empty() && !cluster.shards.empty()) {
    return Fail("--shard needs --cluster, with the name that the servers' settings give it");
  }
  if (version.cluster.empty() && !cluster.name.empty()) WEFT_TRY(database.RequireAllServers());
  // The first comes last, so that once it has its tables all have.
  for (size_t i = database.servers_.size(); i-- > 0;) {
    WEFT_TRY(database.CreateOn(database.servers_[i]));
  }
  return std::move(database);
}

std::string Database::Title() const {
  return fmt::format("the database {} at {}", name_, client().url());
}

Result<Database::Version> Database::VersionOn(const Client& server) const {
  WEFT_TRY_VALUE(tables, server.Select("SELECT hex(name) FROM system.tables WHERE database = " +
                                       Quote(name_)));
  std::set<std::string, std::less<>> names;
  while (tables.Next()) names.insert(tables.Text());
  if (!names.contains(kVersionTable)) {
    for (const Table table : kTables) {
      for (const auto name : {DefinitionOf(table).name, DefinitionOf(table).view, kBatchesView}) {
        if (!names.contains(name)) continue;
        return Fail("{}.{} at {} is not Weft's; give another --database", name_, name,
                    server.url());
      }
    }
    return Version{};
  }
  WEFT_TRY_VALUE(
      rows, server.Select(fmt::format("SELECT max(version), hex(max(cluster)) FROM `{}`.{}", name_,
                                      kVersionTable)));
  if (!rows.Next()) return Version{};
  const uint64_t number = rows.Number();
  if (number > kSchemaVersion) {
    return Fail(
        "the database {} at {} has a newer schema, version {}, and this tracectl knows up to {}; "
        "update Weft, or give another --database",
        name_, server.url(), number, kSchemaVersion);
  }
  return Version{static_cast<uint32_t>(number), rows.Text()};
}

Result<> Database::CheckVersion() const {
  WEFT_TRY_VALUE(version, VersionOn(client()));
  if (version.number == kSchemaVersion && version.cluster == cluster_) return {};
  return Fail("{} has been dropped, or spread over a cluster; start the loader again", Title());
}

Result<std::vector<std::string>> Database::SettingsThatCutAnswers() const {
  WEFT_TRY_VALUE(
      rows,
      client().Select("SELECT hex(concat(name, ' = ', value)) FROM system.settings WHERE "
                      "(position(name, 'overflow_mode') > 0 AND value IN ('break', 'any')) OR "
                      "(name IN ('skip_unavailable_shards', 'limit', 'offset') AND value != '0')"));
  std::vector<std::string> settings;
  while (rows.Next()) settings.push_back(rows.Text());
  return settings;
}

Result<> Database::RequireAllServers() const {
  WEFT_TRY_VALUE(rows, client().Select("SELECT count() FROM system.clusters WHERE cluster = " +
                                       Quote(cluster_)));
  const uint64_t count = rows.Next() ? rows.Number() : 0;
  if (count == 0) {
    return Fail("ClickHouse at {} has no cluster '{}'; system.clusters lists those that it has",
                client().url(), cluster_);
  }
  if (count <= servers_.size()) return {};
  return Fail(
      "the cluster '{}' has {} servers, and tables are made and expired on each; give the URL of "
      "every other one with --shard",
      cluster_, count);
}

Result<> Database::CreateOn(const Client& server) const {
  WEFT_TRY_VALUE(version, VersionOn(server));
  if (!version.cluster.empty() && version.cluster != cluster_) {
    return Fail(
        "the database {} at {} is spread over the cluster '{}'; name that, or another --database",
        name_, server.url(), version.cluster);
  }
  if (version.number == kSchemaVersion && version.cluster == cluster_) return {};

  std::vector<std::string> statements = {
      fmt::format("CREATE DATABASE IF NOT EXISTS `{}`", name_),
      fmt::format("CREATE TABLE IF NOT EXISTS `{}`.{} (version UInt32, cluster String) "
                  "ENGINE = MergeTree ORDER BY version",
                  name_, kVersionTable)};
  for (const Table table : kTables) {
    const TableDefinition& definition = DefinitionOf(table);
    statements.push_back(fmt::format(
        "CREATE TABLE IF NOT EXISTS `{}`.{} ({}) ENGINE = {} PARTITION BY toYYYYMMDD(day) "
        "ORDER BY {}",
        name_, definition.name, ColumnList(definition), definition.engine, definition.order));
    if (cluster_.empty()) continue;
    statements.push_back(
        fmt::format("CREATE TABLE IF NOT EXISTS {} ({}) ENGINE = Distributed({}, {}, {}, {})",
                    NameOf(table), ColumnList(definition), Quote(cluster_), Quote(name_),
                    Quote(definition.name), definition.sharding_key));
  }
  const auto add_view = [&](std::string_view view, const std::string& query) {
    // One from before there was a cluster shows only this server's rows.
    if (!cluster_.empty()) {
      statements.push_back(fmt::format("DROP TABLE IF EXISTS `{}`.{}", name_, view));
    }
    statements.push_back(
        fmt::format("CREATE VIEW IF NOT EXISTS `{}`.{} AS {}", name_, view, query));
  };
  add_view(kBatchesView, CurrentBatches("1", "1"));
  add_view(DefinitionOf(Table::kLoads).view,
           CurrentLoads("day, trace, chunk, host, folder, start, finish, events, lost, damage, "
                        "min_duration",
                        "1"));
  for (const Table table : kTables) {
    if (!HasBatches(table)) continue;
    add_view(DefinitionOf(table).view,
             fmt::format("SELECT * FROM {} WHERE batch GLOBAL IN ({})", NameOf(table),
                         CurrentBatches("1", fmt::format("batch_table = {}", int(table)))));
  }
  statements.push_back(fmt::format("INSERT INTO `{}`.{} (version, cluster) VALUES ({}, {})", name_,
                                   kVersionTable, kSchemaVersion, Quote(cluster_)));
  for (const std::string& statement : statements) WEFT_TRY(server.Execute(statement));
  return {};
}

std::string Database::NameOf(Table table) const {
  return fmt::format("`{}`.{}{}", name_, cluster_.empty() ? "" : "all_", DefinitionOf(table).name);
}

std::string Database::CurrentLoads(std::string_view columns, std::string_view condition) const {
  return fmt::format("SELECT {} FROM {} WHERE {} ORDER BY precedence DESC LIMIT 1 BY chunk",
                     columns, NameOf(Table::kLoads), condition);
}

std::string Database::CurrentBatches(std::string_view load_condition,
                                     std::string_view batch_condition) const {
  return fmt::format(
      "SELECT batch FROM ({}) ARRAY JOIN batch_ids AS batch, batch_tables AS batch_table, "
      "batch_provisional AS provisional, batch_starts AS batch_start, "
      "batch_finishes AS batch_finish "
      "WHERE ({}) AND (provisional = 0 OR chunk NOT IN (SELECT follows FROM ({})))",
      CurrentLoads("chunk, min_duration, batch_ids, batch_tables, batch_provisional, batch_starts, "
                   "batch_finishes",
                   load_condition),
      batch_condition, CurrentLoads("chunk, follows", load_condition));
}

Result<size_t> Database::Expire(uint64_t first_day) const {
  if (!cluster_.empty()) WEFT_TRY(RequireAllServers());
  std::set<uint64_t> days;
  // Loads go first, on all servers, so that none is left to list batches that are gone.
  for (size_t i = std::size(kTables); i-- > 0;) {
    const std::string_view table = DefinitionOf(kTables[i]).name;
    for (const Client& server : servers_) {
      WEFT_TRY_VALUE(partitions, server.Select(fmt::format(
                                     "SELECT DISTINCT toUInt32OrZero(partition) FROM system.parts "
                                     "WHERE active AND database = {} AND table = {}",
                                     Quote(name_), Quote(table))));
      while (partitions.Next()) {
        const uint64_t partition = partitions.Number();
        if (partition == 0 || partition >= PartitionOf(first_day)) continue;
        days.insert(partition);
        WEFT_TRY(server.Execute(
            fmt::format("ALTER TABLE `{}`.{} DROP PARTITION {}", name_, table, partition)));
      }
    }
  }
  return days.size();
}

}  // namespace weft::fleet
