#include "schema/value_json.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/terminal_text.h"
#include "schema/log_message.h"
#include "schema/number_text.h"
#include "schema/value_text.h"

namespace weft {
namespace {

// Lives on the stack, and is spelled only for the rare value that needs it.
struct Path {
  const Path* parent = nullptr;
  std::string_view name;  // Empty for an element.
  size_t index = 0;

  std::string Spelling() const {
    if (parent == nullptr) return std::string(name);
    if (name.empty()) return fmt::format("{}[{}]", parent->Spelling(), index);
    return fmt::format("{}.{}", parent->Spelling(), name);
  }
};

class JsonWriter {
 public:
  JsonWriter(std::string& out, std::string& incomplete) : out_(out), incomplete_(incomplete) {}

  void Members(std::span<const Value> members, const Path* parent) {
    for (const Value& member : members) {
      if (out_.back() != '{') out_ += ',';
      AppendJsonString(out_, member.field->name);
      out_ += ':';
      Write(member, {parent, member.field->name});
    }
  }

  void Text(std::string_view text, bool is_cut, const Path& path) {
    const bool is_utf8 = AppendJsonString(out_, text);
    if (is_cut) out_.insert(out_.size() - 1, "…");
    if (is_cut || !is_utf8) Note(path, is_cut ? "cut" : "not UTF-8");
  }

  void Write(const Value& value, const Path& path) {
    const std::span<const Value> children = value.children();
    if (value.is_absent() && value.kind() != ValueKind::kList) return Placeholder(value, path);
    switch (value.kind()) {
      case ValueKind::kEnum:
        if (const std::string* label = value.Label()) return Text(*label, false, path);
        [[fallthrough]];
      case ValueKind::kInteger:
      case ValueKind::kChar:
        return Integer(value);
      case ValueKind::kBool:
        out_ += value.Word() != 0 ? "true" : "false";
        return;
      case ValueKind::kFloat:
        return Real(value);
      case ValueKind::kAddress:
        return Address(value.Word());
      case ValueKind::kText:
        return Text(value.text, value.mark == Mark::kCut, path);
      case ValueKind::kStruct:
      case ValueKind::kUnion:
        out_ += '{';
        Members(children, &path);
        out_ += '}';
        return;
      case ValueKind::kArray:
        if (value.type().full_count > children.size()) Note(path, "cut");
        return Elements(children, path);
      case ValueKind::kList:
        return value.type().is_sequence ? Elements(children, path) : List(value, path);
      case ValueKind::kPointer:
        return Pointer(value, path);
      case ValueKind::kOptional:
      case ValueKind::kReference:
        return FirstOrNull(children, path);
      case ValueKind::kDuration:
        out_ += R"({"count":)";
        Write(children[0], {&path, "count"});
        out_ += R"(,"unit":)";
        AppendJsonString(out_, value.type().unit);
        out_ += '}';
        return;
      case ValueKind::kSecret:
      case ValueKind::kUnavailable:
        return Placeholder(value, path);
    }
  }

 private:
  void Note(const Path& path, std::string_view why) {
    if (!incomplete_.empty()) incomplete_ += ',';
    AppendJsonString(incomplete_, path.Spelling());
    incomplete_.append(":\"").append(why) += '"';
  }

  void Placeholder(const Value& value, const Path& path) {
    std::string text;
    if (!AppendPlaceholder(text, value)) {
      out_ += "null";
      return;
    }
    AppendJsonString(out_, text);
    Note(path, text.substr(1, std::min(text.find(" 0x"), text.size() - 1) - 1));
  }

  void Integer(const Value& value) {
    const bool quoted = IsBeyondDouble(value);
    if (quoted) out_ += '"';
    AppendInteger(out_, value);
    if (quoted) out_ += '"';
  }

  void Real(const Value& value) {
    const size_t start = out_.size();
    if (AppendReal(out_, value)) {
      // As an integer, -0 would lose its sign, and a large one would gain digits.
      if (out_.find_first_of(".e", start) == std::string::npos) out_ += ".0";
      return;
    }
    out_.insert(start, 1, '"');
    out_ += '"';
  }

  void Address(uint64_t address) {
    out_ += '"';
    AppendAddress(out_, address);
    out_ += '"';
  }

  void Elements(std::span<const Value> elements, const Path& path) {
    out_ += '[';
    for (size_t i = 0; i < elements.size(); ++i) {
      if (i > 0) out_ += ',';
      Write(elements[i], {&path, {}, i});
    }
    out_ += ']';
  }

  void List(const Value& value, const Path& path) {
    const Path items{&path, "items"};
    out_ += R"({"size":)";
    AppendJsonUnsigned(out_, value.Word());
    out_ += R"(,"items":)";
    if (value.is_absent()) {
      Placeholder(value, items);
    } else {
      if (value.Word() > value.children().size()) Note(items, "cut");
      Elements(value.children(), items);
    }
    out_ += '}';
  }

  void Pointer(const Value& value, const Path& path) {
    if (value.Word() == 0 && value.children().empty()) {
      out_ += "null";
      return;
    }
    out_ += R"({"address":)";
    Address(value.Word());
    out_ += R"(,"value":)";
    FirstOrNull(value.children(), {&path, "value"});
    out_ += '}';
  }

  void FirstOrNull(std::span<const Value> values, const Path& path) {
    if (values.empty()) {
      out_ += "null";
    } else {
      Write(values[0], path);
    }
  }

  std::string& out_;
  std::string& incomplete_;
};

// JSON requires only the first 32. The rest would steer a terminal or end a line of JavaScript.
bool NeedsEscape(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069);
}

}  // namespace

bool AppendJsonString(std::string& out, std::string_view text) {
  const auto is_plain = [](uint8_t c) { return c >= 0x20 && c < 0x7f && c != '"' && c != '\\'; };
  bool is_utf8 = true;
  out += '"';
  for (;;) {
    const size_t plain = std::ranges::find_if_not(text, is_plain) - text.begin();
    out += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;
    char32_t c = 0;
    const size_t length = DecodeUtf8(text, c);
    if (length == 0) {
      out += "\uFFFD";
      is_utf8 = false;
    } else if (c == '"' || c == '\\' || c == '\n' || c == '\t') {
      out += {'\\', c == '\n' ? 'n' : c == '\t' ? 't' : static_cast<char>(c)};
    } else if (NeedsEscape(c)) {
      out += fmt::format("\\u{:04x}", static_cast<uint32_t>(c));
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  out += '"';
  return is_utf8;
}

void AppendJsonUnsigned(std::string& out, uint64_t number) {
  const bool quoted = number > uint64_t{1} << 53;
  if (quoted) out += '"';
  AppendUnsigned(out, number);
  if (quoted) out += '"';
}

void AppendValueJson(std::string& out, const Value& value, std::string_view path,
                     std::string& incomplete) {
  JsonWriter(out, incomplete).Write(value, {nullptr, path});
}

void AppendFieldsJson(std::string& out, const EventClass& event, std::span<const Value> fields,
                      std::string& incomplete) {
  JsonWriter writer(out, incomplete);
  out += '{';
  if (!event.format.empty()) {
    const std::string key = MessageKey(event);
    AppendJsonString(out, key);
    out += ':';
    writer.Text(LogMessage(event.format, fields), false, {nullptr, key});
  }
  writer.Members(fields, nullptr);
  out += '}';
}

void AppendIncompleteKey(std::string& out, std::string_view incomplete) {
  if (!incomplete.empty()) out.append(R"(,"incomplete":{)").append(incomplete) += '}';
}

}  // namespace weft
