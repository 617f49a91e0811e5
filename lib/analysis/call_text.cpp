#include "analysis/call_text.h"

#include <algorithm>

#include "analysis/short_name.h"
#include "base/terminal_text.h"
#include "base/units.h"
#include "schema/context_text.h"
#include "schema/value_json.h"
#include "schema/value_text.h"

namespace weft::analysis {
namespace {

struct OutcomeWords {
  std::string_view name;
  std::string_view note;
};

constexpr OutcomeWords kOutcomeWords[] = {{"returned", ""},
                                          {"threw", "threw"},
                                          {"destroyed", "destroyed"},
                                          {"suspended", "suspended"},
                                          {"tail_call", "ended in an untraced tail call"},
                                          {"left", "left without returning"},
                                          {"exit_lost", "its exit was lost"},
                                          {"unfinished", "unfinished"}};

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// "(int) const" of "long Store::get(int) const".
std::string Parameters(const EventClass& event) {
  const size_t name = event.signature.find(event.subject + "(");
  if (name == std::string::npos) return " [" + event.signature + "]";
  return event.signature.substr(name + event.subject.size());
}

void AppendKey(std::string& out, std::string_view key) { out.append(",\"").append(key) += "\":"; }

}  // namespace

CallFacts::CallFacts(const Call& call)
    : begin(call.begin),
      duration(call.duration()),
      self(call.self()),
      function(call.function),
      entry_class(call.entry_class),
      exit_class(call.exit != nullptr ? call.exit->class_index : kNone),
      outcome(call.outcome),
      resumed(call.resumed),
      is_lower_bound(call.is_lower_bound()),
      spans_gap(call.spans_gap) {}

std::string_view OutcomeName(Outcome outcome) {
  return kOutcomeWords[static_cast<size_t>(outcome)].name;
}

std::string MarkedDuration(uint64_t nanos, bool is_lower_bound, bool spans_gap) {
  return (spans_gap ? "~" : is_lower_bound ? "≥" : "") + FormatDuration(nanos);
}

std::string Counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

CallFormatter::CallFormatter(const Catalog& catalog, bool full_names)
    : catalog_(catalog), functions_(catalog.classes) {
  for (uint32_t function = 0; function < functions_.size(); ++function) {
    const std::string& name = functions_[function].name;
    names_.push_back(Printable(full_names ? name : ShortName(name)));
  }
  for (uint32_t function = 0; function < names_.size(); ++function) {
    by_name_[names_[function]].push_back(function);
  }
}

const EventClass& CallFormatter::ClassOf(uint32_t function) const {
  return catalog_.classes[functions_[function].class_index];
}

std::string CallFormatter::DistinctName(uint32_t function) const {
  const std::vector<uint32_t>& alike = by_name_.at(names_[function]);
  if (alike.size() == 1) return names_[function];
  using Detail = std::string (*)(const EventClass&);
  constexpr Detail kDetails[] = {
      [](const EventClass& event) { return ShortName(Parameters(event)); },
      [](const EventClass& e) { return fmt::format(" ({}:{})", FileName(e.file), e.line); },
      [](const EventClass& event) { return fmt::format(" ({})", FileName(event.module)); },
      [](const EventClass& event) { return fmt::format(" ({})", event.provider); },
      [](const EventClass& event) { return fmt::format(" ({})", event.module); }};
  // Instances of a template can number thousands, and only their full names differ.
  constexpr size_t kMaxCompared = 32;
  for (const Detail detail : kDetails) {
    const std::string own = detail(ClassOf(function));
    const auto same = [&](uint32_t other) { return detail(ClassOf(other)) == own; };
    if (alike.size() <= kMaxCompared && std::ranges::count_if(alike, same) == 1) {
      return names_[function] + Printable(own);
    }
  }
  return fmt::format("{} #{}", names_[function],
                     std::ranges::lower_bound(alike, function) - alike.begin() + 1);
}

std::string CallFormatter::ThreadTitle(uint32_t process, int32_t tid) const {
  const ProcessInfo& info = catalog_.processes[process];
  std::string title =
      fmt::format("{} {}, thread {}", info.name.empty() ? "process" : info.name, info.pid, tid);
  const std::string_view name = catalog_.ThreadName(process, tid);
  if (!name.empty() && !info.name.starts_with(name)) title += fmt::format(" ({})", name);
  return Printable(title);
}

std::span<const Value> CallFormatter::Arguments(uint32_t entry_class, Bytes body) {
  return decoded_.Decode(catalog_.classes[entry_class], body);
}

const Value* CallFormatter::ReturnValue(const CallFacts& call, Bytes body) {
  if (call.exit_class == kNone || call.outcome != Outcome::kReturned) return nullptr;
  if (!functions_.HasResult(catalog_.classes, call.function, call.exit_class)) return nullptr;
  for (const Value& value : decoded_.Decode(catalog_.classes[call.exit_class], body)) {
    if (value.field->name == "retval") return &value;
  }
  return nullptr;
}

void CallFormatter::AppendEntry(TextOutput& out, uint32_t function, uint32_t entry_class,
                                Bytes arguments) {
  out.Append(names_[function], Style::kName);
  out.text() += '(';
  if (entry_class == kNone) {
    out.text() += "…";
  } else {
    std::span<const Value> fields = Arguments(entry_class, arguments);
    if (!fields.empty() && fields[0].field->name == "this" &&
        fields[0].kind() == ValueKind::kAddress) {
      fields = fields.subspan(1);
    }
    AppendFieldsText(out.text(), catalog_.classes[entry_class], fields);
  }
  out.text() += ')';
}

void CallFormatter::AppendCall(TextOutput& out, const CallFacts& call, Bytes arguments,
                               Bytes result) {
  AppendEntry(out, call.function, call.entry_class, arguments);
  if (const Value* value = ReturnValue(call, result)) {
    out.text() += " = ";
    AppendValueText(out.text(), *value);
  }
  if (call.entry_class != kNone && !catalog_.classes[call.entry_class].contexts.empty()) {
    const std::string text = ContextsText(catalog_.classes[call.entry_class].contexts, arguments);
    if (!text.empty()) out.Append("  {" + text + "}", Style::kQuiet);
  }
  std::string notes;
  const auto note = [&](std::string_view text) {
    if (!text.empty()) notes.append(notes.empty() ? "  [" : ", ").append(text);
  };
  if (call.entry_class == kNone) note("its entry is not in the trace");
  if (call.resumed) note("resumed");
  note(kOutcomeWords[static_cast<size_t>(call.outcome)].note);
  if (call.spans_gap && call.outcome != Outcome::kExitLost) note("spans a gap");
  if (!notes.empty()) out.Append(notes + "]", Style::kWarning);
}

void CallFormatter::AppendFunctionJson(std::string& out, uint32_t function) const {
  const EventClass& event = ClassOf(function);
  out += R"("function":)";
  AppendJsonString(out, functions_[function].name);
  for (const auto& [key, text] : {std::pair{"provider", &event.provider},
                                  {"signature", &event.signature},
                                  {"module", &event.module},
                                  {"file", &event.file}}) {
    AppendKey(out, key);
    AppendJsonString(out, *text);
  }
  AppendKey(out, "line");
  AppendJsonUnsigned(out, event.line);
}

void CallFormatter::AppendArgumentsJson(std::string& out, uint32_t entry_class, Bytes body,
                                        std::string& incomplete) {
  AppendKey(out, "args");
  if (entry_class == kNone) {
    out += "null";
  } else {
    AppendFieldsJson(out, catalog_.classes[entry_class], Arguments(entry_class, body), incomplete);
    AppendContextKey(out, catalog_.classes[entry_class].contexts, body, incomplete);
  }
}

void CallFormatter::AppendEntryJson(std::string& out, uint32_t function, uint32_t entry_class,
                                    Bytes arguments) {
  std::string incomplete;
  AppendFunctionJson(out, function);
  AppendArgumentsJson(out, entry_class, arguments, incomplete);
  AppendIncompleteKey(out, incomplete);
}

void CallFormatter::AppendCallJson(std::string& out, const CallFacts& call, Bytes arguments,
                                   Bytes result) {
  AppendFunctionJson(out, call.function);
  for (const auto& [key, nanos] : {std::pair{"time", call.begin - catalog_.start_time},
                                   {"duration_ns", call.duration},
                                   {"self_ns", call.self}}) {
    AppendKey(out, key);
    AppendJsonUnsigned(out, nanos);
  }
  AppendKey(out, "outcome");
  AppendJsonString(out, OutcomeName(call.outcome));
  std::string incomplete;
  AppendArgumentsJson(out, call.entry_class, arguments, incomplete);
  if (const Value* value = ReturnValue(call, result)) {
    AppendKey(out, "retval");
    AppendValueJson(out, *value, "retval", incomplete);
  }
  if (call.resumed) out += R"(,"resumed":true)";
  if (call.is_lower_bound) out += R"(,"lower_bound":true)";
  if (call.spans_gap) out += R"(,"spans_gap":true)";
  AppendIncompleteKey(out, incomplete);
}

}  // namespace weft::analysis
