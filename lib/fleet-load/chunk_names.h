// What the tables call the things that one chunk knows by index.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/function_table.h"
#include "schema/catalog.h"

namespace weft::fleet {

struct ChunkNames {
  explicit ChunkNames(const Catalog& catalog);

  uint64_t Wall(uint64_t time) const { return time + catalog.epoch_offset; }
  // These take analysis::kNone.
  uint64_t ClassId(uint32_t index) const { return index < class_ids.size() ? class_ids[index] : 0; }
  std::string_view FunctionName(uint32_t function) const {
    return function < functions.size() ? functions[function].name : std::string_view();
  }
  // An index into `builds`, for a call or for an event within the last of `stack`. An outside
  // function has its caller's.
  uint32_t BuildOf(std::span<const analysis::Call> stack) const;

  const Catalog& catalog;
  analysis::FunctionTable functions;
  std::vector<uint64_t> function_ids;
  std::vector<uint64_t> class_ids;
  std::vector<uint32_t> class_builds;
  std::vector<std::string> builds{""};

  // These are the caller's to set.
  std::vector<uint64_t> process_ids;
  std::string host;
  uint64_t trace = 0;
  uint64_t finish = 0;
  uint16_t day = 0;
};

}  // namespace weft::fleet
