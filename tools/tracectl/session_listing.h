// The half of `tracectl list` that asks the daemon.
#pragma once

#include "tracectl/command.h"

namespace weft::tracectl {

struct SessionListing {
  // Adds LTTng's options.
  std::vector<Option> With(std::vector<Option> options);
  // Returns false, having printed nothing, if `name` is to be taken for a file's.
  Result<bool> TryShow(const std::string& name, bool json) const;

  bool user = false;
  bool kernel = false;
  bool system_calls = false;
  bool fields = false;
  std::string channel;
};

}  // namespace weft::tracectl
