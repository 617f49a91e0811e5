// Compiles a filter for one kind of event, whose operands' types are then all known.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <tl/expected.hpp>

#include "filter/expression.h"
#include "schema/event_class.h"

namespace weft::filter {

enum class OperandType : uint8_t {
  kInteger,  // Loaded as a word, extended by its own signedness.
  kFloat,    // Loaded as a word that holds the 32 bits.
  kDouble,
  kText,
};

struct Operand {
  uint16_t number = 0;  // What the interpreter will pass to the loader.
  OperandType type = OperandType::kInteger;
  std::vector<EnumLabel> labels;  // If it has any, an integer also compares with strings.
};

enum class Reading : uint8_t {
  kValue,
  kPresence,  // For a comparison with nullptr: an integer that is 0 for null or empty.
  kText,      // For a comparison with a string: a pointer to characters is then followed.
};

// How to read what is compared with `other`.
inline Reading ReadingBeside(const Node& other) {
  if (other.kind == Node::Kind::kNull) return Reading::kPresence;
  return other.kind == Node::Kind::kString ? Reading::kText : Reading::kValue;
}

// With these, a character compares with a string of one.
std::vector<EnumLabel> CharacterLabels(bool is_signed);

struct Unresolved {
  std::string reason;
  size_t steps_found = 0;  // How far along the path it got.
};

// Knows where a kind of event keeps its values.
class OperandResolver {
 public:
  virtual ~OperandResolver() = default;
  virtual tl::expected<Operand, Unresolved> Resolve(const Path& path, Reading reading) = 0;
};

struct Program {
  std::vector<uint8_t> bytecode;
  std::vector<Diagnostic> doubts;  // Parts that are valid but cannot be true: an unknown label.
};

// An error means that the filter is false for all events of this kind, as in LTTng: they lack one
// of its fields, or have it with another type.
tl::expected<Program, Diagnostic> Compile(const Expression& expression, OperandResolver& resolver);

}  // namespace weft::filter
