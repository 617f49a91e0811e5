#include "functions/sdt_sites.h"

#include <algorithm>
#include <charconv>
#include <set>

namespace weft::functions {
namespace {

using abi::TypeKind;

// Spaces part them, but not within brackets or after a comma. It stops once there are too many.
std::vector<std::string> SplitArguments(std::string_view text) {
  std::vector<std::string> arguments(1);
  int depth = 0;
  for (const char c : text.starts_with(':') ? "" : text) {
    depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    if (c != ' ' && c != '\t') {
      arguments.back() += c;
    } else if (depth <= 0 && !arguments.back().empty() && !arguments.back().ends_with(',')) {
      if (arguments.size() > kMaxParameters) break;
      arguments.emplace_back();
    }
  }
  if (arguments.back().empty()) arguments.pop_back();
  return arguments;
}

// Takes "-4@" or "8f@" off the front. Without that, it is a long.
abi::Type TakeType(std::string_view& text) {
  const size_t at = text.find('@');
  int size = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), size).ptr;
  const std::string_view between =
      text.substr(0, at).substr(std::min<size_t>(end - text.data(), at));
  if (at == std::string_view::npos || size == 0 || (!between.empty() && between != "f"))
    return {.kind = TypeKind::kSigned, .size = 8};
  text.remove_prefix(at + 1);
  abi::Type type{.kind = size < 0 ? TypeKind::kSigned : TypeKind::kUnsigned,
                 .size = static_cast<uint64_t>(std::abs(static_cast<int64_t>(size)))};
  if (!between.empty()) type.kind = TypeKind::kFloat;
  if (!between.empty() && type.size == 16 && isa::kMachine.has_x87)
    type.detail = static_cast<uint8_t>(abi::FloatFormat::kX87);
  return type;
}

std::string TypeName(const abi::Type& type) {
  if (type.kind == TypeKind::kFloat)
    return type.size == 4 ? "float" : type.size == 8 ? "double" : "long double";
  return fmt::format("{}int{}_t", type.kind == TypeKind::kUnsigned ? "u" : "", 8 * type.size);
}

}  // namespace

Target PlaceSdtSites(Binary& binary, std::span<const sdt::Note> notes, const Signature* typed,
                     probes::ProbeTable& table) {
  Target target{.group = {.provider = notes[0].provider, .name = notes[0].name}, .has_types = true};
  std::set<std::string> said;
  std::set<uint64_t> addresses;
  const auto remark = [&](std::string text) {
    if (said.insert(text).second) target.remarks.push_back(std::move(text));
  };
  const auto find = [&](std::string_view name, bool is_thread_local) {
    return binary.FindData(name, is_thread_local);
  };
  for (const sdt::Note& note : notes) {
    const Bytes code = binary.CodeAt(note.address);
    const std::optional<isa::Instruction> there = isa::Decode(code, note.address);
    // A note can outlive its code, and then points at somebody else's.
    if (!there || !there->is_plain || there->writes != 0 || there->memory_size != 0 ||
        (note.semaphore != 0 && !binary.FileOffset(note.semaphore))) {
      continue;
    }
    Site site{.address = note.address + isa::CheaperSdtSite(code),
              .semaphore = note.semaphore,
              .is_emulated = true,
              .cfa = binary.CfaAt(note.address).value_or(Cfa{isa::kZero, 0})};
    if (!addresses.insert(site.address).second) continue;
    const std::vector<std::string> arguments = SplitArguments(note.arguments);
    if (arguments.size() > kMaxParameters) {
      return {.group = target.group,
              .why_not = fmt::format("it has more than {} arguments", kMaxParameters)};
    }
    std::vector<std::string> without_room;
    Signature signature{.has_result_type = false};
    for (const std::string& argument : arguments) {
      std::string_view text = argument;
      abi::Type type = TakeType(text);
      const size_t index = signature.parameters.size();
      Value value{fmt::format("arg{}", index + 1), TypeName(type), table.AddType(type)};
      if (typed != nullptr && index < typed->parameters.size()) {
        const Value& given = typed->parameters[index];
        const abi::Type& wanted = table.TypeOf(given.type);
        value.name = given.name;
        // The operand has no more bytes than it says, whatever the user does.
        if (wanted.size <= type.size) value = given;
      }
      const std::optional<isa::Operand> operand = isa::ParseOperand(text, site.address, find);
      isa::Placement place;
      if (operand && type.size <= (operand->in_memory ? 16U : 8U))
        place.pieces = {{0, static_cast<uint32_t>(type.size), *operand}};
      const Added added = AddValue(site, value, place, table);
      if (added == Added::kNoRoom) without_room.push_back(value.name);
      if (added == Added::kInPart) {
        remark(fmt::format("{} is {:.200}, {}", value.name, text,
                           operand && isa::IsVector(operand->base)
                               ? "a floating-point register, which BPF cannot read"
                               : "which cannot be resolved in this file"));
      }
      signature.parameters.push_back(std::move(value));
    }
    if (!without_room.empty()) remark(RemarkOn(without_room, kNoRoomRemark));
    if (typed != nullptr && typed->parameters.size() > signature.parameters.size())
      remark(fmt::format("it has only {} arguments", signature.parameters.size()));
    if (target.sites.empty()) target.group.signature = signature.Text(note.name);
    target.sites.push_back(std::move(site));
  }
  if (target.sites.empty())
    target.why_not = "its notes point at no NOP, or its semaphore is not in the file";
  return target;
}

}  // namespace weft::functions
