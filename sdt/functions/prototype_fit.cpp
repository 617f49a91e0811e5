#include "functions/prototype_fit.h"

#include <algorithm>
#include <cctype>

#include "base/template_names.h"

namespace weft::functions {
namespace {

using Words = std::vector<std::string>;

bool IsWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == ':' || (c & 0x80);
}

// Where the parentheses of its parameters open.
size_t StartOfParameters(std::string_view declaration) {
  int depth = 0;
  for (size_t at = declaration.rfind(')'); at != std::string_view::npos; --at) {
    depth += (declaration[at] == ')') - (declaration[at] == '(');
    if (depth == 0) return at;
  }
  return std::string_view::npos;
}

std::vector<Words> ParametersOf(std::string_view declaration) {
  const size_t open = StartOfParameters(declaration);
  if (open == std::string_view::npos) return {};
  std::string text = WithoutUnwrittenScopes(
      std::string(declaration.substr(open + 1, declaration.rfind(')') - open - 1)));
  constexpr std::pair<std::string_view, std::string_view> kTypedefs[] = {
      {"basic_string<char, std::char_traits<char>, std::allocator<char> >", "string"},
      {"basic_string_view<char, std::char_traits<char> >", "string_view"}};
  for (const auto& [spelt_out, usual] : kTypedefs) {
    for (size_t at = 0; (at = text.find(spelt_out, at)) != std::string::npos;)
      text.replace(at, spelt_out.size(), usual);
  }
  std::vector<Words> parameters(1);
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    depth += (c == '(' || c == '<') - (c == ')' || c == '>');
    if (c == ',' && depth == 0) {
      parameters.emplace_back();
    } else if (i > 0 && IsWordCharacter(c) && IsWordCharacter(text[i - 1])) {
      parameters.back().back() += c;
    } else if (std::isspace(static_cast<unsigned char>(c)) == 0) {
      parameters.back().emplace_back(1, c);
    }
  }
  std::erase_if(parameters, [](const Words& words) {
    return words.empty() || words == Words{"void"} || words.back() == "this";
  });
  return parameters;
}

bool CanBeName(const std::string& word) {
  return IsWordCharacter(word[0]) &&
         std::string_view(" char short int long double const ").find(" " + word + " ") ==
             std::string_view::npos;
}

// Only a class has constructors, destructors and functions that are const.
bool IsSurelyMethod(const Function& function) {
  const std::string name = WithoutTemplateArguments(function.name);
  const size_t colon = name.rfind("::");
  if (colon == std::string::npos) return false;
  const std::string own = name.substr(colon + 2);
  return function.symbol.starts_with("_ZNK") || own.starts_with('~') ||
         ("::" + name.substr(0, colon)).ends_with("::" + own);
}

bool IsInClass(const Binary& binary, const Function& function) {
  const auto scope_of = [](const Function& one) {
    const std::string name = WithoutTemplateArguments(one.name);
    return name.substr(0, name.rfind("::"));
  };
  const std::string scope = scope_of(function);
  return std::ranges::any_of(FindFunctions(binary, scope + "::*"), [&](const Function& other) {
    return scope_of(other) == scope && IsSurelyMethod(other);
  });
}

// Whether the code reads a register that only the first of the two has an argument in.
bool ReadsMore(const CodeMap& code, const Signature& longer, const Signature& shorter) {
  const auto uses = [&](isa::Register one) {
    return std::ranges::any_of(shorter.parameters, [&](const Value& value) {
      return std::ranges::any_of(value.place.pieces,
                                 [&](const isa::Piece& piece) { return piece.from.base == one; });
    });
  };
  return std::ranges::any_of(longer.parameters, [&](const Value& value) {
    return std::ranges::any_of(value.place.pieces, [&](const isa::Piece& piece) {
      return !piece.from.in_memory && !uses(piece.from.base) && code.UsesArgument(piece, false);
    });
  });
}

}  // namespace

