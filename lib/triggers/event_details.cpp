#include "triggers/event_details.h"

#include <algorithm>
#include <charconv>

#include "control/limits.h"
#include "schema/context.h"
#include "schema/context_layout.h"
#include "schema/value_json.h"

namespace weft::triggers {
namespace {

constexpr std::string_view kContextPrefix = "$ctx.";

// "a.b[3]" gives a, b and 3.
std::vector<std::string_view> StepsOf(std::string_view path) {
  std::vector<std::string_view> steps;
  while (!path.empty()) {
    const size_t end = std::min(path.find_first_of(".[]"), path.size());
    if (end != 0) steps.push_back(path.substr(0, end));
    path.remove_prefix(std::min(end + 1, path.size()));
  }
  return steps;
}

std::optional<size_t> NumberIn(std::string_view step) {
  size_t number = 0;
  const auto parsed = std::from_chars(step.data(), step.data() + step.size(), number);
  return parsed.ec == std::errc() ? std::optional(number) : std::nullopt;
}

bool WrapsOneValue(const ValueType& type) {
  return !type.members.empty() &&
         (type.kind == ValueKind::kReference || type.kind == ValueKind::kPointer ||
          type.kind == ValueKind::kOptional);
}

const Value* Find(std::span<const Value> values, std::string_view path) {
  const Value* found = nullptr;
  for (const std::string_view step : StepsOf(path)) {
    const auto name = [](const Value& value) { return std::string_view(value.field->name); };
    const size_t index =
        NumberIn(step).value_or(std::ranges::find(values, step, name) - values.begin());
    if (index >= values.size()) return nullptr;
    found = &values[index];
    const Value* holder = &found->Resolved();
    if ((holder->kind() == ValueKind::kPointer || holder->kind() == ValueKind::kOptional) &&
        holder->children().size() == 1) {
      holder = holder->children().data();
    }
    values = holder->children();
  }
  return found;
}

// As JSON, and as a shell script wants it.
struct Shown {
  std::string json = "null";
  std::string plain;
};

Shown ShowText(std::string_view text) {
  Shown shown{"", std::string(text)};
  AppendJsonString(shown.json, text);
  return shown;
}

Shown Show(const Value* value) {
  if (value == nullptr) return {};
  const Value& resolved = value->Resolved();
  if (resolved.kind() == ValueKind::kText && !resolved.is_absent()) return ShowText(resolved.text);
  Shown shown{""};
  std::string incomplete;
  AppendValueJson(shown.json, *value, "", incomplete);
  shown.plain =
      shown.json.starts_with('"') ? shown.json.substr(1, shown.json.size() - 2) : shown.json;
  return shown;
}

Shown ShowContext(ContextType type, const Catalog& catalog, const Event& event) {
  const ProcessInfo& process = catalog.processes[event.process];
  const ContextSet stored = catalog.classes[event.class_index].contexts;
  ContextValues values;
  values[ContextType::kVpid] = process.pid;
  values[ContextType::kVtid] = event.tid;
  values[ContextType::kCpuId] = event.cpu;
  Bytes body = event.body();
  if (!ReadContexts(stored, body, values) ||
      (StoredContexts({type}).Has(type) && !stored.Has(type)))
    return {};
  if (type == ContextType::kProcname) return ShowText(values.procname);
  Shown shown{"", std::to_string(values[type])};
  AppendJsonUnsigned(shown.json, values[type]);
  return shown;
}

}  // namespace

Result<ContextSet> CheckCapture(const std::string& capture) {
  if (capture.size() > control::kMaxPatternSize)
    return Fail("a capture has at most {} bytes", control::kMaxPatternSize);
  if (capture.starts_with(kContextPrefix)) {
    WEFT_TRY_VALUE(type, ParseContextType(capture.substr(kContextPrefix.size())));
    if (IsStack(type))
      return Fail("a stack cannot be captured; take a snapshot of a session that has it");
    return ContextSet{type};
  }
  if (StepsOf(capture).empty() || capture.find_first_of("$ \t\n=<>!&|()\"") != std::string::npos)
    return Fail("'{}' cannot be captured; give a field, as in a, a.b or a[3], or $ctx.NAME",
                capture);
  return ContextSet();
}

bool CanCapture(const EventClass& event, std::string_view capture) {
  if (capture.starts_with(kContextPrefix)) return true;
  std::span<const Field> fields = event.fields;
  bool are_elements = false;
  for (const std::string_view step : StepsOf(capture)) {
    const std::optional<size_t> number = NumberIn(step);
    const size_t index = !number ? std::ranges::find(fields, step, &Field::name) - fields.begin()
                         : are_elements ? 0
                                        : *number;
    if (index >= fields.size()) return false;
    const ValueType* type = &fields[index].type;
    while (WrapsOneValue(*type)) type = &type->members[0].type;
    fields = type->members;
    are_elements = type->kind == ValueKind::kArray || type->kind == ValueKind::kList;
  }
  return true;
}

void DescribeEvent(sessions::Notification& out, const Catalog& catalog, const Event& event,
                   std::string_view fields_key, const std::vector<std::string>& captures) {
  const ProcessInfo& process = catalog.processes[event.process];
  const EventClass& event_class = catalog.classes[event.class_index];
  out.Add("pid", static_cast<uint32_t>(process.pid)).Add("tid", static_cast<uint32_t>(event.tid));
  out.Add("process", process.name);

  DecodedEvent decoded;
  const std::span<const Value> fields = decoded.Decode(event_class, event.body());
  std::string json;
  std::string incomplete;
  AppendFieldsJson(json, event_class, fields, incomplete);
  out.AddJson(fields_key, json);
  if (!incomplete.empty()) out.AddJson("incomplete", "{" + incomplete + "}");
  for (const Value& field : fields)
    out.AddVariable("FIELD_" + field.field->name, Show(&field).plain);

  if (captures.empty()) return;
  json = "{";
  for (size_t i = 0; i < captures.size(); ++i) {
    const std::string& capture = captures[i];
    const Shown shown =
        capture.starts_with(kContextPrefix)
            ? ShowContext(*ParseContextType(capture.substr(kContextPrefix.size())), catalog, event)
            : Show(Find(fields, capture));
    if (i != 0) json += ',';
    AppendJsonString(json, capture);
    json += ":" + shown.json;
    out.AddVariable(fmt::format("CAPTURE_{}", i), shown.plain);
  }
  out.AddJson("captures", json + "}");
}

}  // namespace weft::triggers
