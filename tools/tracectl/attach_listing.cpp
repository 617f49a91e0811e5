#include "tracectl/attach_listing.h"

#include <algorithm>
#include <cstdio>
#include <set>

#include "attach/probe_spec.h"
#include "base/terminal_text.h"
#include "functions/probe_file.h"
#include "schema/value_json.h"
#include "tracectl/command.h"

namespace weft::tracectl {
namespace {

using functions::Target;

bool IsSdt(const Target& target) { return target.group.kind == abi::GroupKind::kEvent; }

std::string AsText(const Target& target) {
  const abi::ProbeGroup& group = target.group;
  std::string line =
      fmt::format("{}{}:{}", IsSdt(target) ? "sdt:" : "", group.provider, group.name);
  if (!group.signature.empty()) line += "  " + group.signature;
  if (!group.file.empty()) line += fmt::format("  {}:{}", group.file, group.line);
  const functions::SymbolParts parts = functions::SplitSymbol(group.symbol);
  if (parts.kind == functions::SymbolParts::Kind::kClone)
    line += fmt::format("  [clone {}]", parts.suffix);
  if (IsSdt(target) && !target.sites.empty() && target.sites[0].semaphore != 0)
    line += "  [semaphore]";
  if (!target.why_not.empty()) line += "  cannot be probed: " + target.why_not;
  std::string text = Printable(line) + "\n";
  for (const std::string& remark : target.remarks)
    text += fmt::format("    {}\n", Printable(remark));
  return text;
}

std::string AsJson(const Target& target, const functions::Binary& binary) {
  const abi::ProbeGroup& group = target.group;
  std::string line;
  const auto add = [&line](const char* before, std::string_view text) {
    line += before;
    AppendJsonString(line, text);
  };
  add("{\"name\":", group.provider + ":" + group.name);
  add(",\"kind\":", IsSdt(target) ? "sdt" : "function");
  add(",\"symbol\":", group.symbol);
  add(",\"signature\":", group.signature);
  add(",\"file\":", group.file);
  add(",\"why_not\":", target.why_not);
  line +=
      fmt::format(",\"line\":{},\"can_probe\":{},\"fields\":[", group.line, !target.sites.empty());
  for (const abi::Argument& argument :
       target.sites.empty() ? std::vector<abi::Argument>() : target.sites[0].probe.arguments) {
    add(line.ends_with('[') ? "{\"name\":" : ",{\"name\":", argument.name);
    add(",\"type\":", argument.type_name);
    line += '}';
  }
  line += "],\"sites\":[";
  for (const functions::Site& site : target.sites) {
    constexpr const char* kRoles[] = {"event", "entry", "return", "tail"};
    line +=
        fmt::format(R"({}{{"role":"{}","address":{},"offset":{},"stepped":{}}})",
                    line.ends_with('[') ? "" : ",",
                    site.is_loop ? "loop" : kRoles[static_cast<size_t>(site.probe.role)],
                    site.address, binary.FileOffset(site.address).value_or(0), !site.is_emulated);
  }
  line += "],\"remarks\":[";
  for (const std::string& remark : target.remarks) add(line.ends_with('[') ? "" : ",", remark);
  return line + "]}\n";
}

// Globs of functions that take in all that the selector does, so that no others need be studied.
std::vector<std::string> GlobsOf(const EventSelector& selector, const std::string& provider) {
  const auto names_events = [](std::string pattern) {
    for (size_t at = 0; (at = pattern.find("::")) != std::string::npos;) pattern.erase(at, 2);
    return pattern.find(':') != std::string::npos;
  };
  std::vector<std::string> globs;
  for (std::string glob : selector.include) {
    if (glob.starts_with(provider + ":") && !glob.starts_with(provider + "::")) {
      glob.erase(0, provider.size() + 1);
      // From its first star on, it may be about the suffix.
      if (const size_t star = glob.find('*'); star != std::string::npos) glob.resize(star + 1);
      if (glob.ends_with(":entry")) glob.resize(glob.rfind(':'));
    }
    if (names_events(glob)) return {"*"};
    globs.push_back(std::move(glob));
  }
  return globs.empty() ? std::vector<std::string>{"*"} : globs;
}

}  // namespace

Result<int> ListAttachable(const std::string& name, const EventSelector& selector, bool json) {
  const attach::ProbeSpec spec{
      access(name.c_str(), F_OK) == 0 && name.find('/') == std::string::npos ? "./" + name : name};
  WEFT_TRY_VALUE(found, attach::FindFile(spec, 0));
  if (!found)
    return Fail(
        "cannot open {}: there is no such file here, among the system's libraries or on the PATH",
        name);
  const std::string provider = spec.Provider(found->path);
  WEFT_TRY_VALUE(file, functions::ProbeFile::Open(std::move(found->fd), found->path, "",
                                                  probes::Deref::kDefault));

  std::set<std::tuple<bool, std::string, std::string>> lines;
  std::optional<Error> error;
  bool has_types = false;
  const auto add = [&](const Result<std::vector<Target>>& targets) {
    if (!targets && !error) error = targets.error();
    for (const Target& target : targets ? std::span(*targets) : std::span<const Target>()) {
      const EventRole role = IsSdt(target) ? EventRole::kPlain : EventRole::kEntry;
      if (!selector.Selects(
              {.provider = target.group.provider, .subject = target.group.name, .role = role}))
        continue;
      has_types |= target.has_types && (!IsSdt(target) || lines.empty());
      lines.emplace(IsSdt(target), target.group.name,
                    json ? AsJson(target, file->binary()) : AsText(target));
    }
  };
  for (const std::string& glob : GlobsOf(selector, provider)) {
    add(file->FindFunctions(glob, provider));
    if (glob.find('*') != std::string::npos) add(file->FindInlined(glob, provider));
  }
  add(file->FindSdtProbes("*", "*"));
  if (lines.empty())
    return tl::unexpected(error.value_or(Error{fmt::format("no probe of {} is selected", name)}));
  for (const auto& line : lines) std::fputs(std::get<2>(line).c_str(), stdout);
  if (std::fflush(stdout) != 0) return FailErrno("cannot write the list");
  if (file->binary().is_stripped())
    PrintMessage(
        fmt::format("{} is stripped, so only the functions that it exports are known", name));
  if (!has_types)
    PrintMessage(fmt::format("{}: types are not shown: {}", name, file->WhyUntyped()));
  return 0;
}

}  // namespace weft::tracectl
