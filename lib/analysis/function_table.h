// Groups event classes into functions.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/call.h"
#include "schema/event_class.h"

namespace weft::analysis {

class FunctionTable {
 public:
  FunctionTable() = default;
  explicit FunctionTable(const std::vector<EventClass>& classes) { Update(classes); }

  // Takes in the classes that were appended since the last time.
  void Update(const std::vector<EventClass>& classes);

  // By Call::function. Any two tables of the same classes agree.
  const Function& operator[](uint32_t function) const { return functions_[function]; }
  size_t size() const { return functions_.size(); }
  // kNone for a plain event.
  uint32_t FunctionOf(uint32_t class_index) const { return of_class_[class_index]; }
  // Whether the result in an exit is the function's: a void one can jump to one that has a result.
  bool HasResult(const std::vector<EventClass>& classes, uint32_t function,
                 uint32_t exit_class) const;

 private:
  std::vector<Function> functions_;
  std::vector<uint32_t> of_class_;
  std::map<std::tuple<uint64_t, std::string, std::string>, uint32_t> by_identity_;
};

}  // namespace weft::analysis
