#include "ctf/notes.h"

#include <algorithm>
#include <charconv>
#include <span>
#include <stdexcept>
#include <tuple>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "schema/context.h"
#include "schema/event_shape.h"

namespace weft::ctf {
namespace {

using Json = nlohmann::json;
using Names = std::span<const std::string_view>;

// Of brackets. Each level of a type takes two.
constexpr int kMaxDepth = 200;
constexpr size_t kMaxCauseSize = 300;

constexpr std::string_view kKindNames[] = {
    "integer", "bool",      "char",     "enum",   "float",      "address",
    "text",    "struct",    "union",    "array",  "list",       "optional",
    "pointer", "reference", "duration", "secret", "unavailable"};
constexpr std::string_view kRoleNames[] = {"plain",  "entry",   "return", "tail_return",
                                           "unwind", "suspend", "resume"};
constexpr std::string_view kSpanNames[] = {"none",  "function", "inlinable",
                                           "scope", "call",     "coroutine"};
constexpr std::string_view kOriginNames[] = {"exec", "fork", "attach"};
// In the order of Note's alternatives.
constexpr std::string_view kNoteNames[] = {"",       "trace", "class",  "process", "thread",
                                           "notice", "end",   "stream", "resume"};

Names NamesOf(ValueKind) { return kKindNames; }
Names NamesOf(EventRole) { return kRoleNames; }
Names NamesOf(SpanKind) { return kSpanNames; }
Names NamesOf(ProcessInfo::Origin) { return kOriginNames; }

template <typename T, typename Struct>
concept Is = std::is_same_v<std::remove_const_t<T>, Struct>;

template <typename T>
std::pair<const char*, T&> Key(const char* name, T& member) {
  return {name, member};
}

// Each struct lists its keys once, for both directions.
auto KeysOf(Is<EnumLabel> auto& v) {
  return std::make_tuple(Key("name", v.name), Key("value", v.value), Key("span", v.span));
}

auto KeysOf(Is<Field> auto& v) {
  return std::make_tuple(Key("name", v.name), Key("type", v.type_name), Key("kind", v.type.kind),
                         Key("size", v.type.size), Key("signed", v.type.is_signed),
                         Key("count", v.type.count), Key("full_count", v.type.full_count),
                         Key("unit", v.type.unit), Key("labels", v.type.labels),
                         Key("members", v.type.members), Key("hex", v.type.is_hex),
                         Key("sequence", v.type.is_sequence));
}

auto KeysOf(Is<ClassNote> auto& v) {
  return std::make_tuple(
      Key("id", v.id), Key("provider", v.event.provider), Key("subject", v.event.subject),
      Key("role", v.event.role), Key("span", v.event.span), Key("span_id", v.event.span_id),
      Key("symbol_key", v.event.symbol_key), Key("signature", v.event.signature),
      Key("module", v.event.module), Key("build", v.event.build), Key("file", v.event.file),
      Key("line", v.event.line), Key("log_level", v.event.log_level), Key("format", v.event.format),
      Key("fields", v.event.fields), Key("lacks_exits", v.event.lacks_exits),
      Key("unmarked", v.event.is_unmarked), Key("contexts", v.event.contexts));
}

auto KeysOf(Is<TraceNote> auto& v) {
  return std::make_tuple(Key("version", v.version), Key("uuid", v.uuid), Key("boot_id", v.boot_id),
                         Key("host", v.host), Key("start_time", v.start_time),
                         Key("epoch_offset", v.epoch_offset), Key("snapshot_of", v.snapshot_of),
                         Key("snapshot_time", v.snapshot_time));
}

auto KeysOf(Is<ProcessInfo> auto& v) {
  return std::make_tuple(Key("index", v.index), Key("pid", v.pid), Key("parent_pid", v.parent_pid),
                         Key("origin", v.origin), Key("name", v.name), Key("command", v.command),
                         Key("start_time", v.start_time), Key("end_time", v.end_time),
                         Key("untraced_time", v.untraced_time), Key("exit_code", v.exit_code),
                         Key("signal", v.signal));
}

auto KeysOf(Is<ThreadNote> auto& v) {
  return std::make_tuple(Key("process", v.process), Key("tid", v.tid), Key("name", v.name));
}

auto KeysOf(Is<NoticeNote> auto& v) { return std::make_tuple(Key("text", v.text)); }

auto KeysOf(Is<EndNote> auto& v) {
  return std::make_tuple(Key("time", v.time), Key("events", v.events), Key("lost", v.lost),
                         Key("gaps", v.gaps), Key("files", v.files),
                         Key("removed_events", v.removed_events),
                         Key("removed_lost", v.removed_lost), Key("cut_off_time", v.cut_off_time));
}

auto KeysOf(Is<StreamNote> auto& v) {
  return std::make_tuple(Key("name", v.name), Key("id", v.id), Key("sequence", v.sequence),
                         Key("discarded", v.discarded), Key("split", v.is_split));
}

auto KeysOf(Is<FileSize> auto& v) {
  return std::make_tuple(Key("name", v.name), Key("size", v.size));
}

auto KeysOf(Is<ResumeNote> auto&) { return std::tuple(); }
auto KeysOf(Is<UnknownNote> auto&) { return std::tuple(); }

template <typename T, typename Visitor>
void VisitKeys(T& object, Visitor visit) {
  std::apply([&](const auto&... keys) { (visit(keys.first, keys.second), ...); }, KeysOf(object));
}

template <typename T>
concept IsVector = std::is_same_v<T, std::vector<typename T::value_type>>;
template <typename T>
concept IsOptional = std::is_same_v<T, std::optional<typename T::value_type>>;

template <typename T>
void Encode(std::string& out, const T& value);

template <typename T>
void EncodeKeys(std::string& out, const T& object) {
  VisitKeys(object, [&]<typename V>(const char* name, const V& value) {
    if constexpr (!std::is_enum_v<V>) {
      if (value == V{}) return;
    }
    if (out.back() != '{') out += ',';
    out.append("\"").append(name).append("\":");
    Encode(out, value);
  });
}

template <typename T>
void Encode(std::string& out, const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    // A character stands for the byte of its number, since names need not be UTF-8.
    out += '"';
    for (const uint8_t byte : value) {
      if (byte < 0x20 || byte > 0x7e || byte == '"' || byte == '\\') {
        out += fmt::format("\\u{:04x}", byte);
      } else {
        out += static_cast<char>(byte);
      }
    }
    out += '"';
  } else if constexpr (std::is_same_v<T, Uuid>) {
    Encode(out, FormatUuid(value));
  } else if constexpr (std::is_same_v<T, ContextSet>) {
    std::vector<std::string> names;
    for (const ContextType type : value) names.push_back(ContextFieldName(type));
    Encode(out, names);
  } else if constexpr (std::is_enum_v<T>) {
    Encode(out, std::string(NamesOf(value)[static_cast<size_t>(value)]));
  } else if constexpr (std::is_integral_v<T>) {
    out += fmt::format("{}", value);
  } else if constexpr (IsOptional<T>) {
    Encode(out, *value);
  } else if constexpr (IsVector<T>) {
    out += '[';
    for (const auto& element : value) {
      if (out.back() != '[') out += ',';
      Encode(out, element);
    }
    out += ']';
  } else {
    out += '{';
    EncodeKeys(out, value);
    out += '}';
  }
}

std::string DecodeBytes(const std::string& utf8) {
  std::string bytes;
  for (size_t i = 0; i < utf8.size(); ++i) {
    const auto first = static_cast<uint8_t>(utf8[i]);
    if (first > 0xc3) throw std::runtime_error("a character is not a byte");
    bytes += static_cast<char>(first < 0x80 ? first : first << 6 | (utf8[++i] & 0x3f));
  }
  return bytes;
}

// Throws, as nlohmann's accessors do.
template <typename T>
void Decode(const Json& json, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = DecodeBytes(json.get_ref<const std::string&>());
  } else if constexpr (std::is_same_v<T, Uuid>) {
    const std::optional<Uuid> uuid = ParseUuid(json.get_ref<const std::string&>());
    if (!uuid) throw std::runtime_error("a uuid is malformed");
    value = *uuid;
  } else if constexpr (std::is_same_v<T, ContextSet>) {
    for (const Json& name : json.get_ref<const Json::array_t&>()) {
      const Result<ContextType> type = ParseContextType(name.get_ref<const std::string&>());
      if (!type) throw std::runtime_error("a context is unknown");
      value.Add(*type);
    }
  } else if constexpr (std::is_enum_v<T>) {
    const Names names = NamesOf(value);
    const auto& name = json.get_ref<const std::string&>();
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) throw std::runtime_error("'" + name + "' is unknown");
    value = static_cast<T>(found - names.begin());
  } else if constexpr (std::is_integral_v<T>) {
    if (json.is_number_float()) throw std::runtime_error("a number is not whole");
    value = json.get<T>();
    if (Json(value) != json) throw std::runtime_error("a number is out of range");
  } else if constexpr (IsOptional<T>) {
    Decode(json, value.emplace());
  } else if constexpr (IsVector<T>) {
    for (const Json& element : json.get_ref<const Json::array_t&>()) {
      Decode(element, value.emplace_back());
    }
  } else {
    const auto& object = json.get_ref<const Json::object_t&>();
    VisitKeys(value, [&]<typename V>(const char* name, V& member) {
      member = V{};
      if (const auto found = object.find(name); found != object.end()) {
        Decode(found->second, member);
      }
    });
  }
}

