// What Weft knows of the classes of libstdc++ and libc++. The plugin finds these members in Clang's
// AST and attaching finds them in DWARF, by name, wherever a release of the library has put them.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "abi/descriptors.h"

namespace weft::abi::library {

// What the libraries call one member.
struct Names {
  constexpr bool Has(std::string_view name) const {
    return !name.empty() && std::find(all.begin(), all.end(), name) != all.end();
  }

  std::array<std::string_view, 6> all;
};

enum class Shape {
  kString,
  kTextView,
  kSequence,
  kPath,
  kArray,
  kOptional,
  kDuration,
  kOwner,
  kReference,
  kComplex,
  kTuple,
  kSizeOnly,
  kWrapper,  // atomic, time_point, a vector's iterator, thread::id: one value, and nothing else.
};

struct Layout {
  Shape shape = Shape::kWrapper;
  Names value;   // The member that is shown, or that points to what is.
  Names extent;  // The one that says how much of that there is: a count, an end or a flag.
};

// Where libc++'s string points to its text, when that is too long to be inside it.
inline constexpr Names kLongStringData{{"__data_"}};

constexpr bool IsNamespace(std::string_view outermost) {
  return outermost == "std" || outermost == "__gnu_cxx";
}

constexpr bool IsReserved(std::string_view name) { return name.empty() || name.front() == '_'; }

// Whether the members of a library class within `outer` count as those of `outer`.
constexpr bool IsHelper(std::string_view inner, std::string_view outer) {
  return IsReserved(inner) || (inner == "tuple" && outer == "unique_ptr");
}

// By the name of a class, without its template arguments.
constexpr Layout LayoutOf(std::string_view name) {
  using enum Shape;
  constexpr Names kPointer{{"_M_head_impl", "_M_ptr", "_M_data", "__value_", "__ptr_", "__f_"}};
  if (name == "basic_string") return {kString, {{"_M_p"}}, {{"_M_string_length"}}};
  if (name == "basic_string_view")
    return {kTextView, {{"_M_str", "__data_"}}, {{"_M_len", "__size_"}}};
  if (name == "vector") return {kSequence, {{"_M_start", "__begin_"}}, {{"_M_finish", "__end_"}}};
  if (name == "initializer_list")
    return {kSequence, {{"_M_array", "__begin_"}}, {{"_M_len", "__size_"}}};
  if (name == "span") return {kSequence, {{"_M_ptr", "__data_"}}, {{"_M_extent_value", "__size_"}}};
  if (name == "path") return {kPath, {{"_M_pathname", "__pn_"}}};
  if (name == "array") return {kArray, {{"_M_elems", "__elems_"}}};
  if (name == "optional")
    return {kOptional, {{"_M_value", "__val_"}}, {{"_M_engaged", "__engaged_"}}};
  if (name == "duration") return {kDuration, {{"__r", "__rep_"}}};
  if (name == "unique_ptr" || name == "shared_ptr") return {kOwner, kPointer};
  if (name == "reference_wrapper") return {kReference, kPointer};
  if (name == "complex") return {kComplex, {{"_M_value", "_M_real", "__re_"}}};
  if (name == "tuple") return {kTuple, {{"_M_head_impl", "__value_"}}};
  if (name.ends_with("map") || name.ends_with("set") || name == "list")
    return {kSizeOnly, {{"_M_node_count", "_M_element_count", "_M_size", "__size_", "__value_"}}};
  return {};
}

// A Describer has a function for each shape, which gives 0 if the class does not have it after all.
template <typename Describer>
TypeKey DescribeAs(Shape shape, Describer& describer) {
  switch (shape) {
    case Shape::kString:
      return describer.String();
    case Shape::kTextView:
      return describer.Sequence(true);
    case Shape::kSequence:
      return describer.Sequence(false);
    case Shape::kPath:
      return describer.Path();
    case Shape::kArray:
      return describer.Array();
    case Shape::kOptional:
      return describer.Optional();
    case Shape::kDuration:
      return describer.Duration();
    case Shape::kOwner:
      return describer.Pointer(PointerUse::kOwner);
    case Shape::kReference:
      return describer.Pointer(PointerUse::kReference);
    case Shape::kComplex:
      return describer.Complex();
    case Shape::kTuple:
      return describer.Tuple();
    case Shape::kSizeOnly:
      return describer.SizeOnly();
    default:
      return describer.Wrapper();
  }
}

}  // namespace weft::abi::library
