// An event's values as a JSON object without nesting, which SQL can search quickly:
//
//   {"key":"report:emea","o.tenant":42,"items#":100,"items[0]":7}
//
// It holds all that a filter can test. docs/formats/fleet.md has the keys.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "schema/value.h"

namespace weft::fleet {

// These follow a path in a key.
inline constexpr char kSizeSuffix = '#';      // Of an array or a list; of a text, if it was cut.
inline constexpr char kPresenceSuffix = '@';  // A pointer's address, or 0 or 1 for an optional.
inline constexpr char kNoTextSuffix = '?';    // Why a text is not there.
inline constexpr char kNotReadSuffix = '&';   // Why any other value is not.
inline constexpr char kWideSuffix = '!';      // The digits of an integer beyond 64 bits.
inline constexpr std::string_view kContextPrefix = "$ctx.";

// Text as it is between the quotes of a key or a value. Bytes that are not UTF-8 stay as they are.
void AppendFlatText(std::string& out, std::string_view text);
// In digits that read back exactly, or in quotes if it is not finite.
void AppendFlatReal(std::string& out, double real);

// Whether a value of this kind stands for its child, under the same path.
constexpr bool IsWrapper(ValueKind kind) {
  return kind == ValueKind::kReference || kind == ValueKind::kDuration ||
         kind == ValueKind::kPointer || kind == ValueKind::kOptional;
}

// Reusing one for many events saves allocation.
class FlatWriter {
 public:
  void Append(std::string& out, const EventClass& event, Bytes body);

 private:
  void WriteContexts(ContextSet contexts, Bytes body);
  void Write(const Value& value, bool has_presence);
  void WriteMembers(std::span<const Value> members);
  void WriteElements(const Value& value);
  void Key(char suffix = '\0');
  void Number(uint64_t word, char suffix = '\0');
  void Text(std::string_view text, char suffix = '\0');
  void Absence(const Value& value, char suffix);

  DecodedEvent decoded_;
  std::string path_;
  std::string* out_ = nullptr;
};

}  // namespace weft::fleet
