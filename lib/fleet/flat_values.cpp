#include "fleet/flat_values.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "schema/context.h"
#include "schema/context_layout.h"
#include "schema/log_message.h"
#include "schema/number_text.h"
#include "schema/value_text.h"

namespace weft::fleet {
namespace {

bool FitsInWord(const Value& value) {
  if (value.kind() != ValueKind::kInteger || value.type().size <= 8) return true;
  return LoadUnchecked<uint64_t>(value.bytes + 8) ==
         (value.type().is_signed ? -(value.Word() >> 63) : 0);
}

}  // namespace

void AppendFlatText(std::string& out, std::string_view text) {
  const auto is_plain = [](uint8_t c) { return c >= 0x20 && c != 0x7f && c != '"' && c != '\\'; };
  for (;;) {
    const size_t plain = std::ranges::find_if_not(text, is_plain) - text.begin();
    out += text.substr(0, plain);
    if (plain == text.size()) return;
    const char c = text[plain];
    if (c == '"' || c == '\\') {
      (out += '\\') += c;
    } else {
      out += fmt::format("\\u{:04x}", int{c});
    }
    text.remove_prefix(plain + 1);
  }
}

void AppendFlatReal(std::string& out, double real) {
  if (!std::isfinite(real)) {
    out += std::isnan(real) ? R"("nan")" : real < 0 ? R"("-inf")" : R"("inf")";
    return;
  }
  char digits[32];
  out.append(digits, std::to_chars(digits, std::end(digits), real).ptr - digits);
}

void FlatWriter::Append(std::string& out, const EventClass& event, Bytes body) {
  out_ = &out;
  const size_t start = out.size();
  const std::span<const Value> fields = decoded_.Decode(event, body);
  if (!event.format.empty()) {
    path_ = MessageKey(event);
    Text(LogMessage(event.format, fields));
  }
  path_.clear();
  WriteMembers(fields);
  if (!event.contexts.empty()) WriteContexts(event.contexts, body);
  // Each member starts with a comma.
  if (out.size() == start) out += ',';
  out[start] = '{';
  out += '}';
}

void FlatWriter::WriteContexts(ContextSet contexts, Bytes body) {
  ContextValues values;
  if (!ReadContexts(contexts, body, values)) return;
  for (const ContextType type : contexts) {
    if (IsStack(type)) continue;
    path_.assign(kContextPrefix).append(ContextName(type));
    type == ContextType::kProcname ? Text(values.procname) : Number(values[type]);
  }
}

void FlatWriter::Write(const Value& value, bool has_presence) {
  switch (value.kind()) {
    case ValueKind::kInteger:
    case ValueKind::kBool:
    case ValueKind::kChar:
    case ValueKind::kEnum:
    case ValueKind::kAddress:
      if (FitsInWord(value)) return Number(value.Word());
      Key(kWideSuffix);
      AppendInteger(*out_ += '"', value);
      *out_ += '"';
      return;
    case ValueKind::kFloat:
      Key();
      return AppendFlatReal(*out_, value.Real());
    case ValueKind::kText:
      if (value.is_absent()) return Absence(value, kNoTextSuffix);
      Text(value.text);
      if (value.mark == Mark::kCut) Number(value.detail, kSizeSuffix);
      return;
    case ValueKind::kStruct:
    case ValueKind::kUnion:
      return WriteMembers(value.children());
    case ValueKind::kArray:
    case ValueKind::kList:
      return WriteElements(value);
    case ValueKind::kPointer:
    case ValueKind::kOptional:
      if (!std::exchange(has_presence, true)) {
        Number(value.kind() == ValueKind::kPointer ? value.Word() : value.children().size(),
               kPresenceSuffix);
      }
      [[fallthrough]];
    case ValueKind::kReference:
    case ValueKind::kDuration:
      if (value.is_absent()) return Absence(value, kNotReadSuffix);
      if (!value.children().empty()) Write(value.children()[0], has_presence);
      return;
    case ValueKind::kSecret:
    case ValueKind::kUnavailable:
      return;
  }
}

void FlatWriter::WriteMembers(std::span<const Value> members) {
  const size_t size = path_.size();
  for (const Value& member : members) {
    if (size != 0) path_ += '.';
    AppendFlatText(path_, member.field->name);
    Write(member, false);
    path_.resize(size);
  }
}

void FlatWriter::WriteElements(const Value& value) {
  Number(value.kind() == ValueKind::kArray ? value.type().full_count : value.Word(), kSizeSuffix);
  if (value.is_absent()) return Absence(value, kNotReadSuffix);
  const size_t size = path_.size();
  for (const Value& element : value.children()) {
    AppendUnsigned(path_ += '[', &element - value.children().data());
    path_ += ']';
    Write(element, false);
    path_.resize(size);
  }
}

void FlatWriter::Key(char suffix) {
  out_->append(",\"").append(path_);
  if (suffix != '\0') *out_ += suffix;
  out_->append("\":");
}

void FlatWriter::Number(uint64_t word, char suffix) {
  Key(suffix);
  AppendSigned(*out_, static_cast<int64_t>(word));
}

void FlatWriter::Text(std::string_view text, char suffix) {
  Key(suffix);
  AppendFlatText(*out_ += '"', text);
  *out_ += '"';
}

void FlatWriter::Absence(const Value& value, char suffix) {
  std::string why;
  Text(AppendPlaceholder(why, value) ? why : "null", suffix);
}

}  // namespace weft::fleet
