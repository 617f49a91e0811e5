// Reads the declarations that stand in for debug information.

#include <algorithm>
#include <cctype>

#include "functions/signature.h"

namespace weft::functions {
namespace {

using abi::TypeKind;
using Words = std::span<const std::string_view>;

struct Known {
  std::string_view names;  // Each between spaces.
  TypeKind kind;
  uint64_t size;
};
constexpr Known kKnown[] = {
    {" int8_t s8 __s8 ", TypeKind::kSigned, 1},
    {" uint8_t u8 __u8 u_char byte ", TypeKind::kUnsigned, 1},
    {" int16_t s16 __s16 ", TypeKind::kSigned, 2},
    {" uint16_t u16 __u16 char16_t in_port_t sa_family_t umode_t ", TypeKind::kUnsigned, 2},
    {" int32_t s32 __s32 pid_t clockid_t key_t wchar_t mqd_t error_t rwf_t key_serial_t ",
     TypeKind::kSigned, 4},
    {" uint32_t u32 __u32 char32_t uid_t gid_t id_t mode_t socklen_t useconds_t in_addr_t wint_t "
     "pthread_key_t uint qid_t ",
     TypeKind::kUnsigned, 4},
    {" int64_t s64 __s64 ssize_t ptrdiff_t intptr_t intmax_t off_t off64_t loff_t time_t clock_t "
     "suseconds_t Py_ssize_t ",
     TypeKind::kSigned, 8},
    {" uint64_t u64 __u64 size_t uintptr_t uintmax_t ino_t dev_t nfds_t pthread_t ulong rlim_t ",
     TypeKind::kUnsigned, 8},
    {" bool _Bool ", TypeKind::kBool, 1},
    {" float ", TypeKind::kFloat, 4},
    {" va_list sighandler_t locale_t timer_t ", TypeKind::kPointer, 8},
};

bool IsNameCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || (c & 0x80) != 0 ||
         std::string_view("_:~$@").find(c) != std::string_view::npos;
}
bool IsName(std::string_view word) { return !word.empty() && IsNameCharacter(word[0]); }
bool IsAmong(std::string_view word, std::string_view list) {
  return list.find(fmt::format(" {} ", word)) != std::string_view::npos;
}
bool IsQualifier(std::string_view word) {
  return IsAmong(word,
                 " const volatile restrict __restrict __restrict__ extern static inline register "
                 "_Nullable _Nonnull __user ");
}
bool IsKeyword(std::string_view word) {
  return IsAmong(
      word, " void char short int long signed unsigned double __int128 struct union class enum ");
}

std::vector<std::string_view> Split(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t i = 0; i < text.size();) {
    size_t end = i + 1;
    if (text.substr(i).starts_with("...")) {
      end = i + 3;
    } else if (IsNameCharacter(text[i])) {
      for (int depth = 0; end < text.size() && (depth > 0 || IsNameCharacter(text[end]) ||
                                                text[end] == '<' || text[end] == '.');
           ++end) {
        depth += (text[end] == '<') - (text[end] == '>');
      }
    }
    if (std::isspace(static_cast<unsigned char>(text[i])) == 0)
      words.push_back(text.substr(i, end - i));
    i = end;
  }
  return words;
}

std::string Join(Words words) {
  std::string text;
  for (const std::string_view word : words) {
    if (IsAmong(word, " extern static inline register ")) continue;
    if (!text.empty() && IsNameCharacter(text.back()) && word != ")" && word != "," &&
        word != "[" && word != "]")
      text += ' ';
    text += word;
  }
  return text;
}

class Parser {
 public:
  explicit Parser(probes::ProbeTable& table) : table_(table) {}

  // A null type is void.
  Result<Value> Declaration(Words words, bool may_have_name) {
    std::vector<std::string_view> type(words.begin(), words.end());
    Value value;
    const auto declarator =
        std::ranges::find_if(type, [](auto word) { return word == "(" || word == "["; });
    const bool is_function = declarator != type.end() && *declarator == "(";
    auto name = is_function ? std::find_if(declarator, type.end(), IsName)
                            : declarator - (declarator != type.begin());
    const bool follows_type = std::any_of(type.begin(), name, [](auto word) {
      return !IsQualifier(word) && !IsAmong(word, " struct union class enum ");
    });
    if (may_have_name && name != type.end() && follows_type && IsName(*name) && !IsKeyword(*name) &&
        !IsQualifier(*name) && (!is_function || *(name - 1) == "*")) {
      value.name = *name;
      type.erase(name);
    }
    value.type_name = Join(type);
    std::erase_if(type, IsQualifier);
    const auto marks = std::ranges::find_if_not(type, IsName);
    const Words base(type.begin(), marks);
    if (base.empty()) return Fail("a type is missing in '{}'", Join(words));
    const std::optional<abi::Type> known = BaseType(base);
    const bool is_pointer = marks != type.end();
    if (is_pointer && !IsAmong(*marks, " * & ( [ ")) return Fail("'{}' is out of place", *marks);
    if (!is_pointer && base.size() == 1 && base[0] == "void") return value;
    if (!is_pointer && !known) {
      return Fail("the layout of {} is unknown; write the built-in type that it stands for",
                  Join(base));
    }
    abi::Type described = is_pointer ? abi::Type{.kind = TypeKind::kPointer, .size = 8} : *known;
    const bool is_single =
        is_pointer && !is_function &&
        std::count_if(marks, type.end(), [](auto word) { return word == "*" || word == "["; }) <= 1;
    if (is_single && known &&
        (*marks == "&" ? type.back() == "&" : known->kind == TypeKind::kChar)) {
      described.detail = static_cast<uint8_t>(*marks == "&" ? abi::PointerUse::kReference
                                                            : abi::PointerUse::kText);
      described.element = table_.AddType(*known);
    }
    value.type = table_.AddType(described);
    using Kind = isa::Layout::Kind;
    Kind kind = described.kind == TypeKind::kFloat ? Kind::kFloat : Kind::kInteger;
    if (kind == Kind::kFloat && described.detail == static_cast<uint8_t>(abi::FloatFormat::kX87))
      kind = Kind::kX87;
    value.layout = {.size = described.size,
                    .alignment = std::min<uint64_t>(described.size, 16),
                    .leaves = {{0, std::min<uint64_t>(described.size, 16), kind}}};
    if (described.kind == TypeKind::kSequence) {
      value.layout = {.is_aggregate = true,
                      .is_by_reference = described.size == 32,
                      .size = 16,
                      .alignment = 8,
                      .leaves = {{0, 8, kind}, {8, 8, kind}}};
    }
    return value;
  }

