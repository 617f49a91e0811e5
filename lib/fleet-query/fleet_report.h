// `report`, summed in the server.
#pragma once

#include <string>
#include <vector>

#include "analysis/function_report.h"
#include "fleet-query/scope.h"

namespace weft::fleet {

// The rows' functions are those of the scope's catalog. `by` may be empty.
Result<std::vector<analysis::ReportRow>> ReportFleet(Scope& scope, const std::string& by);

}  // namespace weft::fleet
