// weft-cc and weft-c++: the matching Clang, with the plugin, the header and the runtime added.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <string>
#include <vector>

namespace {

using Words = std::vector<std::string>;

bool IsOneOf(const std::string& word, std::initializer_list<const char*> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

// Only to look at: Clang gets the response files themselves.
void Expand(const std::string& word, int depth, Words& words) {
  std::ifstream file;
  if (word.starts_with('@') && depth < 8) file.open(word.substr(1));
  if (!file.is_open()) return words.push_back(word);
  for (std::string inner; file >> std::quoted(inner);) Expand(inner, depth + 1, words);
}

// Naming a library would turn a query, or the making of a precompiled header, into a link.
bool Links(const Words& words) {
  bool has_input = false;
  bool headers = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (IsOneOf(word, {"-c", "-S", "-E", "-M", "-MM", "-r", "-Wl,-r", "-fsyntax-only",
                       "--precompile", "--analyze"})) {
      return false;
    }
    if (word.starts_with("-x")) {
      headers = (word == "-x" && i + 1 < words.size() ? words[++i] : word).ends_with("-header");
    } else if (IsOneOf(word, {"-o",
                              "-I",
                              "-L",
                              "-D",
                              "-U",
                              "-MF",
                              "-MT",
                              "-MQ",
                              "-include",
                              "-isystem",
                              "-iquote",
                              "-include-pch",
                              "-target",
                              "-Xclang",
                              "-mllvm",
                              "--sysroot",
                              "-Xlinker",
                              "-Xassembler",
                              "-Xpreprocessor",
                              "-idirafter",
                              "-imacros",
                              "-isysroot",
                              "-MJ",
                              "-B"})) {
      ++i;
    } else if (word == "-" || !word.starts_with('-')) {
      has_input |= !headers &&
                   !IsOneOf(std::filesystem::path(word).extension(), {".h", ".hh", ".hpp", ".hxx"});
    } else {
      has_input |= word.starts_with("-l");
    }
  }
  return has_input;
}

// gold's partial links lose the flag that keeps descriptors alive, and mold's abort on SDT notes.
bool NeedsAnotherLinker(const Words& words) {
  const auto has = [&](std::initializer_list<const char*> choices) {
    return std::ranges::any_of(words, [&](auto& word) { return IsOneOf(word, choices); });
  };
  return has({"-r", "-Wl,-r"}) && has({"-fuse-ld=gold", "-fuse-ld=mold"});
}

int Main(const Words& arguments) {
  const std::string prefix =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  Words command = {
      WEFT_COMPILER, "--start-no-unused-arguments", "-fplugin=" + prefix + "/lib/weft/weft.so",
      "-idirafter",  prefix + "/include",           "--end-no-unused-arguments"};
  command.insert(command.end(), arguments.begin(), arguments.end());

  Words expanded;
  for (const std::string& argument : arguments) Expand(argument, 0, expanded);
  if (NeedsAnotherLinker(expanded)) command.emplace_back("-fuse-ld=bfd");
  if (Links(expanded)) {
    command.insert(command.end(), {"-L" + prefix + "/lib", "-Wl,--push-state,--as-needed", "-lweft",
                                   "-Wl,--pop-state"});
    // A static position-independent program crashes at start-up if it has a search path.
    if (std::ranges::none_of(
            expanded, [](auto& word) { return IsOneOf(word, {"-static", "-static-pie"}); })) {
      command.insert(command.end(), {"-Xlinker", "-rpath", "-Xlinker", prefix + "/lib"});
    }
  }

  std::vector<char*> pointers;
  pointers.reserve(command.size() + 1);
  for (std::string& word : command) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp(pointers[0], pointers.data());
  std::string built_with = WEFT_COMPILER_PATH;
  pointers[0] = built_with.data();
  execv(pointers[0], pointers.data());
  std::fprintf(stderr,
               "weft: cannot run " WEFT_COMPILER ": %s; install it, or put it on the PATH\n",
               std::strerror(errno));
  return 127;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return Main({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft: %s\n", error.what());
    return 1;
  }
}
