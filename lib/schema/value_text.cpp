#include "schema/value_text.h"

#include <algorithm>

#include "base/terminal_text.h"
#include "schema/log_message.h"
#include "schema/number_text.h"

namespace weft {
namespace {

void AppendSafely(std::string& out, std::string_view text, bool quoted) {
  const auto is_plain = [](uint8_t c) { return c >= 0x20 && c < 0x7f && c != '"' && c != '\\'; };
  if (!std::ranges::all_of(text, is_plain)) return AppendPrintable(out, text, quoted);
  if (quoted) out += '"';
  out += text;
  if (quoted) out += '"';
}

void AppendMembers(std::string& out, std::span<const Value> members) {
  for (const Value& member : members) {
    if (&member != members.data()) out += ", ";
    AppendSafely(out, member.field->name, false);
    out += '=';
    AppendValueText(out, member);
  }
}

void AppendElements(std::string& out, std::span<const Value> elements, uint64_t full_count) {
  out += '[';
  for (const Value& element : elements) {
    if (&element != elements.data()) out += ", ";
    AppendValueText(out, element);
  }
  if (full_count > elements.size()) {
    out += elements.empty() ? "… " : ", … ";
    AppendUnsigned(out, full_count - elements.size());
    out += " more";
  }
  out += ']';
}

void AppendCharacter(std::string& out, char c) {
  out += '\'';
  if (c == '\'' || c == '\\') out += '\\';
  if (c == '\0') {
    out += "\\0";
  } else {
    AppendPrintable(out, {&c, 1});
  }
  out += '\'';
}

}  // namespace

bool AppendPlaceholder(std::string& out, const Value& value) {
  if (value.kind() == ValueKind::kSecret || value.kind() == ValueKind::kUnavailable) {
    out += value.kind() == ValueKind::kSecret ? "<secret>" : "<unavailable>";
    return true;
  }
  if (value.mark != Mark::kUnreadable && value.mark != Mark::kNotFollowed) return false;
  out += value.mark == Mark::kUnreadable ? "<unreadable " : "<not followed ";
  AppendAddress(out, value.detail);
  out += '>';
  return true;
}

void AppendValueText(std::string& out, const Value& value) {
  const std::span<const Value> children = value.children();
  if (value.is_absent()) {
    if (value.kind() == ValueKind::kList && value.Word() != 0) {
      out += '[';
      AppendUnsigned(out, value.Word());
      out += " × ";
      AppendPlaceholder(out, value);
      out += ']';
    } else if (!AppendPlaceholder(out, value)) {
      out += "null";
    }
    return;
  }
  switch (value.kind()) {
    case ValueKind::kInteger:
      if (!value.type().is_hex || value.type().size > 8) return AppendInteger(out, value);
      return AppendAddress(out, value.Word() & UINT64_MAX >> (64 - 8 * value.type().size));
    case ValueKind::kBool:
      out += value.Word() != 0 ? "true" : "false";
      return;
    case ValueKind::kChar:
      return AppendCharacter(out, static_cast<char>(value.Word()));
    case ValueKind::kEnum:
      if (const std::string* label = value.Label()) return AppendSafely(out, *label, false);
      return AppendInteger(out, value);
    case ValueKind::kFloat:
      AppendReal(out, value);
      return;
    case ValueKind::kAddress:
      return AppendAddress(out, value.Word());
    case ValueKind::kText:
      AppendSafely(out, value.text, true);
      if (value.mark == Mark::kCut) out += "…";
      return;
    case ValueKind::kStruct:
    case ValueKind::kUnion:
      out += '{';
      AppendMembers(out, children);
      out += '}';
      return;
    case ValueKind::kArray:
      return AppendElements(out, children, value.type().full_count);
    case ValueKind::kList:
      return AppendElements(out, children, value.Word());
    case ValueKind::kOptional:
      if (!children.empty()) return AppendValueText(out, children[0]);
      out += "nullopt";
      return;
    case ValueKind::kPointer:
      if (value.Word() == 0 && children.empty()) {
        out += "null";
        return;
      }
      AppendAddress(out, value.Word());
      if (children.empty()) return;
      out += "->";
      return AppendValueText(out, children[0]);
    case ValueKind::kReference:
      return AppendValueText(out, children[0]);
    case ValueKind::kDuration:
      AppendValueText(out, children[0]);
      if (value.type().unit.find(' ') != std::string::npos) out += " × ";
      return AppendSafely(out, value.type().unit, false);
    case ValueKind::kSecret:
    case ValueKind::kUnavailable:
      AppendPlaceholder(out, value);
      return;
  }
}

void AppendFieldsText(std::string& out, const EventClass& event, std::span<const Value> fields) {
  if (!event.format.empty()) {
    out.append(MessageKey(event)) += '=';
    AppendSafely(out, LogMessage(event.format, fields), true);
    if (!fields.empty()) out += ", ";
  }
  AppendMembers(out, fields);
}

}  // namespace weft
