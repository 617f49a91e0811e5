#include "runtime/operand_loader.h"

#include "filter-vm/real_bits.h"
#include "runtime/byte_copy.h"
#include "runtime/checked_reader.h"
#include "runtime/contexts.h"
#include "runtime/known_memory.h"

namespace weft::runtime {
namespace {

using abi::Access;
using abi::AccessKind;
using filter::Text;

constexpr uint32_t kWord = sizeof(uintptr_t);
constexpr uintptr_t kUnbounded = UINTPTR_MAX;

bool Has(const Access& access, abi::AccessOption option) { return (access.options & option) != 0; }

uint64_t Extend(uint64_t word, uint32_t bits, bool is_signed) {
  const uint32_t unused = (64 - bits) & 63;
  return is_signed ? static_cast<int64_t>(word << unused) >> unused : word << unused >> unused;
}

uint64_t LoadSmall(const uint8_t* bytes, uint32_t size) {
  if (size == 4) return LoadBytes<uint32_t>(bytes);
  if (size >= 8) return LoadBytes<uint64_t>(bytes);
  uint64_t word = 0;
  while (size > 0) word = word << 8 | bytes[--size];
  return word;
}

// `width` bits from bit `first`. One that is wider than a word has a value only if that fits.
bool LoadBits(const uint8_t* bytes, uint32_t first, uint32_t width, bool is_signed,
              uint64_t& word) {
  const auto piece = [&](uint32_t from, uint32_t bits) {
    const uint32_t size = (first + bits + 7) / 8;
    uint64_t value = LoadSmall(bytes + from, size) >> first;
    if (size > 8) value |= uint64_t{bytes[from + 8]} << (64 - first);
    return Extend(value, bits, is_signed);
  };
  word = piece(0, width < 64 ? width : 64);
  return width <= 64 || piece(8, width - 64) == (is_signed ? -(word >> 63) : 0);
}

uintptr_t CountOf(const Access& access, const uint8_t* bytes) {
  if (Has(access, abi::kIsFixed)) return access.argument;
  auto count = LoadBytes<uintptr_t>(bytes + access.second);
  if (Has(access, abi::kHasEnd)) count -= LoadBytes<uintptr_t>(bytes + access.first);
  if (static_cast<intptr_t>(count) < 0) return 0;  // As the result of a failed read() is.
  return Has(access, abi::kHasEnd) && access.stride > 1 ? count / access.stride : count;
}

uintptr_t Length(const uint8_t* text, uintptr_t limit) {
  uintptr_t length = 0;
  while (length < limit && text[length] != 0) ++length;
  return length;
}

}  // namespace

uintptr_t OperandLoader::SafeBytes(Place place) const {
  if (place.safe != 0) return place.safe;
  return KnownBytesAt(place.address, *hit_.module, hit_.frame, MayAskKernel(view_));
}

bool OperandLoader::ReadChecked(uintptr_t address, uint32_t size, bool is_text,
                                abi::ReadResult& result) {
  if (!MayAskKernel(view_) || (view_.config.options & abi::kNoCheckedReads) != 0) return Hinder();
  result = {size, abi::ReadState::kWhole};
  CheckedReader reader;
  reader.Add(result, address, is_text, size <= abi::kMaxCheckedText);
  reader.Flush();
  if (result.state == abi::ReadState::kNotFollowed) return Hinder();
  return result.state != abi::ReadState::kUnreadable;
}

bool OperandLoader::Target(const End& end, uint32_t pointer_offset, Place& place) {
  place = {LoadBytes<uintptr_t>(end.bytes + pointer_offset), 0};
  if (Has(end.access, abi::kIsVouched)) {
    if (!IsCurrent(view_)) return Hinder();
    place.safe = kUnbounded;
  }
  return place.address != 0;
}

bool OperandLoader::Walk(uint32_t index, End& end) {
  end.place = {reinterpret_cast<uintptr_t>(hit_.words), hit_.words_size};
  for (end.index = index; end.index < count_; ++end.index) {
    const Access& access = end.access = LoadBytes<Access>(accesses_ + end.index * sizeof(Access));
    if (access.size > abi::kMaxAccessSize ||
        (access.first | access.second) >= abi::kMaxAccessSize) {
      break;
    }
    end.place = end.place + access.offset;
    const Place seen =
        access.kind == AccessKind::kRequire ? end.place + access.argument : end.place;
    end.bytes = reinterpret_cast<const uint8_t*>(seen.address);
    if (access.size > seen.safe && access.size > SafeBytes(seen)) {
      if (!ReadChecked(seen.address, access.size, false, object_.result)) return false;
      end.bytes = object_.bytes;
    }
    if (access.kind > AccessKind::kElement) return true;
    if (access.kind == AccessKind::kRequire) {
      if ((end.bytes[0] & 1) == 0) return false;
    } else if (access.kind == AccessKind::kFollow) {
      if (!Target(end, 0, end.place)) return false;
    } else {
      if (access.argument >= CountOf(access, end.bytes) || !Target(end, access.first, end.place))
        return false;
      end.place = end.place + access.argument * access.stride;
    }
  }
  return Hinder();
}

bool OperandLoader::WalkToWord(uint16_t operand, uint64_t& word) {
  End end;
  if (!Walk(operand, end)) return false;
  const Access& access = end.access;
  switch (access.kind) {
    case AccessKind::kInteger:
      word =
          Extend(LoadSmall(end.bytes, access.size), 8 * access.size, Has(access, abi::kIsSigned));
      return true;
    case AccessKind::kBits:
      if (access.first > 7 || access.argument > 128) return Hinder();
      return LoadBits(end.bytes, access.first, access.argument, Has(access, abi::kIsSigned), word);
    case AccessKind::kHalf:
      word = filter::HalfToRealBits(LoadBytes<uint16_t>(end.bytes));
      return true;
    case AccessKind::kBfloat:
      word = filter::FloatToRealBits(uint32_t{LoadBytes<uint16_t>(end.bytes)} << 16);
      return true;
    case AccessKind::kX87:
      word =
          filter::X87ToRealBits(LoadBytes<uint64_t>(end.bytes), LoadBytes<uint16_t>(end.bytes + 8));
      return true;
    case AccessKind::kQuad:
      word = filter::QuadToRealBits(LoadBytes<uint64_t>(end.bytes),
                                    LoadBytes<uint64_t>(end.bytes + 8));
      return true;
    case AccessKind::kCount:
      word = CountOf(access, end.bytes);
      return true;
    case AccessKind::kConstant:
      word = access.argument;
      return true;
    case AccessKind::kContext:
      word = ContextNumber(hit_, view_, static_cast<abi::Context>(access.argument));
      return word != abi::kUnknownContext || Hinder();
    default:
      return MeasureText(end, word);
  }
}

bool OperandLoader::ReadText(Place place, uintptr_t size, bool ends_at_nul, Text& text) {
  text = {reinterpret_cast<const uint8_t*>(place.address), size, false, ends_at_nul};
  const uintptr_t safe = size != 0 ? SafeBytes(place) : 0;
  if (size <= safe) return true;
  if (ends_at_nul && Length(text.data, safe) < safe) return true;

  // A text that goes on is read one byte past the limit, to tell that it is cut.
  auto& buffer = texts_[texts_loaded_++ % 2];
  const uint32_t limit = abi::kMaxCheckedText + (ends_at_nul ? 1 : 0);
  if (!ReadChecked(place.address, size < limit ? size : limit, ends_at_nul, buffer.result))
    return false;
  text = {buffer.bytes, buffer.result.size,
          ends_at_nul ? buffer.result.state == abi::ReadState::kCut : size > limit};
  return true;
}

bool OperandLoader::FindText(const End& end, Text& text, uintptr_t& length) {
  const Access& access = end.access;
  uintptr_t limit = access.argument < kUnbounded ? access.argument : kUnbounded;
  Place place{};
  length = kUnbounded;
  switch (access.kind) {
    case AccessKind::kString:
      if (Has(access, abi::kHasBound)) {
        const auto bound = LoadBytes<int32_t>(end.bytes + access.second);
        if (bound >= 0 && static_cast<uintptr_t>(bound) < limit) limit = bound;
      }
      return Target(end, 0, place) && ReadText(place, limit, true, text);
    case AccessKind::kArrayText:
      return ReadText(end.place, limit, true, text);
    case AccessKind::kCountedText:
      length = CountOf(access, end.bytes);
      return (Target(end, access.first, place) || length == 0) &&
             ReadText(place, length, false, text);
    case AccessKind::kShortString:
      if ((end.bytes[0] & 1) == 0) {
        length = end.bytes[0] >> 1 < 3 * kWord ? end.bytes[0] >> 1 : 3 * kWord - 1;
        return ReadText(end.place + 1, length, false, text);
      }
      length = LoadBytes<uintptr_t>(end.bytes + kWord);
      return Target(end, 2 * kWord, place) && ReadText(place, length, false, text);
    case AccessKind::kThreadName:
      text = {ThreadName(view_), abi::kThreadNameSize, false, true};
      return text.data != nullptr || Hinder();
    default:
      return Hinder();
  }
}

bool OperandLoader::LoadText(uint16_t operand, Text& text) {
  End end;
  uintptr_t length = 0;
  return Walk(operand, end) && FindText(end, text, length);
}

bool OperandLoader::MeasureText(const End& end, uint64_t& word) {
  if (end.index + 1 >= count_) return Hinder();
  const auto use = LoadBytes<Access>(accesses_ + (end.index + 1) * sizeof(Access));
  Text text;
  uintptr_t length = 0;
  if (!FindText(end, text, length)) return false;
  if (use.kind == AccessKind::kTextLength) {
    word = length != kUnbounded ? length : Length(text.data, text.size);
    return length != kUnbounded || !text.cut;
  }
  if (use.argument >= text.size ||
      (text.ends_at_nul && Length(text.data, use.argument + 1) <= use.argument)) {
    return false;
  }
  word = text.data[use.argument];
  return true;
}

}  // namespace weft::runtime
