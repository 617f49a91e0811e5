#pragma once

#include "schema/catalog.h"
#include "schema/event.h"
#include "sessions/notification.h"

namespace weft::triggers {

// Refuses what is not a field, `a.b`, `a[3]` or `$ctx.NAME`. Returns the contexts that it needs.
Result<ContextSet> CheckCapture(const std::string& capture);

// Whether events of this class can have a value for a checked capture.
bool CanCapture(const EventClass& event, std::string_view capture);

// Adds the process, the thread, the fields under `fields_key`, and the captures.
void DescribeEvent(sessions::Notification& out, const Catalog& catalog, const Event& event,
                   std::string_view fields_key, const std::vector<std::string>& captures);

}  // namespace weft::triggers
