// The one event schema: what sources declare, sinks store and readers show.
// docs/formats/trace.md gives the bytes of each kind of value.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "schema/context_set.h"

namespace weft {

enum class ValueKind : uint8_t {
  kInteger,      // `size` 1, 2, 4, 8 or 16; `is_signed`.
  kBool,         //
  kChar,         // A plain `char`.
  kEnum,         // `size` up to 8; `is_signed`; `labels`.
  kFloat,        // `size` 4 or 8; 10 for x87 extended; 16 for binary128.
  kAddress,      // A pointer that is not followed.
  kText,         // Can be marked.
  kStruct,       // `members`.
  kUnion,        // `members`, each a reading of the same bytes.
  kArray,        // The first `count` of `full_count` elements of type members[0].
  kList,         // A container's size, and its first elements, of type members[0]. Can be marked.
  kOptional,     // Nothing, or members[0].
  kPointer,      // An address, and members[0] if it was read. Can be marked.
  kReference,    // Stands for members[0]. Can be marked.
  kDuration,     // members[0] ticks of `unit`.
  kSecret,       // Withheld by WEFT_SECRET.
  kUnavailable,  // Beyond a limit, or of a type that has no representation.
};

struct Field;

struct EnumLabel {
  std::string name;
  uint64_t value = 0;  // Sign-extended, if the enum is signed.
  uint64_t span = 0;   // If not 0, it names a range, with this many values after `value`.
  bool operator==(const EnumLabel&) const = default;
};

struct ValueType {
  ValueKind kind = ValueKind::kUnavailable;
  uint8_t size = 0;
  bool is_signed = false;
  uint32_t count = 0;
  uint64_t full_count = 0;
  std::string unit;  // "ns", "us", "ms", "s", "min", "h", "d", or seconds as a ratio: "1/60 s".
  std::vector<EnumLabel> labels;
  std::vector<Field> members;
  bool is_hex = false;       // An integer that is best shown so.
  bool is_sequence = false;  // A list that has its count, but no size.
  bool operator==(const ValueType&) const = default;
};

struct Field {
  std::string name;       // As in the source; unique among its siblings. Empty for an element.
  std::string type_name;  // As in the source. Only an event's own fields have one.
  ValueType type;
  bool operator==(const Field&) const = default;
};

// Why a value is not whole. Stored in traces, so the numbers are fixed.
enum class Mark : uint8_t {
  kNull = 1,         // A null text pointer.
  kUnreadable = 2,   // Detail: the address.
  kNotFollowed = 3,  // By --deref, or in a sandbox. Detail: the address.
  kCut = 4,          // Text. Detail: the whole length, or 0 if that is unknown.
  kEscaped = 5,      // Text with NULs, stored with \0 for NUL and \\ for backslash.
};

// Whether values of this kind are numbered, so that a mark can name them.
constexpr bool CanBeMarked(ValueKind kind) {
  return kind == ValueKind::kText || kind == ValueKind::kList || kind == ValueKind::kPointer ||
         kind == ValueKind::kReference;
}

enum class EventRole : uint8_t {
  kPlain,       // provider:subject
  kEntry,       // provider:subject:entry
  kReturn,      // provider:subject:return
  kTailReturn,  // provider:subject:return, just before a tail call
  kUnwind,      // provider:subject:unwind
  kSuspend,     // provider:subject:suspend, of a coroutine
  kResume,      // provider:subject:resume
};

// What an entry and its exits enclose. It decides what their `frame` means.
enum class SpanKind : uint8_t {
  kNone,       // A plain event.
  kFunction,   // A function with a stack frame of its own.
  kInlinable,  // A function that keeps its probes when inlined, and may share its caller's frame.
  kScope,      // WEFT_SCOPE, in the frame of the function around it.
  kCall,       // A call to an outside function, in the caller's frame.
  kCoroutine,  // The first field of each of its events, `coroutine`, is its frame's address.
};

struct EventClass {
  std::string provider;
  std::string subject;  // A function's qualified name, or a hand-written event's name.
  EventRole role = EventRole::kPlain;
  SpanKind span = SpanKind::kNone;
  // The same in the entry and the exits of one span, in every process; different between overloads,
  // statics of one name and modules.
  uint64_t span_id = 0;
  uint32_t symbol_key = 0;  // What a tail return's `callee` holds when it calls this function.
  std::string signature;    // "int Store::get(const std::string &key) const"
  std::string module;       // The path of the executable or library.
  std::string file;
  uint32_t line = 0;
  uint8_t log_level = 13;  // LTTng's numbers: 0 is an emergency, 14 is debug.
  std::string format;      // WEFT_LOG's printf format, whose arguments are the fields in order.
  std::vector<Field> fields;
  ContextSet contexts;       // Those that start each body; see context_layout.h.
  bool is_unmarked = false;  // Its events have no marks, whatever its fields.
  std::string build;         // Its module's build id, in hex. Empty if that is unknown.
  bool lacks_exits = false;  // An entry whose exits were not being recorded.

  std::string Name() const;
  // Whether any field can be marked, in which case each event carries a list of marks.
  bool HasMarks() const;
  bool operator==(const EventClass&) const = default;
};

// "entry", "return" and so on; empty for a plain event.
std::string_view RoleSuffix(EventRole role);

}  // namespace weft
