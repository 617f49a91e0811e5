// A binary with its debug information and types: says what can be attached to in it, and how.
#pragma once

#include "functions/function_search.h"
#include "functions/target.h"
#include "probes/event_format.h"

namespace weft::functions {

class DwarfIndex;
class DwarfTypes;
class Secrets;

class ProbeFile {
 public:
  // As for Binary::Open.
  static Result<std::unique_ptr<ProbeFile>> Open(ScopedFd fd, std::string path, std::string root,
                                                 probes::Deref deref);
  ~ProbeFile();

  // `what` is a glob of functions, or a prototype. Those that cannot be probed are there too, with
  // the reason. An error means that nothing has that name.
  Result<std::vector<Target>> FindFunctions(std::string_view what, std::string_view provider);
  // Functions that exist only as inlined copies. This reads all the debug information.
  std::vector<Target> FindInlined(std::string_view glob, std::string_view provider);
  // By globs. The name may be followed by parameters, as in a prototype.
  Result<std::vector<Target>> FindSdtProbes(std::string_view provider, std::string_view what);

  // Why its functions have no types, and what to do about it.
  std::string WhyUntyped() const;
  // Whether the compiler plugin has given this function probes of its own.
  bool IsCompiledIn(const Target& target) const;

  Binary& binary() const { return *binary_; }
  probes::ProbeTable& table() { return table_; }

 private:
  ProbeFile(std::unique_ptr<Binary> binary, probes::ProbeTable table, std::string_view secrets,
            probes::Deref deref);

  DwarfTypes& types();
  Target Plan(const Function& function, std::string_view provider, const Signature* typed);
  Error NotFound(std::string_view glob);

  std::unique_ptr<Binary> binary_;
  probes::ProbeTable table_;
  probes::Deref deref_;
  std::unique_ptr<Secrets> secrets_;
  std::unique_ptr<DwarfIndex> index_;
  std::unique_ptr<DwarfTypes> types_;
  std::string unit_trouble_;
};

}  // namespace weft::functions
