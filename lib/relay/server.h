#pragma once

#include <functional>

#include "relay/settings.h"

namespace weft::relay {

// Serves until SIGTERM or SIGINT. SIGHUP reads the certificates and tokens again. `on_ready` is
// called once all ports are open.
Result<> RunRelay(Settings settings, const std::function<Result<>()>& on_ready);

}  // namespace weft::relay
