// What --by divides a function's calls by: their host, their build, or an argument.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "analysis/argument_path.h"
#include "fleet-query/scope.h"

namespace weft::fleet {

// Whether --by names a column. An argument with such a name is written `.host`.
inline bool IsColumnGroup(std::string_view by) { return by == "host" || by == "build"; }

class Grouping {
 public:
  struct Label {
    std::string text;  // Empty without --by, and for the row that other values share.
    std::string json;
  };

  // `by` may be empty.
  static Result<Grouping> Create(const Scope& scope, const std::string& by);

  bool is_by_argument() const { return path_.has_value(); }
  // Takes the calls that have the argument.
  const std::string& condition() const { return condition_; }
  // Must come before the rest, if it is by an argument. `calls` is what follows FROM.
  Result<> FindValues(const std::string& calls);

  // An expression to group by and to select, whose values TakeLabel reads.
  const std::string& key() const { return key_; }
  Label TakeLabel(clickhouse::Rows& rows) const;

 private:
  explicit Grouping(const Scope& scope) : scope_(&scope) {}

  const Scope* scope_;
  std::string column_;  // If it is by one.
  std::optional<analysis::ArgumentPath> path_;
  std::string condition_ = "1";
  std::string key_ = "bitAnd(function_id, 0)";
  // Expressions for the event that has the argument.
  std::string class_;
  std::string body_;
  std::unordered_map<uint64_t, Label> labels_;
};

}  // namespace weft::fleet
