#include "functions/target.h"

#include <fmt/format.h>

#include <algorithm>

namespace weft::functions {
namespace {

using abi::TypeKind;

constexpr uint64_t kMaxBytesInWords = 64;

// Makes the type of a value of which only some bytes are known.
class Restriction {
 public:
  Restriction(probes::ProbeTable& table, std::span<const isa::Piece> pieces)
      : table_(table), pieces_(pieces) {}

  abi::TypeKey Apply(abi::TypeKey key, uint64_t offset, int depth = 0) {
    abi::Type type = table_.TypeOf(key);
    if (type.kind == TypeKind::kSecret || type.kind == TypeKind::kOpaque ||
        Covers(offset, type.size))
      return key;
    if (depth > 16 || --steps_left_ < 0) return Unknown();
    switch (type.kind) {
      case TypeKind::kStruct:
      case TypeKind::kUnion:
        for (abi::Member& member : type.members) {
          const uint64_t at = offset + member.bit_offset / 8;
          if (member.bit_width == 0) {
            member.type = Apply(member.type, at, depth + 1);
          } else if (!Covers(at, (member.bit_offset % 8 + member.bit_width + 7) / 8)) {
            member.type = Unknown();
          }
        }
        break;
      case TypeKind::kArray:
      case TypeKind::kFixedList: {
        const abi::TypeKey first = Apply(type.element, offset, depth + 1);
        for (uint64_t i = 1; i < std::min(type.count, kMaxBytesInWords); ++i) {
          if (Apply(type.element, offset + i * type.stride, depth + 1) != first) return Unknown();
        }
        if (table_.TypeOf(first).kind == TypeKind::kOpaque) return Unknown();
        type.element = first;
        break;
      }
      case TypeKind::kOptional:
        if (!Covers(offset + type.second, 1)) return Unknown();
        type.element = Apply(type.element, offset + type.first, depth + 1);
        break;
      case TypeKind::kFloat:
        return type.detail == static_cast<uint8_t>(abi::FloatFormat::kX87) && Covers(offset, 10)
                   ? key
                   : Unknown();
      default:
        return Unknown();
    }
    return table_.AddType(type);
  }

  bool is_whole() const { return is_whole_; }

 private:
  abi::TypeKey Unknown() {
    is_whole_ = false;
    return table_.AddType({});
  }
  bool Covers(uint64_t offset, uint64_t size) const {
    const uint64_t end = offset + size;
    for (const isa::Piece& piece : pieces_) {
      if (piece.offset <= offset) offset = std::max<uint64_t>(offset, piece.offset + piece.size);
    }
    return offset >= end;
  }

  probes::ProbeTable& table_;
  std::span<const isa::Piece> pieces_;
  int steps_left_ = 4096;
  bool is_whole_ = true;
};

}  // namespace

Added AddValue(Site& site, const Value& value, const isa::Placement& place,
               probes::ProbeTable& table) {
  const abi::Type type = table.TypeOf(value.type);
  bool is_by_address = place.is_by_address;
  std::vector<isa::Piece> pieces = place.pieces;
  std::erase_if(pieces, [](const isa::Piece& piece) {
    return isa::IsVector(piece.from.base) || piece.size == 0;
  });
  // A large object is read only as far as it is shown.
  if (!is_by_address && pieces.size() == 1 && pieces[0].from.in_memory && pieces[0].offset == 0 &&
      pieces[0].size > kMaxBytesInWords && pieces[0].size >= type.size) {
    is_by_address = true;
    pieces[0].size = 8;
    pieces[0].from.in_memory = false;
  }
  const uint32_t first = 8 * site.probe.word_count;
  const uint64_t size = is_by_address ? 8 : std::min(type.size, kMaxBytesInWords);
  std::erase_if(pieces, [&](const isa::Piece& piece) { return piece.offset >= size; });
  for (isa::Piece& piece : pieces) piece.size = std::min<uint32_t>(piece.size, size - piece.offset);
  const bool has_room = pieces.empty() || (first + size <= kMaxWordBytes &&
                                           site.fetches.size() + pieces.size() <= kMaxFetches);
  if (type.kind == TypeKind::kSecret || !has_room) pieces.clear();
  if (is_by_address) {
    const abi::TypeKey address = table.AddType({.kind = TypeKind::kPointer, .size = 8});
    if (Restriction(table, pieces).Apply(address, 0) != address) pieces.clear();
  }
  Restriction restriction(table, pieces);
  const abi::TypeKey key =
      is_by_address && !pieces.empty() ? value.type : restriction.Apply(value.type, 0);
  abi::Argument argument{value.name, value.type_name, key, abi::Passing::kWithheld,
                         site.probe.word_count};
  if (!pieces.empty()) {
    argument.passing = is_by_address ? abi::Passing::kByAddress : abi::Passing::kInWords;
    site.probe.word_count += (size + 7) / 8;
  }
  for (isa::Piece& piece : pieces)
    site.fetches.push_back({first + piece.offset, piece.size, piece.from});
  site.probe.arguments.push_back(std::move(argument));
  if (restriction.is_whole()) return Added::kWhole;
  return has_room ? Added::kInPart : Added::kNoRoom;
}

std::string RemarkOn(std::span<const std::string> names, std::string_view why) {
  const size_t shown = std::min<size_t>(names.size(), 24);
  return fmt::format("{}{} {} {}", fmt::join(names.first(shown), ", "),
                     shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "",
                     names.size() == 1 ? "is" : "are", why);
}

Site WithoutFetches(const Site& site, uint32_t failed, probes::ProbeTable& table) {
  Site rest = site;
  for (size_t i = 0; i < site.fetches.size(); ++i) {
    if ((failed >> std::min<size_t>(i, 31) & 1) == 0) continue;
    abi::Argument* holder = nullptr;
    for (abi::Argument& argument : rest.probe.arguments) {
      if (argument.passing != abi::Passing::kWithheld &&
          8 * argument.word <= site.fetches[i].offset)
        holder = &argument;
    }
    if (holder != nullptr) holder->type = table.AddType({});
  }
  return rest;
}

}  // namespace weft::functions
