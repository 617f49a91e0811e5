// Translates a filter to SQL over flat values, so that the server takes what a local reader would.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "filter/expression.h"
#include "schema/event_class.h"

namespace weft::fleet {

// For one class, and for all that differ together.
inline constexpr size_t kMaxFilterSqlSize = 1 << 20;

// Refuses what the tables do not hold, and what is too long for a query.
Result<> CheckFilter(const filter::Expression& expression);

// A condition on a call's row whose `column` holds an event of this class. Empty if none can match.
Result<std::string> FilterSql(const filter::Expression& expression, const EventClass& event,
                              std::string_view column);

}  // namespace weft::fleet
