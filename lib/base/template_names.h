#pragma once

#include <string>
#include <string_view>

namespace weft {

// "Box<int>::get<2>" becomes "Box::get", so that a pattern can name all instances of a template.
// Header-only, so that the compiler plugin shares it without linking the rest of base.
inline std::string WithoutTemplateArguments(std::string_view name) {
  std::string out;
  int depth = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    const char c = name[i];
    const bool in_operator =
        out.ends_with("operator") || (out.ends_with("operator<") && name[i - 1] == '<');
    if (c == '<' && (depth > 0 || !in_operator)) {
      ++depth;
    } else if (c == '>' && depth > 0) {
      --depth;
    } else if (depth == 0) {
      out += c;
    }
  }
  if (out.ends_with(' ')) out.pop_back();  // "operator< <int>"
  return out;
}

}  // namespace weft
