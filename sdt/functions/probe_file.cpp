#include "functions/probe_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "abi/secrets.h"
#include "base/glob.h"
#include "functions/dwarf_signature.h"
#include "functions/function_sites.h"
#include "functions/sdt_sites.h"
#include "functions/secrets.h"
#include "sdt/module_files.h"

namespace weft::functions {
namespace {

std::string Suggestion(const std::vector<std::string>& near) {
  return near.empty() ? "" : fmt::format("; did you mean {}?", fmt::join(near, " or "));
}

// Names at one address that are not just spellings of one function.
std::vector<std::string> OtherNames(const Binary& binary, const Function& function) {
  std::vector<std::string> others;
  const std::string own = FunctionName(SplitSymbol(function.symbol).stem);
  for (const Symbol& symbol : binary.FunctionsAt(function.address)) {
    std::string name = FunctionName(SplitSymbol(symbol.name).stem);
    if (name != own && !name.starts_with("__") && !name.starts_with("_IO_") &&
        std::ranges::count(others, name) == 0) {
      others.push_back(std::move(name));
    }
  }
  return others;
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
  if (const Result<sdt::ElfFile> elf = sdt::ElfFile::Open(binary->OpenPath(), binary->path())) {
    image = sdt::ReadModuleImage(*elf, binary->path()).value_or(image);
    for (const sdt::ElfFile::Section& section : elf->Sections(abi::kSecretsSection))
      secrets += section.bytes;
  }
  WEFT_TRY_VALUE(table, probes::ProbeTable::Parse(image));
  return std::unique_ptr<ProbeFile>(
      new ProbeFile(std::move(binary), std::move(table), secrets, deref));
}

DwarfTypes& ProbeFile::types() {
  if (!types_) {
    index_ = std::make_unique<DwarfIndex>(binary_->dwarf());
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
         "type "
         "a prototype, as in FILE:'long f(int n, char *s)'";
}

Target ProbeFile::Plan(const Function& function, std::string_view provider,
                       const Signature* typed) {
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

  const auto find = [&](uint64_t address) {
    const Result<Die> found = types().index().FunctionAt(address, parts.stem);
    if (!found) unit_trouble_ = found.error().message;
    // An assembler describes no types.
    return found && *found && types().index().HasTypes(*found) ? *found : Die();
  };
  const bool is_clone = function.kind != SymbolParts::Kind::kWhole;
  std::optional<Signature> signature;
  if (typed != nullptr) {
    signature = *typed;
    if (is_clone) {
      for (Value& parameter : signature->parameters) parameter.place = {};
      signature->doubts_result = true;
    }
  } else if (const Die die = find(function.address)) {
    signature = ReadPlacedSignature(types(), die, *code, is_clone);
    if (const size_t copies = types().index().InlinedCopies(die);
        copies != 0 && function.kind != SymbolParts::Kind::kPart)
      target.remarks.push_back(
          fmt::format("it is also inlined in {} place{}, whose calls are not seen", copies,
                      copies == 1 ? "" : "s"));
  } else if (function.resolver != 0) {
    // A resolver returns a pointer to such a function.
    if (const Die type = Peel(Peel(find(function.resolver).type()).die.type()).die;
        type.tag() == DW_TAG_subroutine_type) {
      signature = ReadSignature(types(), type, false);
      signature->PlaceByConvention(true);
    }
  }
  target.has_types = signature.has_value();
  if (signature) {
    for (const Symbol& symbol : named)
      secrets_->Withhold(SplitSymbol(symbol.name).stem, *signature);
    target.group.signature = signature->Text(function.name);
    target.group.file = signature->file;
    target.group.line = signature->line;
  }
  if (const std::vector<std::string> others = OtherNames(*binary_, function);
      !others.empty() && function.resolver == 0) {
    constexpr size_t kShown = 4;
    target.remarks.push_back(
        fmt::format("its code is also that of {}{}, whose calls look the same",
                    fmt::join(std::span(others).first(std::min(others.size(), kShown)), ", "),
                    others.size() > kShown ? " and more" : ""));
  }
  PlaceFunctionSites(*binary_, *code, signature.value_or(Signature()), table_, target);
  return target;
}

Result<std::vector<Target>> ProbeFile::FindFunctions(std::string_view what,
                                                     std::string_view provider) {
  std::vector<Function> found = functions::FindFunctions(*binary_, what);
  std::optional<Prototype> prototype;
  if (found.empty() && what.find('(') != std::string_view::npos && !what.ends_with("operator()")) {
    WEFT_TRY_VALUE(parsed, ParsePrototype(what, table_));
    prototype = std::move(parsed);
    what = prototype->name;
    found = functions::FindFunctions(*binary_, what);
    const auto stem = [](const Function& one) { return Demangle(SplitSymbol(one.symbol).stem); };
    for (const Function& function : found) {
      if (function.symbol.starts_with("_Z") && stem(function) != stem(found[0])) {
        return Fail(
            "{} is overloaded in {}, so one prototype cannot fit; use a symbol such as {} as its "
            "name",
            what, binary_->path(), function.symbol);
      }
    }
  }
  std::vector<Target> targets;
  targets.reserve(found.size());
  for (const Function& function : found)
    targets.push_back(Plan(function, provider, prototype ? &prototype->signature : nullptr));
  if (targets.empty()) targets = FindInlined(what, provider);
  if (targets.empty()) return tl::unexpected(NotFound(what));
  return targets;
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
