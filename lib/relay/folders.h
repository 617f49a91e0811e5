// The relay's output folder: where each session goes, and how much each host has there.
#pragma once

#include <map>
#include <string>

#include "relay/settings.h"

namespace weft::relay {

class Folders {
 public:
  explicit Folders(const Settings& settings) : settings_(settings) {}

  // A folder of the session's own, relative to the output. It is never inside another session's.
  Result<std::string> Claim(const wire::Hello& hello) const;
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
};

}  // namespace weft::relay
