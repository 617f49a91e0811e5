// The relay's output folder: where each session goes, and how much each host has there.
#pragma once

#include <map>
#include <set>
#include <string>

#include "relay/settings.h"

namespace weft::relay {

class Folders {
 public:
  explicit Folders(const Settings& settings) : settings_(settings) {}

  // A folder of the session's own, relative to the output. It is never inside another session's.
  Result<std::string> Claim(const wire::Hello& hello) const;
  // What Claim writes in the folder.
  static std::string OwnerOf(const wire::Hello& hello);
  // Whether the folder has been removed or moved since. Another session may have its name by now.
  bool IsLost(std::string_view folder, std::string_view owner) const;
  // In between, a session may write there, so the name is not given out even if the folder is lost.
  void BeginUse(const std::string& folder) { in_use_.insert(folder); }
  void EndUse(const std::string& folder) { in_use_.erase(in_use_.find(folder)); }
  // If nothing has been put in it.
  void GiveBack(std::string_view folder) const;
  std::string Absolute(std::string_view folder) const;
  std::string StateFolder() const { return Absolute(".state"); }

  // Fails if the host has used up its share of the disk, and `slack` more.
  Result<> CheckQuota(const std::string& host, uint64_t slack = 0);
  void AddUsage(const std::string& host, int64_t bytes);

 private:
  struct Usage {
    int64_t bytes = 0;
    uint64_t next_count_time = 0;
  };

  int64_t CountUsage(const std::string& host) const;

  const Settings& settings_;
  std::map<std::string, Usage> usage_;
  std::multiset<std::string> in_use_;
};

}  // namespace weft::relay