 private:
  std::optional<abi::Type> BaseType(Words words) {
    const auto has = [&](std::string_view word) { return std::ranges::count(words, word) != 0; };
    if (has("enum")) return abi::Type{.kind = TypeKind::kSigned, .size = 4};
    if (has("void") || has("struct") || has("union") || has("class")) return std::nullopt;
    if (std::ranges::all_of(words, IsKeyword)) {
      if (has("double") && has("long")) {
        const auto format =
            isa::kMachine.has_x87 ? abi::FloatFormat::kX87 : abi::FloatFormat::kIeee;
        return abi::Type{
            .kind = TypeKind::kFloat, .detail = static_cast<uint8_t>(format), .size = 16};
      }
      if (has("double")) return abi::Type{.kind = TypeKind::kFloat, .size = 8};
      if (has("char") && words.size() == 1)
        return abi::Type{
            .kind = TypeKind::kChar, .detail = isa::kMachine.is_char_signed, .size = 1};
      return abi::Type{.kind = has("unsigned") ? TypeKind::kUnsigned : TypeKind::kSigned,
                       .size = has("char")       ? 1U
                               : has("short")    ? 2U
                               : has("long")     ? 8U
                               : has("__int128") ? 16U
                                                 : 4U};
    }
    if (words.size() != 1) return std::nullopt;
    // As libstdc++ lays them out.
    if (const bool is_view = words[0] == "std::string_view"; is_view || words[0] == "std::string") {
      return abi::Type{.kind = TypeKind::kSequence,
                       .detail = static_cast<uint8_t>(abi::Extent::kCount),
                       .is_text = true,
                       .size = is_view ? 16U : 32U,
                       .element = table_.AddType({.kind = TypeKind::kChar, .size = 1}),
                       .stride = 1,
                       .first = is_view ? 8U : 0U,
                       .second = is_view ? 0U : 8U};
    }
    const std::string_view name = words[0].substr(words[0].starts_with("std::") ? 5 : 0);
    for (const Known& known : kKnown) {
      if (IsAmong(name, known.names)) return abi::Type{.kind = known.kind, .size = known.size};
    }
    return std::nullopt;
  }

  probes::ProbeTable& table_;
};

Result<Prototype> Parse(std::string_view text, probes::ProbeTable& table) {
  std::vector<std::string_view> all = Split(text);
  Prototype prototype;
  Signature& signature = prototype.signature;
  for (; !all.empty() && IsAmong(all.back(), " ; const noexcept "); all.pop_back())
    signature.is_const |= all.back() == "const";
  const auto open = std::ranges::find(all, "(");
  if (open == all.end() || all.back() != ")") return Fail("its parameters must be in parentheses");
  if (open == all.begin() || !IsName(open[-1]) || IsKeyword(open[-1]))
    return Fail("it has no name");
  prototype.name = open[-1];
  prototype.is_static = all[0] == "static";

  Parser parser(table);
  signature.has_result_type = open - 1 != all.begin();
  if (signature.has_result_type) {
    WEFT_TRY_VALUE(result, parser.Declaration({all.begin(), open - 1}, false));
    result.name = "retval";
    if (result.type != 0) signature.result = std::move(result);
  }
  int depth = 0;
  for (auto first = open + 1, word = first; word != all.end() && first + 1 != all.end(); ++word) {
    depth += (*word == "(") - (*word == ")");
    const bool is_last = word + 1 == all.end();
    if (is_last ? depth != -1 : depth < 0) return Fail("its parentheses do not match");
    if (!is_last && (depth != 0 || *word != ",")) continue;
    const Words words(std::exchange(first, word + 1), word);
    if (words.size() == 1 && words[0] == "..." && is_last) {
      signature.is_variadic = true;
      break;
    }
    if (signature.parameters.size() == kMaxParameters)
      return Fail("it has more than {} parameters", kMaxParameters);
    WEFT_TRY_VALUE(parameter, parser.Declaration(words, true));
    if (parameter.type == 0 && (!is_last || !signature.parameters.empty()))
      return Fail("a parameter cannot be void");
    if (parameter.name.empty())
      parameter.name = fmt::format("arg{}", signature.parameters.size() + 1);
    if (parameter.type != 0) signature.parameters.push_back(std::move(parameter));
  }
  signature.PlaceByConvention(false);
  return prototype;
}

}  // namespace

Result<Prototype> ParsePrototype(std::string_view text, probes::ProbeTable& table) {
  Result<Prototype> prototype = Parse(text, table);
  if (!prototype)
    return Fail("cannot read the prototype '{:.500}{}': {}", text, text.size() > 500 ? "..." : "",
                prototype.error().message);
  return prototype;
}

}  // namespace weft::functions