std::string_view DeclaredName(std::string_view declaration) {
  std::string_view head = declaration.substr(0, StartOfParameters(declaration));
  head = head.substr(0, head.find_last_not_of(" \t") + 1);
  size_t begin = std::min(head.rfind("operator"), head.size());
  for (int depth = 0; begin > 0; --begin) {
    const char c = head[begin - 1];
    depth += (c == '>') - (c == '<');
    if (depth == 0 && (c == ' ' || c == '*' || c == '&')) break;
  }
  return head.substr(begin);
}

size_t CountParameters(std::string_view declaration) { return ParametersOf(declaration).size(); }

bool HaveSameParameters(std::string_view typed, std::string_view known, bool known_has_names) {
  return std::ranges::equal(ParametersOf(typed), ParametersOf(known),
                            [&](Words ours, Words theirs) {
                              if (ours == theirs) return true;
                              if (known_has_names) theirs.pop_back();
                              if (ours.size() == theirs.size() + 1 && CanBeName(ours.back()))
                                ours.pop_back();
                              std::ranges::sort(ours);
                              std::ranges::sort(theirs);
                              return ours == theirs;
                            });
}

void Overlay(const Signature& typed, Signature& described) {
  const auto lay = [](const Value& given, Value& value) {
    // There are no more bytes than the function has, whatever the user says.
    if (given.layout.is_by_reference != value.layout.is_by_reference ||
        (given.layout.size > value.layout.size && !given.layout.is_by_reference)) {
      value.name = given.name;
    } else {
      value = {given.name, given.type_name, given.type, given.layout, std::move(value.place)};
    }
  };
  std::vector<Value>& parameters = described.parameters;
  const bool lacks_this = !parameters.empty() && parameters[0].name == "this" &&
                          typed.parameters.size() < parameters.size() &&
                          (typed.parameters.empty() || typed.parameters[0].name != "this");
  parameters.resize(std::min(parameters.size(), typed.parameters.size() + lacks_this));
  for (size_t i = lacks_this; i < parameters.size(); ++i)
    lay(typed.parameters[i - lacks_this], parameters[i]);
  if (!typed.result) described.result.reset();
  if (described.result) lay(*typed.result, *described.result);
  described.has_result_type = typed.has_result_type;
}

Result<Signature> PlaceTyped(const Prototype& prototype, const Binary& binary,
                             const Function& function, const CodeMap& code,
                             probes::ProbeTable& table, std::vector<std::string>& remarks) {
  Signature plain = prototype.signature;
  if (function.kind != SymbolParts::Kind::kWhole) {
    for (Value& parameter : plain.parameters) parameter.place = {};
    plain.doubts_result = true;
    return plain;
  }
  const size_t count = CountParameters(Demangle(SplitSymbol(function.symbol).stem));
  if (!function.symbol.starts_with("_Z") || function.name.find("::") == std::string::npos ||
      prototype.is_static || plain.parameters.size() > count ||
      (!plain.parameters.empty() && plain.parameters[0].name == "this")) {
    return plain;
  }
  WEFT_TRY_VALUE(self, ParsePrototype("f(void *this)", table));
  Signature method = plain;
  method.parameters.insert(method.parameters.begin(), self.signature.parameters[0]);
  method.PlaceByConvention(false);
  if (IsSurelyMethod(function)) return method;
  if (plain.parameters.size() == count && ReadsMore(code, method, plain)) {
    remarks.emplace_back(
        "it reads one more register than its prototype fills, so it is taken for a method; if it "
        "is none, start the prototype with `static`");
    return method;
  }
  if (plain.parameters.empty()) return plain;
  if (IsInClass(binary, function)) {
    return Fail(
        "nothing shows whether it takes `this`; make `void *this` the prototype's first parameter, "
        "or start it with `static`");
  }
  remarks.emplace_back(
      "nothing shows that it is a method; if it is, make `void *this` the prototype's first "
      "parameter");
  return plain;
}

}  // namespace weft::functions
