// Fetches a filter's operands from the program's own memory, as safely as a read plan does.
#pragma once

#include "abi/filter_plan.h"
#include "filter-vm/text_match.h"
#include "runtime/byte_copy.h"
#include "runtime/hit.h"
#include "runtime/state.h"

namespace weft::runtime {

class OperandLoader {
 public:
  OperandLoader(const Hit& hit, const SlotView& view, const uint8_t* accesses, uint32_t count)
      : hit_(hit), view_(view), accesses_(accesses), count_(count) {}

  bool LoadWord(uint16_t operand, uint64_t& word) {
    if (operand >= count_) return Hinder();
    // Most are whole numbers within one of the words.
    const auto& access = reinterpret_cast<const abi::Access*>(accesses_)[operand];
    const uint32_t offset = abi::LoadRelaxed(access.offset);
    const uint32_t end = offset % 8 + access.size;
    if (access.kind != abi::AccessKind::kInteger || offset >= hit_.words_size || end > 8)
      return WalkToWord(operand, word);
    word = LoadBytes<uint64_t>(hit_.words + (offset & ~7U)) << ((64 - 8 * end) & 63);
    const uint32_t unused = (64 - 8 * access.size) & 63;
    word = (access.options & abi::kIsSigned) != 0 ? static_cast<int64_t>(word) >> unused
                                                  : word >> unused;
    return true;
  }
  bool LoadText(uint16_t operand, filter::Text& text);

  // Whether a load failed for want of a system call, and not because the value is not there.
  bool was_hindered() const { return was_hindered_; }

 private:
  // An address, and how many bytes from there on can be read directly.
  struct Place {
    Place operator+(uintptr_t offset) const {
      return {address + offset, safe == UINTPTR_MAX ? safe : offset < safe ? safe - offset : 0};
    }

    uintptr_t address;
    uintptr_t safe;
  };
  // The last Access on the way to an operand, and what it looks at.
  struct End {
    abi::Access access;
    uint32_t index;
    Place place;
    const uint8_t* bytes;
  };
  template <uint32_t Size>
  struct Buffer {
    abi::ReadResult result;
    alignas(8) uint8_t bytes[Size + 8];
  };

  bool Hinder() {
    was_hindered_ = true;
    return false;
  }
  bool WalkToWord(uint16_t operand, uint64_t& word);
  [[gnu::always_inline]] inline bool Walk(uint32_t index, End& end);
  bool Target(const End& end, uint32_t pointer_offset, Place& place);
  uintptr_t SafeBytes(Place place) const;
  bool ReadChecked(uintptr_t address, uint32_t size, bool is_text, abi::ReadResult& result);
  // `length` is that of the whole text, or UINTPTR_MAX if only a NUL will tell.
  bool FindText(const End& end, filter::Text& text, uintptr_t& length);
  bool ReadText(Place place, uintptr_t size, bool ends_at_nul, filter::Text& text);
  bool MeasureText(const End& end, uint64_t& word);

  const Hit& hit_;
  const SlotView& view_;
  const uint8_t* accesses_;
  uint32_t count_;
  bool was_hindered_ = false;
  uint8_t texts_loaded_ = 0;
  Buffer<abi::kMaxAccessSize> object_;
  Buffer<abi::kMaxCheckedText> texts_[2];
};

}  // namespace weft::runtime
