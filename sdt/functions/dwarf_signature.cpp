#include "functions/dwarf_signature.h"

#include <algorithm>
#include <filesystem>

#include "functions/pieces.h"
#include "functions/value_tracker.h"

namespace weft::functions {
namespace {

using isa::kMachine;
using isa::Operand;
using isa::Placement;
using Expression = std::span<const Dwarf_Op>;

std::vector<Die> OwnParameters(const Die& function) {
  std::vector<Die> parameters;
  for (const Die& child : function.Children()) {
    // Go lists its results so.
    if (child.tag() == DW_TAG_formal_parameter && !child.Flag(DW_AT_variable_parameter))
      parameters.push_back(child);
    if (child.tag() != DW_TAG_GNU_formal_parameter_pack) continue;
    for (const Die& member : child.Children()) parameters.push_back(member);
  }
  return parameters;
}

// A clone lists its parameters in an order of its own, and need not list them all.
std::vector<Die> Parameters(const Die& function, bool is_clone) {
  std::vector<Die> own = OwnParameters(function);
  if (!function.HasOwn(DW_AT_abstract_origin)) return own;
  std::vector<Die> all = OwnParameters(function.Origin());
  // These are in GCC's description of a constructor, but only in some of its variants.
  const auto is_optional = [](const Die& one) {
    return one.name() == "__in_chrg" || one.name() == "__vtt_parm";
  };
  if (!is_clone && own.size() + std::ranges::count_if(all, is_optional) >= all.size()) return own;
  std::vector<Die> matched;
  for (const Die& parameter : all) {
    const auto found =
        std::ranges::find(own, parameter.id(), [](const Die& one) { return one.Origin().id(); });
    if (found != own.end() || !is_optional(parameter))
      matched.push_back(found != own.end() ? *found : parameter);
  }
  return matched;
}

bool IsCxx(int language) {
  constexpr int kCxx17 = 0x2a, kCxx20 = 0x2b;
  return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
         language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
         language == kCxx17 || language == kCxx20;
}

// Reads the locations of a function's parameters as they are before its first instruction.
class EntryLocations {
 public:
  struct Found {
    Placement place;
    bool has_location = false;   // Anywhere in the function, other than as a constant.
    bool is_from_store = false;  // The prologue was seen to store it where DWARF says it lives.
    bool is_constant = false;
    // What the prologue stores where `place` is in the caller's frame, as under Microsoft's
    // convention. Under the usual one, that would be an assignment.
    std::vector<isa::Piece> homed;
  };

  EntryLocations(const Die& function, const CodeMap& code, bool any_register)
      : entry_(code.entry().address), any_register_(any_register), prologue_(EntryCfa()) {
    std::optional<Dwarf_Attribute> base = function.Attribute(DW_AT_frame_base);
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    std::optional<isa::Register> frame;
    if (base && dwarf_getlocation(&*base, &operations, &count) == 0 && count == 1) {
      if (operations->atom == DW_OP_call_frame_cfa) frame_base_ = 0;
      frame = RegisterOf(*operations, DW_OP_reg0, DW_OP_regx);
    }
    for (const isa::Instruction* one : code.FirstRun()) {
      if (one->flow == isa::Flow::kNext) prologue_.Step(*one);
      // At once, since a function without branches goes on to take its frame down.
      if (!frame_base_ && frame && frame != kMachine.stack_pointer)
        frame_base_ = prologue_.DistanceFromCfa(*frame);
    }
  }

  Found Read(const Die& parameter, uint64_t size) {
    found_ = {};
    if (parameter.HasOwn(DW_AT_const_value)) return ReadConstant(parameter, size);
    if (!parameter.HasOwn(DW_AT_location)) return {};
    attribute_ = *parameter.Attribute(DW_AT_location);
    Dwarf_Addr base = 0, begin = 0, end = 0;
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    bool is_read = false;
    // The first for this address, even if its range is empty: later ones follow assignments.
    for (ptrdiff_t next = 0; (next = dwarf_getlocations(&attribute_, next, &base, &begin, &end,
                                                        &operations, &count)) > 0;) {
      is_listed_ = end != UINT64_MAX;
      const Expression expression(operations, count);
      found_.has_location |= count != 0 && !ConstantOf(expression[0]);
      if ((begin == entry_ || !is_listed_) && !std::exchange(is_read, true))
        ReadPieces(expression, size);
    }
    return found_;
  }

