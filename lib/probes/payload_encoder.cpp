#include "probes/payload_encoder.h"

#include <algorithm>

#include "probes/wide_floats.h"

namespace weft::probes {
namespace {

using abi::ReadState;
using Kind = Operation::Kind;
__extension__ using Wide = unsigned __int128;

constexpr uint8_t kZeros[2048] = {};

}  // namespace

bool PayloadEncoder::FindSources(Bytes payload) {
  size_t offset = format_->words_size;
  if (offset > payload.size()) return false;
  sources_[0] = {payload.data(), format_->words_size, ReadState::kWhole};
  for (size_t i = 0; i < format_->steps.size(); ++i) {
    // A runtime that found no plan sends the words alone.
    abi::ReadResult result{0, ReadState::kNotFollowed};
    if (offset + sizeof result <= payload.size()) {
      result = LoadUnchecked<abi::ReadResult>(&payload[offset]);
      offset += sizeof result;
    }
    if (result.size > format_->steps[i].limit || offset + result.size > payload.size())
      return false;
    sources_[i + 1] = {payload.data() + offset, result.size, result.state};
    offset += abi::PaddedSize(result.size);
  }
  return offset == payload.size();
}

const PayloadEncoder::Source& PayloadEncoder::SourceOf(uint32_t source) const {
  static constexpr Source kNotRead{nullptr, 0, ReadState::kNotFollowed};
  const uint16_t place = format_->source_places[source];
  return place == EventFormat::kNotRead ? kNotRead : sources_[place];
}

const uint8_t* PayloadEncoder::At(Location location, uint32_t size) const {
  const Source& source = SourceOf(location.source);
  return location.offset + size <= source.size ? source.bytes + location.offset : kZeros;
}

uint64_t PayloadEncoder::ExtentOf(const Operation& operation) const {
  if (operation.extent == abi::Extent::kFixed) return operation.count;
  const uint64_t word = PointerAt({operation.at.source, static_cast<uint32_t>(operation.second)});
  const uint64_t count =
      operation.extent == abi::Extent::kCount ? word : word - PointerAt(operation.at);
  // Negative, as the result of a failed read() is.
  if (count >> (8 * format_->pointer_size - 1) != 0) return 0;
  return operation.extent == abi::Extent::kCount ? count : count / operation.stride;
}

void PayloadEncoder::AddMark(uint16_t number, Mark mark, uint64_t detail) {
  if (unread_depth_ != 0 || mark_count_ == kMaxMarks) return;
  StoreUnchecked(StoreUnchecked(StoreUnchecked(marks_ + kMarkSize * mark_count_++, number), mark),
                 detail);
}

bool PayloadEncoder::CheckRead(const Source& source, uint16_t number, uint64_t address) {
  if (source.state == ReadState::kWhole || source.state == ReadState::kCut) return true;
  AddMark(number, source.state == ReadState::kNotFollowed ? Mark::kNotFollowed : Mark::kUnreadable,
          address);
  return false;
}

void PayloadEncoder::PutBits(const Operation& operation) {
  const auto first = static_cast<unsigned>(operation.second);
  const uint32_t bytes = (first + operation.count + 7) / 8;
  const uint8_t* from = At(operation.at, bytes);
  Wide value = 0;
  std::memcpy(&value, from, std::min<size_t>(bytes, sizeof value));
  value >>= first;
  if (bytes > sizeof value) value |= Wide{from[sizeof value]} << (128 - first);
  const unsigned unused = 128 - operation.count;
  value <<= unused;
  const bool negative = operation.is_signed && value >> 127 != 0;
  value = negative ? ~(~value >> unused) : value >> unused;
  std::memcpy(out_, &value, operation.size);
  out_ += operation.size;
}

void PayloadEncoder::PutText(const uint8_t* text, size_t size) {
  const size_t length = size == 0 ? 0 : strnlen(reinterpret_cast<const char*>(text), size);
  out_ = std::copy_n(text, length, out_);
  *out_++ = 0;
}

void PayloadEncoder::PutCountedText(const uint8_t* text, size_t size, uint64_t full_size,
                                    uint16_t number) {
  if (full_size > size) AddMark(number, Mark::kCut, full_size);
  if (size == 0 || std::memchr(text, 0, size) == nullptr) return PutText(text, size);
  AddMark(number, Mark::kEscaped, 0);
  for (const uint8_t byte : Bytes(text, size)) {
    if (byte == 0 || byte == '\\') *out_++ = '\\';
    *out_++ = byte == 0 ? '0' : byte;
  }
  *out_++ = 0;
}

void PayloadEncoder::PutPointedText(const Operation& operation, uint64_t address, uint64_t size) {
  const uint16_t number = next_number_++;
  const Source& source = SourceOf(operation.target);
  if (size == 0 || !CheckRead(source, number, address)) return PutText(nullptr, 0);
  PutCountedText(source.bytes, source.size, size, number);
}

void PayloadEncoder::PutList(const Operation& operation) {
  const uint16_t number = next_number_++;
  const Source& source = SourceOf(operation.target);
  const uint64_t size = ExtentOf(operation);
  uint64_t count = 0;
  if (size != 0 && CheckRead(source, number, PointerAt(operation.at))) {
    count = std::min<uint64_t>(size, source.size / operation.size);
    if (!operation.children.empty()) count = std::min<uint64_t>(count, operation.children.size());
  }
  Put(size);
  Put(static_cast<uint16_t>(count));
  if (operation.children.empty()) {
    out_ = std::copy_n(source.bytes, count * operation.size, out_);
  } else {
    for (uint64_t i = 0; i < count; ++i) Run(operation.children[i]);
  }
}

void PayloadEncoder::PutBareText(const Operation& operation) {
  const Source& source = SourceOf(operation.target);
  const uint8_t* const start = out_;
  PutText(source.bytes, source.size);
  const bool has_ended = static_cast<size_t>(out_ - start) <= source.size;
  if (has_ended || (ExtentOf(operation) <= source.size && source.state <= ReadState::kWhole))
    return;
  constexpr char kEllipsis[] = "…";
  out_ = std::copy_n(kEllipsis, sizeof kEllipsis, out_ - 1);
  has_cut_value_ = true;
}

void PayloadEncoder::PutBareElements(const Operation& operation) {
  const Source& source = SourceOf(operation.target);
  const uint64_t read = std::min<uint64_t>(source.size / operation.stride, operation.size);
  const bool is_fixed = operation.extent == abi::Extent::kFixed;
  has_cut_value_ |= read < ExtentOf(operation);
  if (!is_fixed) Put(static_cast<uint16_t>(read));
  uint8_t* const start = out_;
  out_ = std::copy_n(source.bytes, read * operation.stride, out_);
  if (operation.is_big_endian) {
    for (uint8_t* at = start; at != out_; at += operation.stride)
      std::reverse(at, at + operation.stride);
  }
  if (is_fixed) out_ = std::fill_n(out_, (operation.size - read) * operation.stride, 0);
}

void PayloadEncoder::Run(const std::vector<Operation>& operations) {
  for (const Operation& operation : operations) {
    if (operation.kind == Kind::kCopy && operation.size <= 8) {
      StoreUnchecked(out_, LoadUnchecked<uint64_t>(At(operation.at, operation.size)));
      out_ += operation.size;
    } else {
      Run(operation);
    }
  }
}

void PayloadEncoder::Run(const Operation& operation) {
  const Location at = operation.at;
  switch (operation.kind) {
    case Kind::kCopy:
      out_ = std::copy_n(At(at, operation.size), operation.size, out_);
      break;
    case Kind::kBits:
      PutBits(operation);
      break;
    case Kind::kHalf:
      Put(HalfToFloat(LoadUnchecked<uint16_t>(At(at, 2))));
      break;
    case Kind::kBfloat:
      Put(BfloatToFloat(LoadUnchecked<uint16_t>(At(at, 2))));
      break;
    case Kind::kX87:
    case Kind::kQuad: {
      const bool x87 = operation.kind == Kind::kX87;
      const uint64_t low = WordAt(at);
      const uint64_t high = x87 ? LoadUnchecked<uint16_t>(At(at + 8, 2)) : WordAt(at + 8);
      Put(x87 ? X87ToDouble(low, high) : QuadToDouble(low, high));
      Put(low);
      Put(high);
      break;
    }
    case Kind::kPlaceholder:
      Put(uint8_t{0});
      break;
    case Kind::kArrayText: {
      const uint8_t* text = At(at, operation.size);
      const uint16_t number = next_number_++;
      if (operation.size < operation.count && std::memchr(text, 0, operation.size) == nullptr) {
        AddMark(number, Mark::kCut, 0);
      }
      PutText(text, operation.size);
      break;
    }
    case Kind::kText: {
      const uint16_t number = next_number_++;
      const Source& source = SourceOf(operation.target);
      if (PointerAt(at) == 0) {
        AddMark(number, Mark::kNull, 0);
      } else if (CheckRead(source, number, PointerAt(at)) && source.state == ReadState::kCut) {
        AddMark(number, Mark::kCut, 0);
      }
      PutText(source.bytes, source.size);
      break;
    }
    case Kind::kCountedText:
      PutPointedText(operation, PointerAt(at), ExtentOf(operation));
      break;
    case Kind::kShortString: {
      const int word = static_cast<int>(format_->pointer_size);
      const uint8_t* object = At(at, 3 * word);
      if ((object[0] & 1) != 0)
        return PutPointedText(operation, PointerAt(at + 2 * word), PointerAt(at + word));
      PutCountedText(object + 1, std::min(object[0] >> 1, 3 * word - 1), 0, next_number_++);
      break;
    }
    case Kind::kList:
      PutList(operation);
      break;
    case Kind::kFixedList:
      ++next_number_;
      Put(operation.second);
      Put(static_cast<uint16_t>(operation.count));
      Run(operation.children);
      break;
    case Kind::kOptional: {
      const bool engaged = (*At(at + operation.second, 1) & 1) != 0;
      Put(engaged);
      if (engaged) Run(operation.children);
      break;
    }
    case Kind::kPointer: {
      const uint16_t number = next_number_++;
      const bool read =
          PointerAt(at) != 0 && CheckRead(SourceOf(operation.target), number, PointerAt(at));
      Put(PointerAt(at));
      Put(read);
      if (read) Run(operation.children);
      break;
    }
    case Kind::kReference: {
      const int unread =
          CheckRead(SourceOf(operation.target), next_number_++, PointerAt(at)) ? 0 : 1;
      unread_depth_ += unread;
      Run(operation.children);
      unread_depth_ -= unread;
      break;
    }
    case Kind::kGroup:
      Run(operation.children);
      break;
    case Kind::kBareText:
      PutBareText(operation);
      break;
    case Kind::kBareElements:
      PutBareElements(operation);
      break;
  }
}

uint8_t* PayloadEncoder::Encode(const EventFormat& format, bool has_marks, Bytes payload,
                                uint8_t* out) {
  format_ = &format;
  if (!FindSources(payload)) return nullptr;
  next_number_ = 0;
  has_cut_value_ = false;
  mark_count_ = 0;
  uint8_t* const fields = has_marks ? out + 1 : out;
  out_ = fields;
  Run(format.operations);
  if (has_marks) *out = mark_count_;
  if (mark_count_ == 0) return out_;
  // The marks come first, but are known last.
  const size_t marks_size = kMarkSize * mark_count_;
  std::memmove(fields + marks_size, fields, out_ - fields);
  std::memcpy(fields, marks_, marks_size);
  return out_ + marks_size;
}

}  // namespace weft::probes
