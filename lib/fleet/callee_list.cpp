#include "fleet/callee_list.h"

#include "clickhouse/native_block.h"

namespace weft::fleet {

void AppendCallee(std::string& out, const CalleeTally& callee) {
  uint8_t bytes[30];
  uint8_t* end = bytes;
  for (const uint64_t number : {callee.function_id, callee.count, callee.time}) {
    end = clickhouse::WriteVarint(end, number);
  }
  out.append(reinterpret_cast<const char*>(bytes), end - bytes);
}

std::vector<CalleeTally> ParseCallees(std::string_view bytes) {
  std::vector<CalleeTally> callees;
  for (CalleeTally callee; TakeVarint(bytes, callee.function_id) &&
                           TakeVarint(bytes, callee.count) && TakeVarint(bytes, callee.time);) {
    callees.push_back(callee);
  }
  return callees;
}

bool TakeVarint(std::string_view& in, uint64_t& number) {
  number = 0;
  for (int shift = 0; shift < 64 && !in.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(in[0]);
    in.remove_prefix(1);
    number |= uint64_t{byte & 0x7fu} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

}  // namespace weft::fleet
