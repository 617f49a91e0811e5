#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "net/address.h"
#include "net/tls.h"
#include "wire/messages.h"
#include "wire/viewer_protocol.h"

namespace weft::relay {

struct Settings {
  std::string output;
  std::string log_file;  // Standard error, if empty.
  std::string pid_file;
  net::Endpoint control{"localhost", wire::kControlPort};
  net::Endpoint data{"localhost", wire::kDataPort};
  std::optional<net::Endpoint> live = net::Endpoint{"localhost", wire::viewer::kPort};
  std::optional<net::Endpoint> metrics;

  net::TlsFiles tls;
  std::string token_file;
  bool insecure = false;
  bool allows_clear = true;
  bool groups_by_session = false;

  uint64_t timeout = 20'000'000'000;
  uint64_t linger = 60'000'000'000;  // Viewers wait so long for a sender to come back.
  uint64_t max_message = 2 << 20;
  uint64_t max_connections = 0;  // By the limit on descriptors.
  uint64_t max_sender_connections = 1024;
  uint64_t max_sender_streams = 1024;
  uint64_t max_sender_disk = 0;  // None.
  uint64_t max_viewers = 32;
  uint64_t live_backlog = 256 << 20;
};

}  // namespace weft::relay