template <size_t Index = 1>
Note DecodeAs(const std::string& name, const Json& json) {
  if constexpr (Index == std::variant_size_v<Note>) {
    return UnknownNote{};
  } else {
    if (name != kNoteNames[Index]) return DecodeAs<Index + 1>(name, json);
    std::variant_alternative_t<Index, Note> note;
    Decode(json, note);
    return note;
  }
}

// Asked before parsing, which would spend some 80 bytes on each bracket.
bool IsTooDeep(std::string_view json) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size() && depth <= kMaxDepth; ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string && (c == '[' || c == '{')) ++depth;
    if (!in_string && (c == ']' || c == '}')) --depth;
  }
  return depth > kMaxDepth;
}

// A cause may quote a name of any length.
std::string Abridged(std::string cause) {
  if (cause.size() <= kMaxCauseSize) return cause;
  return cause.replace(kMaxCauseSize / 2, cause.size() - kMaxCauseSize, "…");
}

}  // namespace

std::string EncodeNote(const Note& note) {
  std::string out = fmt::format(R"({{"note":"{}")", kNoteNames[note.index()]);
  std::visit([&](const auto& value) { EncodeKeys(out, value); }, note);
  return out + "}";
}

Result<Note> DecodeNote(std::string_view json) {
  if (IsTooDeep(json)) return Fail("a note is nested more than {} deep", kMaxDepth);
  try {
    const Json parsed = Json::parse(json);
    Note note = DecodeAs(parsed.at("note").get_ref<const std::string&>(), parsed);
    if (const auto* declared = std::get_if<ClassNote>(&note)) {
      const Result<> checked = CheckEventClass(declared->event);
      if (!checked) return Fail("{}", Abridged(checked.error().message));
    }
    return note;
  } catch (const std::exception& error) {
    return Fail("a note cannot be understood: {}", Abridged(error.what()));
  }
}

std::string FormatUuid(const Uuid& uuid) {
  std::string text;
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", uuid[i]);
  }
  return text;
}

std::optional<Uuid> ParseUuid(std::string_view text) {
  Uuid uuid{};
  for (uint8_t& byte : uuid) {
    if (text.starts_with('-')) text.remove_prefix(1);
    const std::string_view digits = text.substr(0, 2);
    if (digits.size() < 2 ||
        std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr !=
            std::to_address(digits.end())) {
      return std::nullopt;
    }
    text.remove_prefix(2);
  }
  return uuid;
}

}  // namespace weft::ctf
