// Checks of a session's configuration, whether it comes from commands or from a file.
#pragma once

#include "control/limits.h"
#include "sessions/domain.h"

namespace weft::sessions {

using Warnings = std::vector<std::string>;

// These round what must be, and add to `warnings`.
Result<> CheckSession(control::SessionConfig& session, const Domains& domains, Warnings& warnings);
Result<> CheckChannel(control::ChannelConfig& channel, const control::SessionConfig& session,
                      const Domains& domains, Warnings& warnings);

Result<> CheckRule(const control::RuleConfig& rule, DomainDriver& driver, Warnings& warnings);
Result<> CheckAttribute(control::Domain domain, const std::string& attribute);
Result<> CheckSchedule(const control::SessionConfig& session);
Result<> CheckSnapshotOutput(const control::SnapshotOutput& output);

}  // namespace weft::sessions
