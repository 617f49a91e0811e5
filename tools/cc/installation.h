// The tree that the wrapper is part of, and the Clang that goes with it.
#pragma once

#include <string>

namespace weft::cc {

struct Compiler {
  std::string path;
  std::string plugin;  // What weft.so will load into it.
};

class Installation {
 public:
  Installation();

  const std::string& prefix() const { return prefix_; }
  std::string Loader() const { return prefix_ + "/lib/weft/weft.so"; }
  // Holds only ours, so that it is safe beside any system root.
  std::string Headers() const { return prefix_ + "/lib/weft/include"; }
  // Has the shape of an installation of LTTng-UST.
  std::string LttngUst() const { return prefix_ + "/lib/weft/lttng-ust"; }
  // Where the runtime for a target is.
  std::string Libraries(const std::string& target) const;

  // `driver` is clang or clang++. `wanted` is a major version, a Clang's name or path, or empty for
  // any that there is a plugin for. Throws if there is none.
  Compiler FindCompiler(const std::string& driver, const std::string& wanted) const;

 private:
  std::string PluginFor(const std::string& version) const;

  std::string prefix_;
};

}  // namespace weft::cc
