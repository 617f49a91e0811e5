#include "probes/lttng_format.h"

#include <algorithm>
#include <bit>

namespace weft::probes {
namespace {

using abi::TypeKind;
using Kind = Operation::Kind;

// What a step takes besides its limit, if that is a multiple of 8.
constexpr uint32_t kStepOverhead = abi::StepBytes({});

class Builder {
 public:
  Builder(const ProbeTable& table, const ProbeRef& probe) : table_(table), probe_(probe) {
    format_.words_size = 8 * probe.probe->word_count;
    format_.pointer_size = table.pointer_size();
    format_.source_places = {0};
    format_.cut_notice = fmt::format(
        "{}:{} has values that are cut, as an event holds up to {} bytes of texts and arrays",
        probe.group->provider, probe.group->name, abi::kMaxReadBytes);
  }

  EventFormat Build() && {
    ShareRoom();
    for (const abi::Argument& argument : probe_.probe->arguments) {
      if ((argument.style & abi::kNoWrite) == 0 && !Add(argument)) {
        Append(argument, {}, {.kind = Kind::kPlaceholder});
      }
    }
    return std::move(format_);
  }

 private:
  static bool IsFixed(const abi::Type& type) {
    return type.kind == TypeKind::kSequence &&
           static_cast<abi::Extent>(type.detail) == abi::Extent::kFixed;
  }
  static uint64_t WantedBytes(const abi::Type& type) {
    constexpr uint64_t kMost = abi::kMaxReadBytes;
    return IsFixed(type) ? std::min(type.count, kMost) * std::min(type.stride, kMost) : kMost;
  }

  // Each read gets an equal share, and what a small array does not need goes to the others.
  void ShareRoom() {
    std::vector<uint64_t> wanted;
    for (const abi::Argument& argument : probe_.probe->arguments) {
      const abi::Type& type = table_.TypeOf(argument.type);
      if ((argument.style & abi::kNoWrite) == 0 && wanted.size() < abi::kMaxReadSteps &&
          (type.kind == TypeKind::kSequence || type.kind == TypeKind::kPointer)) {
        wanted.push_back(WantedBytes(type));
      }
    }
    std::ranges::sort(wanted);
    uint64_t room = abi::kMaxReadBytes - wanted.size() * kStepOverhead;
    for (size_t i = 0; i < wanted.size(); ++i) {
      share_ = room / (wanted.size() - i) & ~uint64_t{7};
      if (wanted[i] > share_) break;
      room -= abi::PaddedSize(wanted[i]);
    }
  }

  void Append(const abi::Argument& argument, ValueType type, Operation operation) {
    format_.fields.push_back({argument.name, argument.type_name, std::move(type)});
    format_.operations.push_back(std::move(operation));
  }

  // Unavailable, if `type` is no number that LTTng has.
  static ValueType NumberType(const abi::Type& type, uint8_t style) {
    if (type.size > 8 || !std::has_single_bit(type.size)) return {};
    ValueType number{.size = static_cast<uint8_t>(type.size)};
    if (type.kind == TypeKind::kFloat && type.size >= 4) {
      number.kind = ValueKind::kFloat;
    } else if (type.kind == TypeKind::kSigned || type.kind == TypeKind::kUnsigned) {
      number.kind = ValueKind::kInteger;
      number.is_signed = type.kind == TypeKind::kSigned;
      number.is_hex = (style & abi::kHex) != 0;
    } else if (type.kind == TypeKind::kEnum) {
      number.kind = ValueKind::kEnum;
      number.is_signed = type.detail != 0;
      for (const abi::Member& label : type.members) {
        number.labels.push_back({label.name, label.bit_offset, label.span});
      }
    }
    return number;
  }

  bool Add(const abi::Argument& argument) {
    const abi::Type& type = table_.TypeOf(argument.type);
    const Location at{0, 8 * argument.word};
    if (argument.passing != abi::Passing::kInWords || argument.word >= probe_.probe->word_count ||
        type.size > format_.words_size - at.offset) {
      return false;
    }
    if (type.kind == TypeKind::kSequence || type.kind == TypeKind::kPointer) {
      return AddPointed(argument, type, at);
    }
    ValueType number = NumberType(type, argument.style);
    if (number.kind == ValueKind::kUnavailable) return false;
    const Operation copy{.kind = Kind::kCopy, .at = at, .size = number.size};
    Append(argument, std::move(number), copy);
    return true;
  }

  bool AddPointed(const abi::Argument& argument, const abi::Type& type, Location at) {
    const bool is_string = type.kind == TypeKind::kPointer;
    const bool is_counted = !is_string && !IsFixed(type);
    const bool is_text = is_string || type.is_text;
    ValueType element = NumberType(table_.TypeOf(type.element), argument.style);
    if (format_.steps.size() == abi::kMaxReadSteps ||
        type.size != (is_counted ? 2 : 1) * format_.pointer_size ||
        (!is_text && (element.kind == ValueKind::kUnavailable || element.size != type.stride))) {
      return false;
    }
    const uint32_t stride = is_text ? 1 : element.size;
    const auto limit = static_cast<uint16_t>(std::min(WantedBytes(type), share_));
    const Location count_at = at + format_.pointer_size;
    abi::ReadKind kind = is_counted ? abi::ReadKind::kCounted : abi::ReadKind::kObject;
    if (is_string) kind = abi::ReadKind::kText;
    format_.steps.push_back({.kind = kind,
                             .options = abi::kVouched,
                             .pointer_offset = static_cast<uint16_t>(at.offset),
                             .extent_offset = static_cast<uint16_t>(count_at.offset),
                             .limit = limit,
                             .element_size = stride});
    format_.source_places.push_back(format_.steps.size());

    Operation operation{.kind = is_text ? Kind::kBareText : Kind::kBareElements,
                        .extent = is_counted ? abi::Extent::kCount : abi::Extent::kFixed,
                        .at = at,
                        .target = static_cast<uint32_t>(format_.steps.size()),
                        .size = limit / stride,
                        .count = type.count,
                        .second = count_at.offset,
                        .stride = stride,
                        .is_big_endian = (argument.style & abi::kBigEndian) != 0};
    ValueType value{.kind = ValueKind::kText};
    if (!is_text) {
      value = {.kind = is_counted ? ValueKind::kList : ValueKind::kArray,
               .count = is_counted ? 0 : operation.size,
               .full_count = type.count,
               .members = {{.type = std::move(element)}},
               .is_sequence = is_counted};
    } else if (is_counted) {
      const auto size = static_cast<uint8_t>(format_.pointer_size);
      Append({"_" + argument.name + "_length", "size_t"},
             {.kind = ValueKind::kInteger, .size = size},
             {.kind = Kind::kCopy, .at = count_at, .size = size});
    }
    Append(argument, std::move(value), std::move(operation));
    return true;
  }

  const ProbeTable& table_;
  const ProbeRef& probe_;
  EventFormat format_;
  uint64_t share_ = 0;  // The most bytes of one read.
};

}  // namespace

EventFormat MakeLttngFormat(const ProbeTable& table, const ProbeRef& probe) {
  return Builder(table, probe).Build();
}

}  // namespace weft::probes
