// Options that the commands which capture events share.
#pragma once

#include <string>

#include "schema/context_set.h"
#include "tracectl/command.h"

namespace weft::tracectl {

// -t, which may be repeated or given a list with commas.
Option ContextOption(ContextSet& out);

Option BufferSizeOption(std::optional<uint64_t>& out);
Option IgnoreSeccompOption(bool& out);

Result<> CheckBufferSize(std::optional<uint64_t> size);
Result<> CheckPid(std::optional<uint64_t> pid);

// Shows the mistake in `filter`, and returns false, if it has one. An empty filter has none.
bool CheckFilter(const std::string& filter);

}  // namespace weft::tracectl
