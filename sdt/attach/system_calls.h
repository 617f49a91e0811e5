// The kernel's system calls, as events with LTTng's names.
#pragma once

#include <string>

#include "attach/site_catalog.h"

namespace weft::attach {

struct SystemCall {
  std::string_view name;
  uint32_t number;
};
std::span<const SystemCall> AllSystemCalls();

class SystemCallProbes {
 public:
  // The rules' patterns are globs of names, and the flags say which of entry and exit are wanted.
  struct Rule {
    EventRule rule;
    bool takes_entry = true;
    bool takes_exit = true;
    bool operator==(const Rule&) const = default;
  };

  SystemCallProbes(Program& program, SiteCatalog& sites);

  // Replaces the earlier rules. Unless it `links` them, they make no events.
  Result<> Set(const std::vector<Rule>& rules, bool links);
  void Unlink() { link_ = {}; }

 private:
  Program& program_;
  SiteCatalog& catalog_;
  probes::ProbeTable types_;
  std::map<uint32_t, std::pair<std::vector<EventRule>, uint32_t>> sites_;  // By control.
  Link link_;
};

}  // namespace weft::attach
