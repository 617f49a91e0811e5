#include "functions/function_search.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/glob.h"
#include "base/template_names.h"

namespace weft::functions {
namespace {

using Kind = SymbolParts::Kind;

// A word of the glob that any symbol which it names must hold, so that few need be demangled.
std::string_view RequiredWord(std::string_view glob) {
  // Mangling abbreviates or encodes these, and whatever is in brackets.
  constexpr std::string_view kEncoded =
      "std allocator basic_string basic_istream basic_ostream basic_iostream operator lambda";
  if (glob.find("operator") != std::string_view::npos) glob = glob.substr(0, glob.find("operator"));
  glob = glob.substr(0, glob.find_first_of("(<{@"));
  std::string_view longest;
  for (size_t i = 0, end = 0; i < glob.size(); i = end + 1) {
    end = std::min(glob.find_first_of(":*~\\ ", i), glob.size());
    const std::string_view word = glob.substr(i, end - i);
    if (word.size() > longest.size() && kEncoded.find(word) == std::string_view::npos)
      longest = word;
  }
  return longest;
}

std::string WithoutSpaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

// The name of its events, if the glob names it.
std::optional<std::string> Match(std::string_view glob, const Symbol& symbol,
                                 const SymbolParts& parts) {
  std::string name = FunctionName(parts.stem);
  const size_t at = glob.find('@');
  if (at != std::string_view::npos) {
    if (!GlobMatches(glob.substr(std::min(glob.find_first_not_of('@', at), glob.size())),
                     symbol.version))
      return std::nullopt;
    glob = glob.substr(0, at);
  }
  // A glob such as *get* is about names, and not about the types that a symbol encodes.
  const bool is_about_symbols = !symbol.name.starts_with("_Z") || glob.starts_with("_Z");
  bool matches =
      GlobNames(glob, name) || GlobMatches(glob, name + std::string(parts.suffix)) ||
      (is_about_symbols && (GlobMatches(glob, symbol.name) || GlobMatches(glob, parts.stem)));
  if (!matches && glob.find('(') != std::string_view::npos) {
    const std::string whole = WithoutSpaces(WithoutUnwrittenScopes(Demangle(parts.stem)));
    const std::string wanted = WithoutSpaces(WithoutUnwrittenScopes(std::string(glob)));
    matches = whole == wanted || whole == wanted + "const";
  }
  if (!matches) return std::nullopt;
  return parts.kind == Kind::kPart ? name + std::string(parts.suffix) : name;
}

void AddCandidates(const Binary& binary, const Symbol& ifunc, const std::string& name,
                   std::vector<Function>& found) {
  const size_t before = found.size();
  for (const uint64_t address : CandidatesOf(binary, ifunc))
    found.push_back({name, ifunc.name, address, Kind::kWhole, ifunc.address});
  if (found.size() == before) {
    found.push_back({name, ifunc.name, ifunc.address, Kind::kWhole, 0,
                     "it is an ifunc whose resolver names no candidates; probe one of "
                     "those by its own name"});
  }
}

}  // namespace

std::vector<uint64_t> CandidatesOf(const Binary& binary, const Symbol& ifunc) {
  const Bytes code = binary.CodeAt(ifunc.address);
  std::vector<uint64_t> addresses =
      isa::ComputedAddresses(code.first(std::min(code.size(), ifunc.size)), ifunc.address);
  std::erase_if(addresses, [&](uint64_t address) {
    const std::optional<Range> range = binary.RangeAround(address);
    return !range || (range->begin != address && binary.FunctionsAt(address).empty());
  });
  return addresses;
}

bool GlobNames(std::string_view glob, const std::string& name) {
  return GlobMatches(glob, name) ||
         (name.find('<') != std::string::npos && GlobMatches(glob, WithoutTemplateArguments(name)));
}

std::vector<Function> FindFunctions(const Binary& binary, std::string_view glob) {
  const std::string_view word = RequiredWord(glob);
  std::vector<Function> found;
  std::vector<Function> candidates;
  for (const Symbol& symbol : binary.functions()) {
    if ((!found.empty() && found.back().address == symbol.address) ||
        (symbol.name.find(word) == std::string_view::npos &&
         word.find('.') == std::string_view::npos)) {
      continue;
    }
    const SymbolParts parts = SplitSymbol(symbol.name);
    if (parts.kind == Kind::kCold && glob.find(".cold") == std::string_view::npos) continue;
    const std::optional<std::string> name = Match(glob, symbol, parts);
    if (!name) continue;
    if (symbol.is_ifunc) {
      AddCandidates(binary, symbol, *name, candidates);
    } else if (parts.kind == Kind::kCold) {
      found.push_back(
          {*name + std::string(parts.suffix), symbol.name, symbol.address, parts.kind, 0,
           fmt::format("it is no function, but a part of {}, whose probes cover it", *name)});
    } else if (symbol.name == "_start" || symbol.name == "__restore_rt") {
      found.push_back({*name, symbol.name, symbol.address, parts.kind, 0, "nothing calls it"});
    } else {
      found.push_back({*name, symbol.name, symbol.address, parts.kind});
    }
  }
  // A candidate goes by the name that programs call it by.
  std::set<uint64_t> taken;
  found.insert(found.begin(), candidates.begin(), candidates.end());
  std::erase_if(found,
                [&](const Function& function) { return !taken.insert(function.address).second; });
  return found;
}

std::vector<std::string> NearNames(std::span<const std::string> names, std::string_view wanted) {
  constexpr size_t kShown = 5;
  std::string plain(wanted.substr(0, wanted.find_first_of("(@")));
  std::erase(plain, '*');
  const size_t limit = std::clamp<size_t>(plain.size() / 3, 1, 3);
  std::set<std::tuple<size_t, size_t, std::string>> near;
  for (const std::string& whole : names) {
    const std::string name = WithoutTemplateArguments(whole);
    const size_t colon = name.rfind(':');
    size_t distance = EditDistance(plain, name, limit);
    if (colon != std::string::npos)
      distance =
          std::min(distance, EditDistance(plain, std::string_view(name).substr(colon + 1), limit));
    if (distance <= limit || (plain.size() >= 4 && name.find(plain) != std::string::npos))
      near.emplace(distance, name.size(), name);
    if (near.size() > kShown) near.erase(std::prev(near.end()));
  }
  std::vector<std::string> shown;
  shown.reserve(near.size());
  for (const auto& one : near) shown.push_back(std::get<2>(one));
  return shown;
}

}  // namespace weft::functions
