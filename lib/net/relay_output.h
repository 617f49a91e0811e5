#pragma once

#include "net/relay_link.h"

namespace weft::net {

// OpenRelay, for a caller that watches the link too.
std::unique_ptr<SessionOutput> SendThrough(std::shared_ptr<RelayLink> link,
                                           const RelayTarget& target);

}  // namespace weft::net
