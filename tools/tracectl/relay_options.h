#pragma once

#include <vector>

#include "net/relay.h"
#include "tracectl/command.h"

namespace weft::tracectl {

// The options of every command that names a relay: all that net::RelaySettings lists. Paths become
// absolute, since a daemon may read them.
std::vector<Option> RelayOptions(net::RelayTarget& target);

// --live[=US], which also takes a duration.
Option LiveOption(net::RelayTarget& target);

}  // namespace weft::tracectl
