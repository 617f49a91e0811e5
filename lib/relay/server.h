#pragma once

#include <functional>

#include "relay/settings.h"

namespace weft::relay {

// Serves until SIGTERM or SIGINT. SIGHUP opens the log, the certificates and the tokens again.
// `on_ready` is called once all ports are open.
Result<> RunRelay(Settings settings, const std::function<Result<>()>& on_ready);

}  // namespace weft::relay
