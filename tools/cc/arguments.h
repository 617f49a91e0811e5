// What a Clang command line asks for, as far as the wrappers must know.
#pragma once

#include <string>
#include <vector>

namespace weft::cc {

using Words = std::vector<std::string>;

// `words` with each @file that can be read replaced by the words in it. Throws
// std::length_error at a limit.
Words ExpandResponseFiles(const Words& words);

struct Request {
  // Naming a library would turn a query, or the making of a precompiled header, into a link.
  bool links = false;
  bool links_partially = false;
  bool links_statically = false;
  bool only_preprocesses = false;  // To text with line markers.
  bool asks_version = false;
  std::string linker;
  std::string output;
  std::string target;  // Debian's name for it, such as i386-linux-gnu. Empty if none is named.
  Words lists;         // The plugin's selection lists.

  // `words` are expanded.
  static Request Of(const Words& words);
};

}  // namespace weft::cc
