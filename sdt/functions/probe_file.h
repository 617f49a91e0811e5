// A binary with its debug information and types: says what can be attached to in it, and how.
#pragma once

#include "functions/function_search.h"
#include "functions/function_sites.h"
#include "probes/event_format.h"

namespace weft::functions {

class Die;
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
  // The functions that a tail call names by this key.
  std::vector<Target> FindCallees(uint32_t key, std::string_view provider);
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
  // Null unless debug information describes its types.
  Die DescriptionAt(uint64_t address, std::string_view symbol);
  // Nothing if its types are unknown.
  Result<std::optional<Signature>> SignatureOf(const Function& function, const CodeMap& code,
                                               const Prototype* typed,
                                               std::vector<std::string>& remarks);
  std::vector<std::string> OtherNames(const Function& function);
  Target Plan(const Function& function, std::string_view provider, const Prototype* typed);
  Result<std::vector<Target>> PlanAll(std::string_view glob, std::span<const Function> found,
                                      std::string_view provider, const Prototype* typed);
  Result<std::vector<Target>> FindDeclared(std::string_view text, std::string_view provider);
  Error NotFound(std::string_view glob);

  std::unique_ptr<Binary> binary_;
  probes::ProbeTable table_;
  probes::Deref deref_;
  std::unique_ptr<Secrets> secrets_;
  std::unique_ptr<DwarfIndex> index_;
  std::unique_ptr<DwarfTypes> types_;
  std::string unit_trouble_;
  SdtPlaces sdt_places_;
  std::optional<std::multimap<uint64_t, std::string_view>> ifuncs_;  // By their candidates.
  std::optional<std::unordered_multimap<uint32_t, const Symbol*>> by_key_;
};

}  // namespace weft::functions
