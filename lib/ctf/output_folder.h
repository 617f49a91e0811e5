#pragma once

#include <string>

#include "base/result.h"

namespace weft::ctf {

// Leaves `folder` empty and writable, creating it if need be. A trace in it moves to `folder`.old,
// replacing a trace there. Anything else in the way, even one stray file inside a trace, is an
// error, and then nothing has changed. So is a trace that is still being recorded.
Result<> PrepareOutputFolder(const std::string& folder);

}  // namespace weft::ctf
