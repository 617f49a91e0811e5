#include "sessions/checks.h"

#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include "base/units.h"
#include "control/attribute_values.h"
#include "filter/filter_check.h"
#include "schema/context.h"
#include "store/store.h"

namespace weft::sessions {
namespace {

using control::ChannelConfig;
using control::Domain;
using control::kMaxChannels;
using control::kMaxPatternSize;
using control::kMaxRules;
using control::kMaxTrackedValues;
using control::RuleConfig;
using control::SessionConfig;

constexpr uint64_t kMaxRingSize = uint64_t{abi::kMaxSubBufferCount} << abi::kMaxSubBufferShift;
constexpr uint64_t kMinSubBufferSize = 4096;
constexpr uint64_t kMinRotationPeriod = 1'000'000;
constexpr uint64_t kMinSnapshotSize = 4096;
constexpr uint64_t kMaxLiveTimer = uint64_t{UINT32_MAX} * 1000;

void RoundUp(uint64_t& value, uint64_t least, std::string_view what, Warnings& warnings) {
  const uint64_t rounded = std::bit_ceil(std::max(value, least));
  if (value == 0 || value == rounded) return;
  warnings.push_back(fmt::format("the {} is rounded up from {} to {}", what, value, rounded));
  value = rounded;
}

Result<> CheckContext(const std::string& name, const DomainDriver& driver) {
  WEFT_TRY_VALUE(type, ParseContextType(name));
  return driver.CheckContext(type);
}

Result<> CheckDestination(const control::Destination& destination) {
  if (!destination.path.empty() && !destination.path.starts_with('/'))
    return Fail("the output path {} is not absolute", destination.path);
  return {};
}

}  // namespace

Result<> CheckChannel(ChannelConfig& channel, const SessionConfig& session, const Domains& domains,
                      Warnings& warnings) {
  WEFT_TRY(store::CheckName(channel.name, "channel"));
  if (channel.name == "metadata" || channel.name == "index")
    return Fail("a channel cannot be called '{}', like a trace's own files", channel.name);
  // Each by itself first, so that neither rounding nor their product overflows.
  const bool are_sane = channel.sub_buffer_size <= kMaxRingSize &&
                        channel.sub_buffer_count <= kMaxRingSize / kMinSubBufferSize;
  if (are_sane) {
    RoundUp(channel.sub_buffer_size, kMinSubBufferSize, "sub-buffer size", warnings);
    RoundUp(channel.sub_buffer_count, 2, "number of sub-buffers", warnings);
  }
  if (!are_sane || RingSizeOf(channel) > kMaxRingSize) {
    return Fail("the sub-buffers of {} are over the limit of {} for each CPU", channel.name,
                FormatSize(kMaxRingSize));
  }
  if (session.is_snapshot && channel.overwrite != true &&
      std::exchange(channel.blocking_timeout, 0) != 0)
    warnings.emplace_back("nothing empties a snapshot session's buffers, so programs do not wait");
  channel.overwrite = channel.overwrite.value_or(session.is_snapshot);
  if (*channel.overwrite && channel.blocking_timeout != 0)
    return Fail(
        "a channel that overwrites never waits; leave out --overwrite or --blocking-timeout");
  if (channel.blocking_timeout > control::kLongestBlocking) {
    warnings.push_back("a program waits for " + FormatDuration(control::kLongestBlocking) +
                       " at most");
    channel.blocking_timeout = control::kLongestBlocking;
  }
  if (channel.file_count != 0 && channel.file_size == 0)
    return Fail("--tracefile-count needs --tracefile-size");
  if (channel.deref != "none" && channel.deref != "default" && channel.deref != "all")
    return Fail("'{}' is not one of none, default and all", channel.deref);
  if (channel.rules.size() > kMaxRules) return Fail("a channel has at most {} rules", kMaxRules);
  DomainDriver& driver = domains.Of(channel.domain);
  for (const std::string& context : channel.contexts) WEFT_TRY(CheckContext(context, driver));
  for (const RuleConfig& rule : channel.rules) WEFT_TRY(CheckRule(rule, driver, warnings));
  return {};
}

Result<> CheckAttribute(Domain domain, const std::string& attribute) {
  if (attribute == "vpid" || attribute == "vuid" || attribute == "vgid") return {};
  if (attribute != "pid" && attribute != "uid" && attribute != "gid")
    return Fail("'{}' cannot be tracked", attribute);
  if (domain == Domain::kUser) return Fail("--{0} goes with -k; with -u, use --v{0}", attribute);
  return {};
}

Result<> CheckSchedule(const SessionConfig& session) {
  if (session.rotation_period == 0 && session.rotation_size == 0) return {};
  if (session.is_snapshot || session.destination.is_nowhere())
    return Fail("{} writes no trace to rotate", session.name);
  if (session.rotation_period != 0 && session.rotation_period < kMinRotationPeriod)
    return Fail("the shortest period is 1ms; a number without a unit is microseconds");
  return {};
}

Result<> CheckRule(const RuleConfig& config, DomainDriver& driver, Warnings& warnings) {
  const EventRule& rule = config.rule;
  if (rule.pattern.empty()) return Fail("an event's name is empty");
  const auto is_too_long = [](const std::string& glob) { return glob.size() > kMaxPatternSize; };
  if (is_too_long(rule.pattern) || std::ranges::any_of(rule.exclusions, is_too_long))
    return Fail("a pattern has at most {} bytes", kMaxPatternSize);
  if (rule.exclusions.size() > kMaxRules)
    return Fail("a rule has at most {} exclusions", kMaxRules);
  if (!rule.filter.empty()) {
    if (const Warnings mistake = filter::FindMistake(rule.filter); !mistake.empty())
      return Fail("{}", fmt::join(mistake, "\n"));
  }
  WEFT_TRY_VALUE(doubts, driver.CheckRule(config));
  warnings.insert(warnings.end(), doubts.begin(), doubts.end());
  return {};
}

Result<> CheckSnapshotOutput(const control::SnapshotOutput& output) {
  if (!output.name.empty()) WEFT_TRY(store::CheckName(output.name, "snapshot"));
  if (output.max_size != 0 && output.max_size < kMinSnapshotSize)
    return Fail("a snapshot needs at least {}", FormatSize(kMinSnapshotSize));
  return CheckDestination(output.destination);
}

Result<> CheckSession(SessionConfig& session, const Domains& domains, Warnings& warnings) {
  WEFT_TRY(store::CheckName(session.name, "session"));
  WEFT_TRY(CheckDestination(session.destination));
  WEFT_TRY(CheckSchedule(session));
  if (session.live_timer != 0 && (session.is_snapshot || !session.destination.is_relay()))
    return Fail("a live session streams to a relay; give --set-url net://HOST, and no --snapshot");
  if (session.live_timer > kMaxLiveTimer)
    return Fail("a live timer is at most {}", FormatDuration(kMaxLiveTimer));
  if (session.snapshot_output) WEFT_TRY(CheckSnapshotOutput(*session.snapshot_output));
  if (session.channels.size() > kMaxChannels)
    return Fail("a session has at most {} channels", kMaxChannels);
  std::set<std::pair<Domain, std::string>> names;
  for (ChannelConfig& channel : session.channels) {
    WEFT_TRY(CheckChannel(channel, session, domains, warnings));
    if (!names.emplace(channel.domain, channel.name).second)
      return Fail("there are two channels called {}", channel.name);
  }
  for (const Domain domain : {Domain::kUser, Domain::kKernel}) {
    for (const auto& [attribute, tracker] : session.TrackersOf(domain)) {
      WEFT_TRY(CheckAttribute(domain, attribute));
      if (tracker.values.size() > kMaxTrackedValues)
        return Fail("at most {} values are tracked", kMaxTrackedValues);
    }
  }
  return {};
}

}  // namespace weft::sessions
