// The orders that change a session's configuration.
#pragma once

#include "control/messages.h"
#include "sessions/domain.h"

namespace weft::sessions {

// Edits a copy of a configuration, which the session then takes or refuses.
class Editor {
 public:
  Editor(control::SessionConfig& session, const Domains& domains, bool has_started,
         control::Reply& reply)
      : session_(session), domains_(domains), has_started_(has_started), reply_(reply) {}

  Result<> operator()(const control::EnableChannel& order);
  Result<> operator()(const control::DisableChannel& order);
  Result<> operator()(const control::EnableEvent& order);
  Result<> operator()(const control::DisableEvent& order);
  Result<> operator()(const control::AddContext& order);
  Result<> operator()(const control::Track& order);
  Result<> operator()(const control::ScheduleRotation& order);
  Result<> operator()(const control::AddSnapshotOutput& order);
  Result<> operator()(const control::RemoveSnapshotOutput& order);

 private:
  control::ChannelConfig* Find(control::Domain domain, const std::string& name);
  Result<control::ChannelConfig*> Add(control::ChannelConfig channel);
  // The one named, or else the default one.
  Result<control::ChannelConfig*> Choose(control::Domain domain, const std::string& name,
                                         bool may_create);
  // Nothing is changed, and the exit status says so.
  Result<> Warn(std::string text);

  control::SessionConfig& session_;
  const Domains& domains_;
  bool has_started_;
  control::Reply& reply_;
};

}  // namespace weft::sessions
