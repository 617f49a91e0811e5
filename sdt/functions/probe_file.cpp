#include "functions/probe_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "abi/secrets.h"
#include "base/glob.h"
#include "functions/dwarf_signature.h"
#include "functions/prototype_fit.h"
#include "functions/sdt_sites.h"
#include "functions/secrets.h"
#include "sdt/module_files.h"

namespace weft::functions {
namespace {

std::string Suggestion(const std::vector<std::string>& near) {
  return near.empty() ? "" : fmt::format("; did you mean {}?", fmt::join(near, " or "));
}

constexpr size_t kNamesShown = 4;

std::string Stem(const Function& function) { return Demangle(SplitSymbol(function.symbol).stem); }

bool AreOverloads(std::span<const Function> functions) {
  return std::ranges::any_of(functions, [&](const Function& one) {
    return one.symbol.starts_with("_Z") && Stem(one) != Stem(functions[0]);
  });
}

// Whether it gives nothing but its parameters' types.
bool OnlyChooses(const Signature& typed) {
  size_t number = 0;
  return !typed.has_result_type && std::ranges::all_of(typed.parameters, [&](const Value& value) {
    return value.name == fmt::format("arg{}", ++number);
  });
}

}  // namespace

ProbeFile::ProbeFile(std::unique_ptr<Binary> binary, probes::ProbeTable table,
                     std::string_view secrets, probes::Deref deref)
    : binary_(std::move(binary)),
      table_(std::move(table)),
      deref_(deref),
      secrets_(std::make_unique<Secrets>(table_, secrets)) {}

ProbeFile::~ProbeFile() = default;

Result<std::unique_ptr<ProbeFile>> ProbeFile::Open(ScopedFd fd, std::string path, std::string root,
                                                   probes::Deref deref) {
  WEFT_TRY_VALUE(binary, Binary::Open(std::move(fd), std::move(path), std::move(root)));
  // The plugin's descriptors say what is secret.
  probes::ModuleImage image{binary->path()};
  std::string secrets;
  SdtPlaces sdt_places;
  if (const Result<sdt::ElfFile> elf = sdt::ElfFile::Open(binary->OpenPath(), binary->path())) {
    image = sdt::ReadModuleImage(*elf, binary->path()).value_or(image);
    if (image.build.empty()) image.build = elf->Build();
    for (const sdt::ElfFile::Section& section : elf->Sections(abi::kSecretsSection))
      secrets += section.bytes;
    for (const sdt::Note& note : sdt::ReadNotes(*elf)) sdt_places[note.address] = note.semaphore;
  }
  WEFT_TRY_VALUE(table, probes::ProbeTable::Parse(image));
  std::unique_ptr<ProbeFile> file(
      new ProbeFile(std::move(binary), std::move(table), secrets, deref));
  file->sdt_places_ = std::move(sdt_places);
  return file;
}

DwarfTypes& ProbeFile::types() {
  if (!types_) {
    index_ = std::make_unique<DwarfIndex>(*binary_);
    types_ = std::make_unique<DwarfTypes>(*index_, table_,
                                          deref_ == probes::Deref::kAll && !secrets_->has_any());
  }
  return *types_;
}

bool ProbeFile::IsCompiledIn(const Target& target) const {
  return secrets_->HasProbes(target.group.symbol);
}

std::string ProbeFile::WhyUntyped() const {
  if (!binary_->debug_trouble().empty()) return binary_->debug_trouble();
  if (!unit_trouble_.empty()) return unit_trouble_;
  return "it has no debug information for that; build it with -g, install its debug package, or "
         "type a prototype, as in FILE:'long f(int n, char *s)'";
}

// Those of the same code that are not just spellings of one function. One more than are shown.
std::vector<std::string> ProbeFile::OtherNames(const Function& function) {
  std::vector<std::string> others;
  const std::string own = FunctionName(SplitSymbol(function.symbol).stem);
  const auto add = [&](std::string_view symbol) {
    if (others.size() > kNamesShown) return;
    std::string name = FunctionName(SplitSymbol(symbol).stem);
    if (name != own && !name.starts_with("__") && !name.starts_with("_IO_") &&
        std::ranges::count(others, name) == 0) {
      others.push_back(std::move(name));
    }
  };
  if (function.resolver == 0) {
    for (const Symbol& symbol : binary_->FunctionsAt(function.address)) add(symbol.name);
    return others;
  }
  if (!ifuncs_) {
    ifuncs_.emplace();
    for (const Symbol& symbol : binary_->functions()) {
      if (!symbol.is_ifunc) continue;
      for (const uint64_t address : CandidatesOf(*binary_, symbol))
        ifuncs_->emplace(address, symbol.name);
    }
  }
  for (auto [next, last] = ifuncs_->equal_range(function.address); next != last; ++next)
    add(next->second);
  return others;
}

Die ProbeFile::DescriptionAt(uint64_t address, std::string_view symbol) {
  const Result<Die> found = types().index().FunctionAt(address, SplitSymbol(symbol).stem);
  if (!found) unit_trouble_ = found.error().message;
  // An assembler describes no types.
  return found && *found && types().index().HasTypes(*found) ? *found : Die();
}

Result<std::optional<Signature>> ProbeFile::SignatureOf(const Function& function,
                                                        const CodeMap& code, const Prototype* typed,
                                                        std::vector<std::string>& remarks) {
  // A prototype says all of a C function that others can call, and DWARF takes time to open.
  const bool is_settled =
      typed != nullptr && !code.is_local() && !function.symbol.starts_with("_Z");
  if (const Die die = is_settled ? Die() : DescriptionAt(function.address, function.symbol)) {
    if (HasTooManyParameters(die)) return Fail("it has more than {} parameters", kMaxParameters);
    Signature signature =
        ReadPlacedSignature(types(), die, code, function.kind != SymbolParts::Kind::kWhole);
    const size_t copies = types().index().InlinedCopies(die);
    if (copies != 0 && function.kind != SymbolParts::Kind::kPart) {
      remarks.push_back(fmt::format("it is also inlined in {}{} place{}, whose calls are not seen",
                                    types().index().counts_all_copies() ? "" : "at least ", copies,
                                    copies == 1 ? "" : "s"));
    }
    if (typed == nullptr) return signature;
    if (!signature.is_variadic ||
        typed->signature.parameters.size() <= signature.parameters.size()) {
      Overlay(typed->signature, signature);
      return signature;
    }
  }
  if (typed != nullptr) {
    WEFT_TRY_VALUE(placed, PlaceTyped(*typed, *binary_, function, code, table_, remarks));
    return std::move(placed);
  }
  if (function.resolver == 0) return std::nullopt;
  // A resolver returns a pointer to such a function.
  const Die resolver = DescriptionAt(function.resolver, function.symbol);
  const Die type = Peel(Peel(resolver.type()).die.type()).die;
  if (type.tag() != DW_TAG_subroutine_type || HasTooManyParameters(type)) return std::nullopt;
  Signature signature = ReadSignature(types(), type, false);
  signature.PlaceByConvention(true);
  return signature;
}

Target ProbeFile::Plan(const Function& function, std::string_view provider,
                       const Prototype* typed) {
  const SymbolParts parts = SplitSymbol(function.symbol);
  const std::span<const Symbol> named = binary_->FunctionsAt(function.address);
  Target target{
      .group = {.kind = abi::GroupKind::kFunction,
                .provider = std::string(provider),
                .name = function.name,
                .symbol = std::string(function.resolver != 0 ? function.symbol : named[0].name),
                .signature = parts.stem.starts_with("_Z")
                                 ? WithoutUnwrittenScopes(Demangle(parts.stem))
                                 : ""},
      .why_not = function.why_not};
  if (!target.why_not.empty()) return target;
  const Range around =
      binary_->RangeAround(function.address).value_or(Range{0, function.address + 1});
  const Result<CodeMap> code = CodeMap::Read(*binary_, {function.address, around.end});
  if (!code) {
    target.why_not = code.error().message;
    return target;
  }

  Result<std::optional<Signature>> read = SignatureOf(function, *code, typed, target.remarks);
  if (!read) {
    target.why_not = read.error().message;
    return target;
  }
  std::optional<Signature>& signature = *read;
  target.has_types = signature.has_value();
  if (signature) {
    for (const Symbol& symbol : named)
      secrets_->Withhold(SplitSymbol(symbol.name).stem, *signature);
    target.group.signature = signature->Text(function.name);
    target.group.file = signature->file;
    target.group.line = signature->line;
  }
  if (const std::vector<std::string> others = OtherNames(function); !others.empty()) {
    target.remarks.push_back(
        fmt::format("its code is also that of {}{}, whose calls look the same",
                    fmt::join(std::span(others).first(std::min(others.size(), kNamesShown)), ", "),
                    others.size() > kNamesShown ? " and more" : ""));
  }
  // A function's compiled-in probes are SDT probes too, but readers know how those nest.
  const SdtPlaces none;
  PlaceFunctionSites(*binary_, *code, signature.value_or(Signature()),
                     IsCompiledIn(target) ? none : sdt_places_, table_, target);
  return target;
}

Result<std::vector<Target>> ProbeFile::PlanAll(std::string_view glob,
                                               std::span<const Function> found,
                                               std::string_view provider, const Prototype* typed) {
  std::vector<Target> targets;
  targets.reserve(found.size());
  for (const Function& function : found) targets.push_back(Plan(function, provider, typed));
  if (targets.empty()) targets = FindInlined(glob, provider);
  if (targets.empty()) return tl::unexpected(NotFound(glob));
  return targets;
}

Result<std::vector<Target>> ProbeFile::FindDeclared(std::string_view text,
                                                    std::string_view provider) {
  const Result<Prototype> prototype = ParsePrototype(text, table_);
  const std::string name(prototype ? prototype->name : DeclaredName(text));
  std::vector<Function> found = functions::FindFunctions(*binary_, name);
  const auto narrow = [&](auto fits) {
    std::vector<Function> rest;
    std::ranges::copy_if(found, std::back_inserter(rest), fits);
    if (rest.empty()) return false;
    found = std::move(rest);
    return true;
  };
  const auto is_described_so = [&](const Function& one) {
    const Die die = DescriptionAt(one.address, one.symbol);
    return die && !HasTooManyParameters(die) &&
           HaveSameParameters(text, ReadSignature(types(), die, true).Text(name), true);
  };
  const auto is_mangled_so = [&](const Function& one) {
    return one.symbol.starts_with("_Z") && HaveSameParameters(text, Stem(one), false);
  };
  const bool is_cxx = !found.empty() && found[0].symbol.starts_with("_Z");
  // As `list` shows it, it can have types that only the debug information knows.
  if ((is_cxx || !prototype) && narrow(is_described_so)) {
    if (!prototype || OnlyChooses(prototype->signature))
      return PlanAll(name, found, provider, nullptr);
  } else if (!prototype) {
    return tl::unexpected(prototype.error());
  } else if (AreOverloads(found) && !narrow(is_mangled_so)) {
    narrow(
        [&](const Function& one) { return CountParameters(Stem(one)) == CountParameters(text); });
    if (AreOverloads(found)) {
      return Fail(
          "{} is overloaded in {}, and the prototype does not choose one; use a symbol such as {} "
          "as its name",
          name, binary_->path(), found[0].symbol);
    }
  }
  return PlanAll(name, found, provider, &*prototype);
}

Result<std::vector<Target>> ProbeFile::FindFunctions(std::string_view what,
                                                     std::string_view provider) {
  const std::vector<Function> found = functions::FindFunctions(*binary_, what);
  if (found.empty() && what.find('(') != std::string_view::npos && !what.ends_with("operator()"))
    return FindDeclared(what, provider);
  return PlanAll(what, found, provider, nullptr);
}

std::vector<Target> ProbeFile::FindInlined(std::string_view glob, std::string_view provider) {
  std::map<std::string, std::pair<Die, size_t>> inlined;
  DwarfIndex& index = types().index();
  index.ForEachInlined([&](const Die& function, size_t copies) {
    std::string name = index.QualifiedName(function);
    if (GlobNames(glob, name))
      inlined.try_emplace(std::move(name), function, 0).first->second.second += copies;
  });
  for (const Function& function :
       inlined.empty() ? std::vector<Function>() : functions::FindFunctions(*binary_, glob))
    inlined.erase(function.name);
  std::vector<Target> targets;
  targets.reserve(inlined.size());
  for (const auto& [name, found] : inlined) {
    targets.push_back({.group = {.kind = abi::GroupKind::kFunction,
                                 .provider = std::string(provider),
                                 .name = name},
                       .why_not = fmt::format(
                           "it exists only inlined, in {} place{}; probe a caller, or build with "
                           "weft-cc and mark it WEFT_FUNCTION",
                           found.second, found.second == 1 ? "" : "s")});
  }
  return targets;
}

std::vector<Target> ProbeFile::FindCallees(uint32_t key, std::string_view provider) {
  if (!by_key_) {
    by_key_.emplace();
    for (const Symbol& symbol : binary_->functions()) {
      if (!symbol.is_ifunc && &symbol == binary_->FunctionsAt(symbol.address).data())
        by_key_->emplace(abi::SymbolKey(symbol.name), &symbol);
    }
  }
  std::vector<Target> targets;
  for (auto [next, last] = by_key_->equal_range(key); next != last; ++next) {
    const Symbol& symbol = *next->second;
    const SymbolParts parts = SplitSymbol(symbol.name);
    if (parts.kind == SymbolParts::Kind::kCold) continue;
    targets.push_back(Plan({FunctionName(parts.stem), symbol.name, symbol.address, parts.kind},
                           provider, nullptr));
  }
  return targets;
}

Error ProbeFile::NotFound(std::string_view glob) {
  std::vector<std::string> names;
  names.reserve(binary_->functions().size());
  for (const Symbol& symbol : binary_->functions())
    names.push_back(FunctionName(SplitSymbol(symbol.name).stem));
  std::string message = fmt::format("{} has no function {}", binary_->path(), glob);
  if (binary_->Mentions(glob))
    return {message + "; it takes that from a library, so name the library instead"};
  if (binary_->is_stripped()) {
    message += fmt::format(
        ": it is stripped, so only what it exports has a name; {}",
        binary_->debug_trouble().empty()
            ? "install its debug package, or name a folder of debug files in WEFT_DEBUG_PATH"
            : binary_->debug_trouble());
  }
  const std::string near = Suggestion(NearNames(names, glob));
  return {message + (!near.empty() || binary_->is_stripped()
                         ? near
                         : fmt::format("; `tracectl list {}` shows what it has", binary_->path()))};
}

Result<std::vector<Target>> ProbeFile::FindSdtProbes(std::string_view provider,
                                                     std::string_view what) {
  std::optional<Prototype> prototype;
  const std::string_view glob = what.substr(0, what.find('('));
  if (glob != what) {
    WEFT_TRY_VALUE(parsed,
                   ParsePrototype(fmt::format("probe{}", what.substr(glob.size())), table_));
    prototype = std::move(parsed);
  }
  WEFT_TRY_VALUE(elf, sdt::ElfFile::Open(binary_->OpenPath(), binary_->path()));
  std::map<std::string, std::vector<sdt::Note>> probes;
  std::vector<std::string> names;
  for (sdt::Note& note : sdt::ReadNotes(elf)) {
    names.push_back(note.provider + ":" + note.name);
    if (GlobMatches(provider, note.provider) && GlobMatches(glob, note.name))
      probes[names.back()].push_back(std::move(note));
  }
  if (names.empty()) return Fail("{} has no SDT probes", binary_->path());
  if (probes.empty()) {
    const std::string wanted = fmt::format("{}:{}", provider, glob);
    std::string near = Suggestion(NearNames(names, wanted));
    if (near.empty()) near = Suggestion(NearNames(names, glob));
    if (near.empty()) near = fmt::format("; `tracectl list {}` shows what it has", binary_->path());
    return Fail("{} has no SDT probe {}{}", binary_->path(), wanted, near);
  }
  std::vector<Target> targets;
  targets.reserve(probes.size());
  for (const auto& [name, notes] : probes)
    targets.push_back(
        PlaceSdtSites(*binary_, notes, prototype ? &prototype->signature : nullptr, table_));
  return targets;
}

}  // namespace weft::functions
