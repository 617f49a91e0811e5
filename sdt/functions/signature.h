// A function's parameters and result: their types, and where they are on entry and on return.
#pragma once

#include <string>

#include "base/result.h"
#include "isa/isa.h"
#include "probes/probe_table.h"

namespace weft::functions {

// Of a function or an SDT probe.
inline constexpr size_t kMaxParameters = 1024;

struct Value {
  std::string name;
  std::string type_name;
  abi::TypeKey type = 0;
  isa::Layout layout;
  isa::Placement place;
};

struct Signature {
  std::vector<Value> parameters;
  std::optional<Value> result;
  bool has_result_type = true;  // A constructor has none, not even void.
  bool is_variadic = false;
  bool is_const = false;
  // The optimiser may have dropped the result, so it counts only if the code shows that it has not.
  bool doubts_result = false;
  std::string file;
  uint32_t line = 0;

  // "int Store::get(const std::string &key) const"
  std::string Text(std::string_view name) const;
  // Places the values where the calling convention has them. Returns how many parameters it could.
  size_t PlaceByConvention(bool hidden_bit_fields);
};

// A declaration that the user has typed.
struct Prototype {
  std::string name;
  Signature signature;
  bool is_static = false;
};

// Reads "long f(int n, char *s)". Without a result's type, the result is left out. What `char *`
// points to is text here, since whoever types it is after that.
Result<Prototype> ParsePrototype(std::string_view text, probes::ProbeTable& table);

}  // namespace weft::functions
