// Sessions, triggers and running programs' probes as people read them. Users' text is escaped.
#pragma once

#include "control/messages.h"

namespace weft::tracectl {

std::string SummaryOf(const control::SessionState& session);
// With `channel` or `domain`, only those channels.
std::string TextOf(const control::SessionState& session, const std::string& channel = "",
                   std::optional<control::Domain> domain = std::nullopt);
std::string TextOf(const control::SnapshotOutput& output);
std::string TextOf(const control::TriggerState& trigger);
std::string TextOf(const control::ProcessListing& process, bool with_fields);

}  // namespace weft::tracectl
