#pragma once

#include "abi/module.h"

namespace weft::runtime {

// Prepares for, or recovers from, a call in instrumented code that changes what the runtime may do.
void Notify(abi::Notification what, long first, long second, long third, long fourth);

}  // namespace weft::runtime
