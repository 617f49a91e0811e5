// A fleet's database on a server or a cluster: making it, naming its parts, and expiring them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "clickhouse/client.h"
#include "fleet/tables.h"

namespace weft::fleet {

// As the user typed it.
struct Address {
  std::string url;
  std::string database = "weft";
  std::string credentials_file;
  std::string ca_file;
};

struct Cluster {
  std::string name;                 // Empty for whichever the database is spread over, if any.
  std::vector<std::string> shards;  // The URLs of its other servers.
};

class Database {
 public:
  // It must exist.
  static Result<Database> Open(const Address& address, const clickhouse::Patience& patience);
  // Makes what is missing.
  static Result<Database> Create(const Address& address, const Cluster& cluster,
                                 const clickhouse::Patience& patience);

  const clickhouse::Client& client() const { return servers_[0]; }
  // "the database weft at http://..."
  std::string Title() const;
  // Fails if a newer release has changed the tables since.
  Result<> CheckVersion() const;
  // Those of this user, as "name = value", under which a server leaves out rows and does not say
  // so.
  Result<std::vector<std::string>> SettingsThatCutAnswers() const;

  // The table with every shard's rows.
  std::string NameOf(Table table) const;
  // A query for the load that counts, of each chunk. `condition` must not pass over that load while
  // it takes another of the same chunk.
  std::string CurrentLoads(std::string_view columns, std::string_view condition) const;
  // A query for the `batch` of each that counts, among those loads. `batch_condition` can use
  // min_duration, batch_table, batch_start and batch_finish.
  std::string CurrentBatches(std::string_view load_condition,
                             std::string_view batch_condition) const;

  // Drops all of the days before `first_day`, which counts from 1970. Returns how many there were.
  Result<size_t> Expire(uint64_t first_day) const;

 private:
  struct Version {
    uint32_t number = 0;  // 0 until all tables have been made.
    std::string cluster;
  };

  static Result<Database> Connect(const Address& address, std::span<const std::string> shards,
                                  const clickhouse::Patience& patience);
  Result<Version> VersionOn(const clickhouse::Client& server) const;
  Result<> RequireAllServers() const;
  Result<> CreateOn(const clickhouse::Client& server) const;

  std::vector<clickhouse::Client> servers_;  // The first takes all but CREATE and DROP.
  std::string name_;
  std::string cluster_;
};

}  // namespace weft::fleet