 private:
  static std::optional<isa::Register> RegisterOf(const Dwarf_Op& operation, int first,
                                                 int numbered) {
    if (operation.atom == numbered) return isa::FromDwarf(operation.number);
    if (operation.atom < first || operation.atom >= first + 32) return std::nullopt;
    return isa::FromDwarf(operation.atom - first);
  }
  static std::optional<int64_t> ConstantOf(const Dwarf_Op& operation) {
    if (operation.atom >= DW_OP_lit0 && operation.atom <= DW_OP_lit31)
      return operation.atom - DW_OP_lit0;
    if (operation.atom >= DW_OP_const1u && operation.atom <= DW_OP_consts) return operation.number;
    return std::nullopt;
  }
  bool CanHoldArgument(std::optional<isa::Register> one) const {
    return one && ((kMachine.arguments & isa::Only(*one)) != 0 || (any_register_ && is_listed_));
  }

  Found ReadConstant(const Die& parameter, uint64_t size) {
    found_.is_constant = true;
    Dwarf_Attribute value = *parameter.Attribute(DW_AT_const_value);
    Dwarf_Block block;
    if (dwarf_formblock(&value, &block) == 0) {
      AddConstant({block.data, std::min<uint64_t>(block.length, size)}, 0);
    } else if (const std::optional<uint64_t> number = parameter.Number(DW_AT_const_value);
               number && size <= 8) {
      found_.place.pieces = {
          {0, static_cast<uint32_t>(size), {.offset = static_cast<int64_t>(*number)}}};
    }
    return found_;
  }

  void AddConstant(Bytes bytes, uint32_t offset) {
    found_.is_constant = true;
    for (uint32_t done = 0; done < bytes.size(); done += 8) {
      isa::Piece piece{offset + done, std::min<uint32_t>(bytes.size() - done, 8), {}};
      std::memcpy(&piece.from.offset, &bytes[done], piece.size);
      found_.place.pieces.push_back(piece);
    }
  }

  void ReadPieces(Expression expression, uint64_t size) {
    if (!expression.empty() && expression.back().atom != DW_OP_piece) {
      if (std::ranges::count(expression, DW_OP_piece, &Dwarf_Op::atom) == 0)
        ReadPiece(expression, 0, size, true);
      return;
    }
    for (uint64_t offset = 0; !expression.empty();) {
      const size_t length =
          std::ranges::find(expression, DW_OP_piece, &Dwarf_Op::atom) - expression.begin();
      const Expression piece = expression.first(length);
      const uint64_t piece_size = expression[length].number;
      if (std::ranges::count(piece, DW_OP_bit_piece, &Dwarf_Op::atom) != 0 ||
          piece_size > size - offset)
        break;
      ReadPiece(piece, offset, piece_size, false);
      offset += piece_size;
      expression = expression.subspan(length + 1);
    }
  }

  void ReadPiece(Expression piece, uint32_t offset, uint32_t size, bool is_whole) {
    if (piece.empty() || piece.size() > 2) return;
    std::vector<isa::Piece>& pieces = found_.place.pieces;
    const Dwarf_Op& first = piece[0];
    const int second = piece.size() == 2 ? piece[1].atom : 0;
    const auto add_register = [&](std::optional<isa::Register> one) {
      if (CanHoldArgument(one) && size <= (isa::IsVector(*one) ? 16 : 8))
        pieces.push_back({offset, size, {.base = *one}});
    };
    const std::optional<isa::Register> base = RegisterOf(first, DW_OP_breg0, DW_OP_bregx);
    const auto displacement =
        static_cast<int64_t>(first.atom == DW_OP_bregx ? first.number2 : first.number);
    Dwarf_Block block;
    if (first.atom == DW_OP_fbreg && frame_base_ &&
        (second == 0 || (second == DW_OP_deref && is_whole))) {
      found_.place.is_by_address = second != 0;
      ReadStack(*frame_base_ + displacement, offset, second != 0 ? 8 : size);
    } else if (second == DW_OP_stack_value) {
      if (const std::optional<int64_t> constant = ConstantOf(first); constant && size <= 8) {
        AddConstant({reinterpret_cast<const uint8_t*>(&*constant), size}, offset);
      } else if (first.atom == DW_OP_entry_value || first.atom == DW_OP_GNU_entry_value) {
        Dwarf_Attribute inner;
        Dwarf_Op* operations = nullptr;
        size_t count = 0;
        if (dwarf_getlocation_attr(&attribute_, &first, &inner) == 0 &&
            dwarf_getlocation(&inner, &operations, &count) == 0 && count == 1) {
          add_register(RegisterOf(*operations, DW_OP_reg0, DW_OP_regx));
        }
      }
    } else if (second != 0) {
      return;
    } else if (first.atom == DW_OP_implicit_value) {
      if (dwarf_getlocation_implicit_value(&attribute_, &first, &block) == 0)
        AddConstant({block.data, std::min<uint64_t>(block.length, size)}, offset);
    } else if (base == kMachine.stack_pointer) {
      if (is_listed_ && displacement >= kMachine.entry_cfa)
        ReadStack(displacement - kMachine.entry_cfa, offset, size);
    } else if (base) {
      if (is_whole && displacement == 0 && CanHoldArgument(base))
        found_.place = {true, {{0, 8, {.base = *base}}}};
    } else {
      add_register(RegisterOf(first, DW_OP_reg0, DW_OP_regx));
    }
  }

