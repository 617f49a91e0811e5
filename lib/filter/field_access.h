// Reads one value of an encoded event, passing over those before it without decoding them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "filter-vm/text_match.h"
#include "filter/compiler.h"
#include "schema/event_class.h"

namespace weft::filter {

class FieldAccess {
 public:
  // Fills in the type and the labels of `operand`.
  static tl::expected<FieldAccess, Unresolved> Plan(const EventClass& event, const Path& path,
                                                    Reading reading, Operand& operand);

  // `body` is an event's marks and fields. These return false if the value is not there.
  bool LoadWord(Bytes body, uint64_t& word) const;
  // `text` may come to point into `scratch`.
  bool LoadText(Bytes body, Text& text, std::string& scratch) const;

 private:
  class Cursor;
  class Planner;

  // Passes `bytes` that hold `numbers` numbered values, then acts.
  struct Step {
    enum class Action : uint8_t { kStop, kSkip, kReference, kPointer, kOptional, kList };

    uint64_t bytes = 0;
    uint64_t numbers = 0;
    Action action = Action::kStop;
    uint64_t count = 0;  // How many values to skip, or the index that a list must hold.
    ValueType skipped;
  };

  enum class Read : uint8_t {
    kNumber,
    kConstant,
    kListSize,
    kText,
    kTextSize,
    kTextChar,
    kTextPresence,
  };

  bool Seek(Cursor& cursor) const;

  bool has_marks_ = false;
  std::vector<Step> steps_{1};
  Read read_ = Read::kNumber;
  uint8_t size_ = 0;
  bool is_signed_ = false;
  uint64_t argument_ = 0;  // The constant, or the index of the character.
};

}  // namespace weft::filter
