#include "functions/signature.h"

namespace weft::functions {
namespace {

std::string Declare(const std::string& type, std::string_view name) {
  if (const size_t at = type.find("(*)"); at != std::string::npos && type.find('<') > at)
    return std::string(type).insert(at + 2, name);
  return fmt::format("{}{}{}", type, type.ends_with('*') || type.ends_with('&') ? "" : " ", name);
}

}  // namespace

std::string Signature::Text(std::string_view name) const {
  std::string text = fmt::format("{}(", name);
  for (const Value& parameter : parameters) {
    if (parameter.name == "this") continue;
    text += (text.ends_with('(') ? "" : ", ") + Declare(parameter.type_name, parameter.name);
  }
  if (is_variadic) text += text.ends_with('(') ? "..." : ", ...";
  text += ")";
  if (has_result_type) text = Declare(result ? result->type_name : "void", text);
  return text + (is_const ? " const" : "");
}

size_t Signature::PlaceByConvention(bool hidden_bit_fields) {
  std::vector<isa::Layout> layouts;
  layouts.reserve(parameters.size());
  for (const Value& parameter : parameters) layouts.push_back(parameter.layout);
  isa::CallPlacement call =
      isa::PlaceCall(layouts, result ? result->layout : isa::Layout(), hidden_bit_fields);
  for (size_t i = 0; i < call.parameters.size(); ++i)
    parameters[i].place = std::move(call.parameters[i]);
  if (result) result->place = std::move(call.result);
  return call.parameters.size();
}

}  // namespace weft::functions
