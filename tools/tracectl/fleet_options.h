// What the commands that speak to ClickHouse share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fleet-query/scope.h"
#include "fleet/database.h"
#include "tracectl/command.h"

namespace weft::tracectl {

// --clickhouse, --database, --credentials and --tls-ca.
std::vector<Option> AddressOptions(fleet::Address& address, std::string help);

// The part of a reader that asks a fleet in place of a trace.
class FleetQuestion {
 public:
  void AddOptions(std::vector<Option>& options);

  // Whether any of its options was given.
  bool is_asked() const { return !given_.empty(); }
  const std::vector<std::string>& builds() const { return selectors_.builds; }

  // Calls `answer`, and then says what the answer lacks. `has_trace` is whether one was named.
  Result<int> Ask(const analysis::Selectors& selectors, bool has_trace,
                  const std::function<Result<>(fleet::Scope&)>& answer);

 private:
  fleet::Address address_;
  fleet::FleetSelectors selectors_;
  std::string given_;  // The name of one that was.
};

// As in --build.
Result<std::string> ParseBuild(std::string text);

}  // namespace weft::tracectl
