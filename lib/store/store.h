// Where a session's traces are kept on this machine. docs/formats/trace.md shows the layout.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "schema/session_output.h"

namespace weft::store {

// Creates the folder if need be, and leaves alone whatever it holds: a trace whose place is taken
// gets the name NAME-2, NAME-3 and so on.
Result<std::unique_ptr<SessionOutput>> OpenFolder(const std::string& path);

// Counts events and stores nothing.
std::unique_ptr<SessionOutput> OpenNothing();

// Whether `name` can be that of a session, a channel or a snapshot, and so one part of a path.
// `what` is for the error: "session".
Result<> CheckName(std::string_view name, std::string_view what = "session");
// The same for each part of a relative path.
Result<> CheckSubfolder(std::string_view path);

}  // namespace weft::store
