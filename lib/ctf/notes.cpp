#include "ctf/notes.h"

#include <algorithm>
#include <charconv>
#include <span>
#include <stdexcept>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "schema/context.h"
#include "schema/event_shape.h"

namespace weft::ctf {
namespace {

using Json = nlohmann::json;
using Names = std::span<const std::string_view>;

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

// Each struct lists its keys once, for both directions.
template <typename T, typename Visitor>
void VisitKeys(T& v, Visitor&& key) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, EnumLabel>) {
    key("name", v.name);
    key("value", v.value);
    key("span", v.span);
  } else if constexpr (std::is_same_v<Plain, Field>) {
    key("name", v.name);
    key("type", v.type_name);
    key("kind", v.type.kind);
    key("size", v.type.size);
    key("signed", v.type.is_signed);
    key("count", v.type.count);
    key("full_count", v.type.full_count);
    key("unit", v.type.unit);
    key("labels", v.type.labels);
    key("members", v.type.members);
    key("hex", v.type.is_hex);
    key("sequence", v.type.is_sequence);
  } else if constexpr (std::is_same_v<Plain, ClassNote>) {
    key("id", v.id);
    key("provider", v.event.provider);
    key("subject", v.event.subject);
    key("role", v.event.role);
    key("span", v.event.span);
    key("span_id", v.event.span_id);
    key("symbol_key", v.event.symbol_key);
    key("signature", v.event.signature);
    key("module", v.event.module);
    key("build", v.event.build);
    key("file", v.event.file);
    key("line", v.event.line);
    key("log_level", v.event.log_level);
    key("format", v.event.format);
    key("fields", v.event.fields);
    key("lacks_exits", v.event.lacks_exits);
    key("unmarked", v.event.is_unmarked);
    key("contexts", v.event.contexts);
  } else if constexpr (std::is_same_v<Plain, TraceNote>) {
    key("version", v.version);
    key("uuid", v.uuid);
    key("boot_id", v.boot_id);
    key("host", v.host);
    key("start_time", v.start_time);
    key("epoch_offset", v.epoch_offset);
    key("snapshot_of", v.snapshot_of);
    key("snapshot_time", v.snapshot_time);
  } else if constexpr (std::is_same_v<Plain, ProcessInfo>) {
    key("index", v.index);
    key("pid", v.pid);
    key("parent_pid", v.parent_pid);
    key("origin", v.origin);
    key("name", v.name);
    key("command", v.command);
    key("start_time", v.start_time);
    key("end_time", v.end_time);
    key("untraced_time", v.untraced_time);
    key("exit_code", v.exit_code);
    key("signal", v.signal);
  } else if constexpr (std::is_same_v<Plain, ThreadNote>) {
    key("process", v.process);
    key("tid", v.tid);
    key("name", v.name);
  } else if constexpr (std::is_same_v<Plain, NoticeNote>) {
    key("text", v.text);
  } else if constexpr (std::is_same_v<Plain, EndNote>) {
    key("time", v.time);
    key("events", v.events);
    key("lost", v.lost);
    key("gaps", v.gaps);
    key("files", v.files);
    key("removed_events", v.removed_events);
    key("removed_lost", v.removed_lost);
    key("cut_off_time", v.cut_off_time);
  } else if constexpr (std::is_same_v<Plain, StreamNote>) {
    key("name", v.name);
    key("id", v.id);
    key("sequence", v.sequence);
    key("discarded", v.discarded);
    key("split", v.is_split);
  } else if constexpr (std::is_same_v<Plain, FileSize>) {
    key("name", v.name);
    key("size", v.size);
  } else {
    static_assert(std::is_same_v<Plain, UnknownNote> || std::is_same_v<Plain, ResumeNote>);
  }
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
void Decode(const Json& json, T& value, int depth) {
  constexpr int kMaxDepth = 200;
  if (depth > kMaxDepth) throw std::runtime_error("it is nested too deeply");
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
  } else if constexpr (IsOptional<T>) {
    Decode(json, value.emplace(), depth);
  } else if constexpr (IsVector<T>) {
    for (const Json& element : json.get_ref<const Json::array_t&>()) {
      Decode(element, value.emplace_back(), depth + 1);
    }
  } else {
    const auto& object = json.get_ref<const Json::object_t&>();
    VisitKeys(value, [&]<typename V>(const char* name, V& member) {
      member = V{};
      if (const auto found = object.find(name); found != object.end()) {
        Decode(found->second, member, depth + 1);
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
    Decode(json, note, 0);
    return note;
  }
}

}  // namespace

std::string EncodeNote(const Note& note) {
  std::string out = fmt::format(R"({{"note":"{}")", kNoteNames[note.index()]);
  std::visit([&](const auto& value) { EncodeKeys(out, value); }, note);
  return out + "}";
}

Result<Note> DecodeNote(std::string_view json) {
  try {
    const Json parsed = Json::parse(json);
    Note note = DecodeAs(parsed.at("note").get_ref<const std::string&>(), parsed);
    if (const auto* declared = std::get_if<ClassNote>(&note)) {
      WEFT_TRY(CheckEventClass(declared->event));
    }
    return note;
  } catch (const std::exception& error) {
    return Fail("a note cannot be understood: {}", error.what());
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
