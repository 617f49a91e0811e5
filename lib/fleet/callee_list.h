// The `callees` of a call's row: where its time went, even if the callees have no rows.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::fleet {

struct CalleeTally {
  uint64_t function_id = 0;
  uint64_t count = 0;
  uint64_t time = 0;
};

void AppendCallee(std::string& out, const CalleeTally& callee);
// As many as are whole.
std::vector<CalleeTally> ParseCallees(std::string_view bytes);

// Takes what clickhouse::AppendVarint wrote from the front of `in`.
bool TakeVarint(std::string_view& in, uint64_t& number);

}  // namespace weft::fleet
