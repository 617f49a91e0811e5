#include "schema/log_message.h"

#include <algorithm>
#include <cstdio>
#include <optional>

#include "schema/number_text.h"
#include "schema/value_text.h"

namespace weft {
namespace {

constexpr int64_t kMaxWidth = 4096;

bool IsOneOf(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

bool IsIntegral(const Value& value) {
  return value.kind() <= ValueKind::kEnum && value.type().size <= 8;
}

struct Conversion {
  std::string flags;
  int width = 0;
  int precision = -1;
  std::string_view length;
  char letter = 0;
  const Value* value = nullptr;
};

// Reads conversions from the front of a format, and finds their fields.
class ConversionParser {
 public:
  explicit ConversionParser(std::span<const Value> fields) : fields_(fields) {}

  // `text` starts after the %, and is moved past the conversion.
  std::optional<Conversion> Parse(std::string_view& text) {
    Conversion conversion;
    const std::optional<size_t> position = TakePosition(text);
    for (const char flag : TakeRun(text, "-+ #0'I")) {
      if (IsOneOf(flag, "-+ #0") && !IsOneOf(flag, conversion.flags)) conversion.flags += flag;
    }
    conversion.width = TakeAmount(text);
    if (text.starts_with('.')) {
      text.remove_prefix(1);
      conversion.precision = TakeAmount(text);
    }
    conversion.length = TakeRun(text, "hlLqjzZt");
    if (text.empty()) return std::nullopt;
    conversion.letter = text[0];
    text.remove_prefix(1);
    if (!IsOneOf(conversion.letter, "diouxXbBeEfFgGaAcspnCS")) return std::nullopt;
    conversion.value = TakeField(position);
    if (conversion.value == nullptr) return std::nullopt;
    return conversion;
  }

 private:
  static std::string_view TakeRun(std::string_view& text, std::string_view set) {
    const std::string_view run = text.substr(0, text.find_first_not_of(set));
    text.remove_prefix(run.size());
    return run;
  }

  static int TakeNumber(std::string_view& text) {
    int64_t number = 0;
    for (const char digit : TakeRun(text, "0123456789")) {
      number = std::min(number * 10 + (digit - '0'), kMaxWidth);
    }
    return static_cast<int>(number);
  }

  // The 2 of %2$d.
  static std::optional<size_t> TakePosition(std::string_view& text) {
    std::string_view rest = text;
    const int number = TakeNumber(rest);
    if (number == 0 || !rest.starts_with('$')) return std::nullopt;
    text = rest.substr(1);
    return number - 1;
  }

  const Value* TakeField(std::optional<size_t> position) {
    const size_t index = position ? *position : next_++;
    return index < fields_.size() ? &fields_[index].Resolved() : nullptr;
  }

  int TakeAmount(std::string_view& text) {
    if (!text.starts_with('*')) return TakeNumber(text);
    text.remove_prefix(1);
    const Value* value = TakeField(TakePosition(text));
    if (value == nullptr || !IsIntegral(*value)) return 0;
    return static_cast<int>(std::clamp(static_cast<int64_t>(value->Word()), -kMaxWidth, kMaxWidth));
  }

  std::span<const Value> fields_;
  size_t next_ = 0;
};

// The format is built here from checked parts, and matches the type of `number`.
template <typename T>
void AppendNumber(std::string& out, const Conversion& conversion, const char* length, T number) {
  const std::string format = "%" + conversion.flags + "*.*" + length + conversion.letter;
  const auto print = [&](char* to, size_t size) {
    return std::snprintf(to, size, format.c_str(), conversion.width, conversion.precision, number);
  };
  const size_t start = out.size();
  const size_t size = std::max(print(nullptr, 0), 0);
  out.resize(start + size);
  print(out.data() + start, size + 1);
}

void AppendIntegral(std::string& out, const Conversion& conversion) {
  // Without a length, the argument was promoted to int. With a long one, it has its own size.
  size_t size = std::max<size_t>(conversion.value->type().size, 4);
  if (conversion.length == "h") size = 2;
  if (conversion.length == "hh") size = 1;
  const size_t spare_bits = 64 - size * 8;
  const uint64_t high = conversion.value->Word() << spare_bits;
  if (IsOneOf(conversion.letter, "di")) {
    AppendNumber(out, conversion, "ll", static_cast<long long>(high) >> spare_bits);
  } else {
    AppendNumber(out, conversion, "ll", static_cast<unsigned long long>(high) >> spare_bits);
  }
}

std::string AsText(const Conversion& conversion) {
  const Value& value = *conversion.value;
  std::string text;
  if (value.kind() == ValueKind::kText && value.mark == Mark::kNull) {
    return conversion.letter == 'p' ? "(nil)" : "(null)";
  }
  if (value.kind() == ValueKind::kText && !value.is_absent()) {
    const auto limit = static_cast<size_t>(conversion.precision);  // -1 is no limit.
    text = value.text.substr(0, std::min(limit, value.text.find('\0')));
    if (value.mark == Mark::kCut && text.size() == value.text.size() && text.size() < limit) {
      text += "…";
    }
  } else if (conversion.letter == 'c' && IsIntegral(value) &&
             (conversion.length.empty() || value.Word() < 0x80)) {
    text = static_cast<char>(value.Word());
  } else if (conversion.letter == 'p' &&
             (value.kind() == ValueKind::kAddress || value.kind() == ValueKind::kPointer)) {
    if (value.Word() == 0) return "(nil)";
    AppendAddress(text, value.Word());
  } else {
    AppendValueText(text, value);
  }
  return text;
}

void Apply(std::string& out, const Conversion& conversion) {
  const Value& value = *conversion.value;
  if (conversion.letter == 'n') return;
  if (IsOneOf(conversion.letter, "diouxXbB") && IsIntegral(value)) {
    return AppendIntegral(out, conversion);
  }
  if (IsOneOf(conversion.letter, "eEfFgGaA") && value.kind() == ValueKind::kFloat) {
    if (value.type().size > 8) return AppendNumber(out, conversion, "L", WideReal(value));
    return AppendNumber(out, conversion, "", value.Real());
  }
  const std::string text = AsText(conversion);
  const size_t width = std::abs(conversion.width);
  const std::string padding(width - std::min(width, text.size()), ' ');
  const bool left = conversion.width < 0 || IsOneOf('-', conversion.flags);
  out += left ? text + padding : padding + text;
}

}  // namespace

std::string LogMessage(std::string_view format, std::span<const Value> fields) {
  std::string out;
  ConversionParser parser(fields);
  for (size_t percent = format.find('%'); percent != std::string_view::npos;
       percent = format.find('%')) {
    out += format.substr(0, percent);
    const std::string_view written = format.substr(percent);
    format = written.substr(1);
    if (format.starts_with('%')) {
      out += '%';
      format.remove_prefix(1);
    } else if (const std::optional<Conversion> conversion = parser.Parse(format)) {
      Apply(out, *conversion);
    } else {
      out += written.substr(0, written.size() - format.size());
    }
  }
  return out.append(format);
}

std::string MessageKey(const EventClass& event) {
  std::string key = "message";
  while (std::ranges::find(event.fields, key, &Field::name) != event.fields.end()) key += '_';
  return key;
}

}  // namespace weft
