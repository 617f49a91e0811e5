// weft-cc and weft-c++: the matching Clang, with the plugin, the headers and the runtime added.

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "cc/arguments.h"
#include "cc/build_cache.h"
#include "cc/installation.h"

namespace weft::cc {
namespace {

constexpr char kLttngOption[] = "--lttng-ust";
constexpr int kCannotRun = 127;

void Append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

// weft-cc-22 is for Clang 22.
std::string WantedCompiler(const std::string& own_name) {
  std::string last = own_name.substr(own_name.rfind('-') + 1);
  if (!last.empty() && last.find_first_not_of("0123456789") == std::string::npos) return last;
  const char* chosen = std::getenv("WEFT_CLANG");
  return chosen != nullptr ? chosen : "";
}

// Options must follow the inputs, which they cannot after a "--".
void DropEndOfOptions(Words& arguments) {
  const auto end = std::ranges::find(arguments, "--");
  if (end == arguments.end()) return;
  for (auto input = arguments.erase(end); input != arguments.end(); ++input) {
    if (input->starts_with('-') && *input != "-") input->insert(0, "./");
  }
}

Words LinkArguments(const Installation& tree, const Request& request) {
  const std::string folder = tree.Libraries(request.target);
  if (!std::filesystem::exists(folder + "/libweft.a")) {
    throw std::runtime_error("there is no runtime in " + folder +
                             "; install Weft's for that target, as docs/building.md says");
  }
  Words words = {"-L" + folder, "-Wl,--push-state,--as-needed", "-lweft", "-Wl,--pop-state"};
  // A static position-independent program crashes at start-up if it has a search path.
  if (!request.links_statically && folder != "/usr/lib") {
    Append(words, {"-Xlinker", "-rpath", "-Xlinker", folder});
  }
  return words;
}

// With `wait`, returns the command's exit status. Otherwise this process becomes the command.
int Run(Words command, bool wait) {
  std::vector<char*> pointers;
  pointers.reserve(command.size() + 1);
  for (std::string& word : command) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  pid_t child = 0;
  if (!wait) execv(pointers[0], pointers.data());
  if (wait) std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, there is no status to wait for.
  const int error =
      wait ? posix_spawn(&child, pointers[0], nullptr, nullptr, pointers.data(), environ) : errno;
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) < 0) {
    throw std::system_error(error != 0 ? error : errno, std::generic_category(),
                            "cannot run " + command[0]);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int Main(const std::string& own_name, Words arguments) {
  const Installation tree;
  const Compiler compiler = tree.FindCompiler(WEFT_DRIVER, WantedCompiler(own_name));
  Words command = {compiler.path};
  if (!arguments.empty() && arguments[0].starts_with("-cc1")) {
    Append(command, arguments);
    return Run(command, false);
  }

  // Clang gets the response files themselves, unless one holds an option that it does not know.
  const Words expanded = ExpandResponseFiles(arguments);
  const Request request = Request::Of(expanded);
  const bool lttng = std::ranges::find(expanded, kLttngOption) != expanded.end();
  if (lttng && std::ranges::find(arguments, kLttngOption) == arguments.end()) arguments = expanded;
  std::erase(arguments, kLttngOption);

  if (std::string_view(WEFT_DRIVER) == "clang++") command.emplace_back("--driver-mode=g++");
  Append(command, {"--start-no-unused-arguments", "-fplugin=" + tree.Loader()});
  Append(command, {"-idirafter", tree.Headers()});
  if (lttng)
    Append(command, {"-I" + tree.LttngUst() + "/include", "-L" + tree.LttngUst() + "/lib"});
  command.emplace_back("--end-no-unused-arguments");
  if (request.links || request.links_partially) DropEndOfOptions(arguments);
  Append(command, arguments);
  // gold's partial links lose the flag that keeps descriptors alive, and mold's abort on SDT notes.
  if (request.links_partially && request.linker.ends_with("old")) {
    command.emplace_back("-fuse-ld=bfd");
  }
  if (request.links) Append(command, LinkArguments(tree, request));

  Words inputs = request.lists;
  if (std::filesystem::exists(compiler.plugin)) inputs.push_back(compiler.plugin);
  const bool for_ccache = request.only_preprocesses && IsUnderCcache();
  if (!IsUnderCcache()) ExportInputs(inputs);
  const int status = Run(command, for_ccache || request.asks_version);
  // Build systems know a compiler by the start of its answer, so Clang's comes first.
  if (status == 0 && request.asks_version) std::puts(WEFT_NAME " (Weft) " WEFT_VERSION);
  if (status == 0 && for_ccache) {
    inputs.push_back(compiler.path);
    AppendInputs(inputs, request.output);
  }
  return status;
}

}  // namespace
}  // namespace weft::cc

int main(int argc, char** argv) {
  try {
    return weft::cc::Main(argv[0], {argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft: %s\n", error.what());
    return dynamic_cast<const std::length_error*>(&error) != nullptr ? 1 : weft::cc::kCannotRun;
  }
}
