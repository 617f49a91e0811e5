#include "tracectl/fleet_options.h"

#include <algorithm>
#include <cctype>

#include "analysis/call_text.h"

namespace weft::tracectl {

std::vector<Option> AddressOptions(fleet::Address& address, std::string help) {
  return {TextOption("--clickhouse", "URL", std::move(help), address.url),
          TextOption("--database", "NAME", "ClickHouse: the database (default: weft)",
                     address.database),
          TextOption("--credentials", "FILE",
                     "ClickHouse: a file with USER:PASSWORD (default: CLICKHOUSE_USER and "
                     "CLICKHOUSE_PASSWORD)",
                     address.credentials_file),
          TextOption("--tls-ca", "FILE",
                     "ClickHouse: trust these authorities, and not the system's", address.ca_file)};
}

Result<std::string> ParseBuild(std::string text) {
  std::ranges::transform(text, text.begin(), [](uint8_t c) { return std::tolower(c); });
  if (!text.empty() && text.find_first_not_of("0123456789abcdef") == text.npos) return text;
  return Fail("'{}' is not the start of a build id; report --by build lists them", text);
}

void FleetQuestion::AddOptions(std::vector<Option>& options) {
  std::vector<Option> own =
      AddressOptions(address_, "Ask the fleet that is loaded into this server");
  own.push_back(
      ListOption("--host", "GLOB", "ClickHouse: take only these hosts", selectors_.hosts));
  own.push_back({"--build", "ID", "ClickHouse: take only the builds whose ids start so", true,
                 [this](const std::string& text) -> Result<> {
                   WEFT_TRY_VALUE(build, ParseBuild(text));
                   selectors_.builds.push_back(std::move(build));
                   return {};
                 }});
  for (Option& option : own) {
    option.take = [this, name = option.names, take = option.take](const std::string& text) {
      given_ = name;
      return take(text);
    };
    options.push_back(std::move(option));
  }
}

Result<int> FleetQuestion::Ask(const analysis::Selectors& selectors, bool has_trace,
                               const std::function<Result<>(fleet::Scope&)>& answer) {
  if (address_.url.empty()) return Fail("{} is for a fleet; give --clickhouse and its URL", given_);
  if (has_trace) {
    return Fail(
        "both a trace and --clickhouse were given; name one, or load the trace with "
        "tracectl load-fleet");
  }
  selectors_.local = selectors;
  WEFT_TRY_VALUE(database, fleet::Database::Open(address_, {}));
  WEFT_TRY_VALUE(scope, fleet::Scope::Bind(database, selectors_));
  for (const std::string& line : std::exchange(scope.warnings, {})) PrintMessage(line);
  WEFT_TRY(answer(scope));
  for (const std::string& line : scope.warnings) PrintMessage(line);
  const fleet::Coverage& coverage = scope.coverage();
  if (coverage.lost > 0) {
    PrintMessage(
        fmt::format("these chunks lost {}, so calls are missing; times across a gap are marked",
                    analysis::Counted(coverage.lost, "event")));
  } else if (coverage.with_gaps > coverage.damaged) {
    PrintMessage(fmt::format("events may be missing from {}; times across a gap are marked",
                             analysis::Counted(coverage.with_gaps, "chunk")));
  }
  if (coverage.damaged > 0) {
    PrintMessage(fmt::format("calls are missing from {}, which the view `chunks` names",
                             analysis::Counted(coverage.damaged, "damaged chunk")));
  }
  return 0;
}

}  // namespace weft::tracectl
