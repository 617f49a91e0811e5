#include "analysis/argument_path.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "schema/value_json.h"
#include "schema/value_text.h"

namespace weft::analysis {
namespace {

bool IsTransparent(ValueKind kind) {
  return kind == ValueKind::kReference || kind == ValueKind::kPointer ||
         kind == ValueKind::kOptional;
}

bool IsSequence(ValueKind kind) { return kind == ValueKind::kArray || kind == ValueKind::kList; }

std::optional<size_t> AsIndex(const std::string& step) {
  size_t index = 0;
  const char* end = step.data() + step.size();
  if (std::from_chars(step.data(), end, index).ptr != end) return std::nullopt;
  return index;
}

bool HasPath(const std::vector<Field>& fields, std::span<const std::string> path) {
  const auto field = std::ranges::find(fields, path[0], &Field::name);
  if (field == fields.end()) return false;
  const ValueType* type = &field->type;
  for (path = path.subspan(1); !path.empty(); path = path.subspan(1)) {
    while (IsTransparent(type->kind)) type = &type->members[0].type;
    if (!IsSequence(type->kind)) return HasPath(type->members, path);
    if (!AsIndex(path[0])) return false;
    type = &type->members[0].type;
  }
  return true;
}

std::vector<std::string> SplitPath(std::string_view text) {
  std::vector<std::string> path(1);
  for (const char c : text) {
    if (std::string_view(".[]->").find(c) == std::string_view::npos) {
      path.back() += c;
    } else if (!path.back().empty()) {
      path.emplace_back();
    }
  }
  if (path.size() > 1 && path.back().empty()) path.pop_back();
  return path;
}

}  // namespace

ArgumentPath::ArgumentPath(std::string_view text) : steps_(SplitPath(text)) {}

bool ArgumentPath::IsIn(const EventClass& event) const {
  const bool has_values = event.role == EventRole::kPlain || event.role == EventRole::kEntry ||
                          (event.role == EventRole::kReturn && is_result());
  return has_values && HasPath(event.fields, steps_);
}

const Value* ArgumentPath::Follow(std::span<const Value> fields) const {
  const Value* value = nullptr;
  for (const std::string& step : steps_) {
    if (value != nullptr) {
      while (IsTransparent(value->kind()) && !value->is_absent() && !value->children().empty()) {
        value = value->children().data();
      }
      if (value->is_absent() || IsTransparent(value->kind())) return value;
      fields = value->children();
    }
    const auto named = [&](const Value& member) { return member.field->name == step; };
    const size_t index = value != nullptr && IsSequence(value->kind())
                             ? AsIndex(step).value_or(SIZE_MAX)
                             : std::ranges::find_if(fields, named) - fields.begin();
    if (index >= fields.size()) return nullptr;
    value = &fields[index];
  }
  return value;
}

void AppendGroupText(std::string& out, const Value* value) {
  if (value != nullptr) {
    AppendValueText(out, *value);
  } else {
    out += "<missing>";
  }
}

std::string GroupJson(const Value* value) {
  if (value == nullptr) return "null";
  std::string json;
  std::string incomplete;
  AppendValueJson(json, *value, "value", incomplete);
  AppendIncompleteKey(json, incomplete);
  return json;
}

}  // namespace weft::analysis