  void ReadStack(int64_t from_cfa, uint32_t offset, uint32_t size) {
    if (from_cfa >= 0) {
      found_.place.pieces.push_back({offset,
                                     size,
                                     {.in_memory = true,
                                      .base = kMachine.stack_pointer,
                                      .offset = from_cfa + kMachine.entry_cfa}});
    } else {
      found_.is_from_store = true;
    }
    std::vector<isa::Piece>& stored = from_cfa >= 0 ? found_.homed : found_.place.pieces;
    for (uint32_t i = 0; i < std::min<uint32_t>(size, isa::kMaxLayoutSize); ++i) {
      if (const std::optional<Operand> origin = prologue_.OriginOfStored(from_cfa + i))
        AddByte(stored, offset + i, *origin);
    }
  }

  uint64_t entry_;
  bool any_register_;
  ValueTracker prologue_;
  std::optional<int64_t> frame_base_;  // From the CFA.
  Dwarf_Attribute attribute_{};
  bool is_listed_ = false;
  Found found_;
};

// In place of dwarf_decl_file, which aborts on some split units.
const char* FileOf(const Die& function) {
  const std::optional<uint64_t> index = function.Number(DW_AT_decl_file);
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  size_t count = 0;
  if (!index ||
      dwarf_cu_die(function.Attribute(DW_AT_decl_file)->cu, &unit, nullptr, nullptr, nullptr,
                   nullptr, nullptr, nullptr) == nullptr ||
      dwarf_getsrcfiles(&unit, &files, &count) != 0 || *index >= count) {
    return nullptr;
  }
  return dwarf_filesrc(files, *index, nullptr, nullptr);
}

// By the options that GCC has noted, if it has.
bool IsUnoptimised(std::string_view producer) {
  const size_t last = producer.rfind(" -O");
  return last != std::string_view::npos ? producer.substr(last).starts_with(" -O0")
                                        : producer.find(" -g") != std::string_view::npos;
}

bool IsInRegisters(const Placement& place) {
  return !place.pieces.empty() && !place.pieces[0].from.in_memory;
}

// Whether what the convention has in a register is in the caller's frame.
bool IsHomed(const EntryLocations::Found& found, const Placement& usual) {
  return !found.is_from_store && IsInRegisters(usual) && !found.place.pieces.empty() &&
         !IsInRegisters(found.place);
}

// Whether DWARF has some byte in another place than the convention has.
bool Contradicts(const EntryLocations::Found& found, const Placement& usual) {
  if (IsHomed(found, usual)) return true;
  if (found.place.is_by_address && !usual.is_by_address && IsInRegisters(found.place) &&
      !usual.pieces.empty() && !found.is_from_store) {
    return true;
  }
  if (found.is_from_store || found.is_constant || usual.pieces.empty()) return false;
  if (found.place.is_by_address != usual.is_by_address) return false;
  return std::ranges::any_of(found.place.pieces, [&](const isa::Piece& piece) {
    return std::ranges::any_of(usual.pieces, [&](const isa::Piece& other) {
      if (other.offset != piece.offset) return false;
      return piece.from.in_memory ? other.from.in_memory && other.from.offset != piece.from.offset
                                  : other.from.in_memory || other.from.base != piece.from.base;
    });
  });
}

}  // namespace

bool HasTooManyParameters(const Die& function) {
  return std::max(OwnParameters(function).size(), OwnParameters(function.Origin()).size()) >
         kMaxParameters;
}

Signature ReadSignature(DwarfTypes& types, const Die& function, bool is_clone) {
  const auto describe = [&](std::string name, const Die& type) {
    Value value = types.ValueOf(type);
    value.name = std::move(name);
    return value;
  };
  Signature signature;
  size_t index = 0;
  for (const Die& parameter : Parameters(function, is_clone)) {
    const bool is_this = parameter.Flag(DW_AT_artificial) && signature.parameters.empty() &&
                         Peel(parameter.type()).die.tag() == DW_TAG_pointer_type;
    std::string name(is_this ? "this" : parameter.name().substr(0, parameter.name().find('#')));
    index += is_this ? 0 : 1;
    const Die type = parameter.type();
    signature.parameters.push_back(describe(name.empty() ? fmt::format("arg{}", index) : name,
                                            is_this ? Peel(type).die : type));
    if (is_this) signature.is_const = Peel(Peel(type).die.type()).is_const;
  }
  const bool has_lost_type = function.Attribute(DW_AT_type) && !function.type();
  if (Peel(function.type()).die || has_lost_type || Peel(function.type()).is_lost)
    signature.result = describe("retval", function.type());
  signature.is_variadic = std::ranges::count(function.Origin().Children(),
                                             DW_TAG_unspecified_parameters, &Die::tag) != 0;
  const std::string_view name = function.name();
  if (!signature.result && !signature.parameters.empty() &&
      signature.parameters[0].name == "this") {
    const std::string_view owner =
        Peel(Peel(Parameters(function, is_clone)[0].type()).die.type()).die.name();
    signature.has_result_type = !name.starts_with('~') &&
                                name.substr(0, name.find('<')) != owner.substr(0, owner.find('<'));
  }
  if (const char* file = FileOf(function)) {
    signature.file = std::filesystem::path(file).lexically_normal();
    signature.line = function.Number(DW_AT_decl_line).value_or(0);
  }
  return signature;
}

Signature ReadPlacedSignature(DwarfTypes& types, const Die& function, const CodeMap& code,
                              bool is_clone) {
  Signature signature = ReadSignature(types, function, is_clone);
  const Die unit = function.Unit();
  const Die source = function.Origin().Unit() ? function.Origin() : function;
  const int language = source.Language();
  const bool is_gcc = unit.Text(DW_AT_producer).starts_with("GNU");
  const bool is_foreign = !source.IsInC() && !IsCxx(language) && language > 0;
  const std::vector<Die> parameters = Parameters(function, is_clone);
  EntryLocations locations(function, code, is_foreign);
  std::vector<EntryLocations::Found> found;
  found.reserve(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i)
    found.push_back(locations.Read(
        parameters[i], std::min<uint64_t>(signature.parameters[i].layout.size, INT32_MAX)));

  // GCC changes only the clones that it makes. LLVM changes any function that is local, under its
  // own name, and lets callers pass anything for a parameter that goes unused.
  const bool is_optimised_by_llvm =
      !is_gcc && (function.Flag(DW_AT_call_all_calls) || function.Flag(DW_AT_GNU_all_call_sites) ||
                  !std::ranges::all_of(found, &EntryLocations::Found::has_location));
  const bool is_optimised_by_gcc = is_gcc && !IsUnoptimised(unit.Text(DW_AT_producer));
  const bool may_be_changed = is_clone || (is_optimised_by_llvm && (is_foreign || code.is_local()));
  const uint64_t convention = function.Number(DW_AT_calling_convention).value_or(DW_CC_normal);
  bool is_usual = !is_clone && !is_foreign && convention == DW_CC_normal;
  const size_t placed = signature.PlaceByConvention(is_gcc);
  bool homes = false;
  for (size_t i = 0; i < placed; ++i) {
    const Value& parameter = signature.parameters[i];
    homes |= IsHomed(found[i], parameter.place);
    is_usual &= !Contradicts(found[i], parameter.place) &&
                (!may_be_changed || found[i].has_location || parameter.place.pieces.empty());
  }
  signature.doubts_result = may_be_changed;
  if (signature.result && (is_foreign || (!is_usual && !may_be_changed) ||
                           (convention != DW_CC_normal && convention != DW_CC_nocall))) {
    signature.result->place = {};
  }

  for (size_t i = 0; i < parameters.size(); ++i) {
    Placement& place = signature.parameters[i].place;
    if (homes && !found[i].homed.empty()) found[i].place.pieces = std::move(found[i].homed);
    const bool has_place = is_usual && !place.pieces.empty();
    const bool is_promoted = source.IsInC() && !function.Flag(DW_AT_prototyped) &&
                             Peel(parameters[i].type()).die.name() == "float";
    // In a function that anyone can call, a constant was assigned, not passed.
    if ((found[i].is_constant && !may_be_changed) || is_promoted) found[i].place = {};
    const bool is_described = !found[i].place.pieces.empty() && !found[i].is_from_store;
    const bool is_usual_place =
        has_place && !is_promoted && !(is_optimised_by_llvm && is_described);
    if (!is_usual_place) place = std::move(found[i].place);
    // A caller that knows its callee does not fill in memory which that never looks at.
    const int tag = Peel(parameters[i].type()).die.tag();
    const bool leads_to_memory =
        place.is_by_address || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
    std::erase_if(place.pieces, [&](const isa::Piece& piece) {
      const bool needs_use = (is_optimised_by_gcc && leads_to_memory) ||
                             (is_optimised_by_llvm && (is_usual_place || piece.from.in_memory));
      return needs_use && piece.from.base != isa::kZero && !code.UsesArgument(piece, is_gcc);
    });
  }
  return signature;
}

}  // namespace weft::functions
