#pragma once

#include <string>

namespace weft::tracectl {

// All the commands and their options, as one JSON object. The manual pages and the shells'
// completion are made from it.
std::string DescribeCommands(const std::string& summary);

}  // namespace weft::tracectl
