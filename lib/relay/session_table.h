// The sessions that the relay has in memory, and those that it has put away.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "relay/session.h"

namespace weft::relay {

class Peer;

struct SessionEntry {
  std::string key;      // The digest of its id.
  uint64_t number = 0;  // For viewers.
  std::unique_ptr<Session> session;
  std::string ticket;
  Peer* control = nullptr;
  Peer* data = nullptr;
  uint64_t left_time = 0;
  SinkTotals totals_at_load;
};

class SessionTable {
 public:
  explicit SessionTable(const Settings& settings) : settings_(settings), folders_(settings) {}

  // Makes readable what a relay that died was writing, and forgets sessions that are long gone.
  void Tidy();
  // Whether the session would be let in.
  Result<> Check(const wire::Hello& hello);
  SessionEntry* Find(const wire::Hello& hello);
  // For a session that Find does not have.
  Result<SessionEntry*> Load(const wire::Hello& hello, bool& is_fresh);
  // It has no connections. With `forget`, it cannot be taken up again.
  void Remove(SessionEntry& entry, bool forget);

  std::map<std::string, SessionEntry>& entries() { return entries_; }
  // Since the relay started.
  SinkTotals Totals() const;

 private:
  Checkpoint CheckpointOf(std::string_view key) const;

  const Settings& settings_;
  Folders folders_;
  std::map<std::string, SessionEntry> entries_;
  uint64_t next_number_ = 1;
  SinkTotals removed_totals_;
};

}  // namespace weft::relay
