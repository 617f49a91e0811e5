// What --by names: a field, and then any members or elements, as in `order.items[0].id`.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "schema/value.h"

namespace weft::analysis {

class ArgumentPath {
 public:
  explicit ArgumentPath(std::string_view text);

  // The names and indexes.
  const std::vector<std::string>& steps() const { return steps_; }
  bool is_result() const { return steps_[0] == "retval"; }
  bool is_nested() const { return steps_.size() > 1; }
  // Whether the class has it. Of a call's exits, only the result counts.
  bool IsIn(const EventClass& event) const;
  // The value, or the one on the way to it that is null or was not read. Null if an element is
  // missing.
  const Value* Follow(std::span<const Value> fields) const;

 private:
  std::vector<std::string> steps_;
};

// In these, `value` is what Follow has given.
void AppendGroupText(std::string& out, const Value* value);
// What follows "value": in a row.
std::string GroupJson(const Value* value);

}  // namespace weft::analysis
