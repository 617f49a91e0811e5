#pragma once

#include "sessions/domain.h"

namespace weft::consumerd {

// The driver of the rules that are given with -k.
std::unique_ptr<sessions::DomainDriver> MakeKernelDomain();

}  // namespace weft::consumerd
