// Sends a session to weft-relayd. docs/network.md is the manual.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "net/address.h"
#include "schema/session_output.h"

namespace weft::net {

// Whether WritePacket waits for the relay once the budget is spent, or counts the packet lost.
enum class Waiting : uint8_t {
  kNever,
  kWhileFast,    // As for a disk. A port on loopback may well be a tunnel to a slow network.
  kWhileMoving,  // For as long as anything is acknowledged.
};

struct RelayTarget {
  std::string url;          // net://HOST[:CONTROL_PORT[:DATA_PORT]][/PATH]
  std::string control_url;  // Or these two, each tcp://HOST:PORT.
  std::string data_url;
  uint32_t live_timer_us = 0;  // Viewers may attach unless it is 0.

  bool tls = false;  // With the system's authorities. Any of the next four implies it.
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_name;  // What the relay's certificate must name, if not HOST.
  std::string token_file;
  bool compress = false;
  uint64_t resend_budget = uint64_t{64} << 20;
  uint64_t timeout = 20'000'000'000;  // A relay that is silent so long is taken to be gone.

  // Snapshots of one session, from one process, share a folder.
  bool is_snapshot = false;
  Waiting waiting = Waiting::kNever;
};

// From `tls` to `timeout`, by the names of their command-line options, and without the defaults.
std::map<std::string, std::string> RelaySettings(const RelayTarget& target);
Result<> ApplyRelaySettings(const std::map<std::string, std::string>& settings,
                            RelayTarget& target);

bool IsOnThisMachine(const RelayTarget& target);

// Connects to both ports, to see whether a daemon's session would be let in. Blocks up to the
// timeout.
Result<> CheckRelay(const RelayTarget& target, const std::string& session);

// Fails only for a mistake in `target` or its files. A thread of its own connects, sends and
// reconnects. Destroy it once it is closed and no longer pending: what is left then is dropped.
Result<std::unique_ptr<SessionOutput>> OpenRelay(const RelayTarget& target,
                                                 const std::string& session);

// A session of one trace, for `tracectl record`. The relay is checked first. Close waits until all
// is stored, or nothing has been for the timeout. `report` hears of each new trouble.
Result<std::unique_ptr<TraceSink>> RecordToRelay(const RelayTarget& target,
                                                 const std::string& session, uint64_t start_time,
                                                 std::function<void(const std::string&)> report,
                                                 std::string& location);

}  // namespace weft::net
