// Turns a probe's types into three things that must agree: the fields of its event class, the plan
// by which the runtime follows its pointers, and the operations that encode its records.
// docs/events.md states the limits.
#pragma once

#include <vector>

#include "abi/read_plan.h"
#include "probes/probe_table.h"

namespace weft::probes {

enum class Deref : uint8_t { kNone, kDefault, kAll };

// No encoded event is longer.
inline constexpr size_t kMaxEventSize = size_t{128} << 10;

// Where a value's bytes are: in the words (source 0), or in what a step has read.
struct Location {
  uint32_t source = 0;
  uint32_t offset = 0;

  Location operator+(uint64_t more) const { return {source, static_cast<uint32_t>(offset + more)}; }
};

struct Operation {
  enum class Kind : uint8_t {
    kCopy,          // `size` bytes
    kBits,          // `count` bits from bit `second`, widened to `size` bytes
    kHalf,          // Becomes a float.
    kBfloat,        //
    kX87,           // Becomes a double and its exact bits.
    kQuad,          //
    kPlaceholder,   // One zero byte
    kArrayText,     // Up to a NUL, in `size` bytes of an array of `count`
    kText,          // What `target` has read
    kCountedText,   // The same, with its length as `extent` says
    kShortString,   //
    kList,          // `children` has an element each; if none, elements of `size` bytes are copied
    kFixedList,     // `count` of `second` elements
    kOptional,      // The flag is at offset `second`.
    kPointer,       //
    kReference,     //
    kGroup,         // Only its `children`
    kBareText,      // As kText or kCountedText, with "…" in place of a mark
    kBareElements,  // Up to `size` numbers of `stride` bytes, after their count unless that is
                    // fixed
  };

  Kind kind = Kind::kGroup;
  bool is_signed = false;
  abi::Extent extent = abi::Extent::kFixed;
  Location at;
  uint32_t target = 0;  // The source that holds what `at` points to.
  uint32_t size = 0;
  uint64_t count = 0;
  uint64_t second = 0;
  uint64_t stride = 0;
  std::vector<Operation> children;
  bool is_big_endian = false;
};

struct EventFormat {
  std::vector<Field> fields;
  std::vector<Operation> operations;
  uint32_t words_size = 0;
  uint32_t pointer_size = 8;  // Also that of a count.
  std::vector<abi::ReadStep> steps;
  // For each source, its place in a record: 0 for the words, n for step n - 1, or kNotRead.
  std::vector<uint16_t> source_places;
  static constexpr uint16_t kNotRead = UINT16_MAX;
  std::string cut_notice;  // What to say of a cut value, where there are no marks.

  // The plan as the runtime reads it. `rules` are those of a ProbeChoice.
  std::string Plan(std::string_view rules) const;
};

EventFormat MakeEventFormat(const ProbeTable& table, const ProbeRef& probe, Deref deref);

}  // namespace weft::probes
