#pragma once

#include "control/session_config.h"
#include "net/relay.h"

namespace weft::control {

// `destination` is the session's, or that of one of its snapshots.
inline Result<net::RelayTarget> RelayTargetOf(const SessionConfig& session,
                                              const Destination& destination) {
  net::RelayTarget target{.url = destination.url,
                          .control_url = destination.control_url,
                          .data_url = destination.data_url,
                          .live_timer_us = static_cast<uint32_t>(session.live_timer / 1000),
                          .is_snapshot = session.is_snapshot};
  WEFT_TRY(net::ApplyRelaySettings(destination.relay_options, target));
  return target;
}

}  // namespace weft::control
