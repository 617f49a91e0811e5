#include "attach/system_calls.h"

#include <asm/unistd.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include <algorithm>
#include <sstream>

#include "base/file.h"
#include "base/glob.h"

namespace weft::attach {
namespace {

// The folder of tracefs. Where that is not mounted, a mount of its own that nobody else sees.
std::string TracingFolder() {
  if (access("/sys/kernel/tracing/events", F_OK) == 0) return "/sys/kernel/tracing";
  static const ScopedFd mount = [] {
    const ScopedFd context(fsopen("tracefs", FSOPEN_CLOEXEC));
    if (!context || fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
      return ScopedFd();
    return ScopedFd(fsmount(context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY));
  }();
  return fmt::format("/proc/self/fd/{}", mount.get());
}

// Such as "const char * filename". Nothing if the kernel does not say.
std::optional<std::vector<std::string>> ReadParameters(std::string_view name) {
  for (const std::string& known :
       {std::string(name), fmt::format("new{}", name), fmt::format("{}64", name)}) {
    const Result<std::string> format =
        ReadFile(fmt::format("{}/events/syscalls/sys_enter_{}/format", TracingFolder(), known));
    if (!format) continue;
    std::vector<std::string> parameters;
    std::istringstream lines(
        format->substr(std::min(format->find("__syscall_nr"), format->size())));
    for (std::string line; std::getline(lines, line);) {
      const size_t begin = line.find("field:");
      if (begin != std::string::npos && line.find("__data_loc") == std::string::npos)
        parameters.push_back(line.substr(begin + 6, line.find(';') - begin - 6));
    }
    return parameters;
  }
  return std::nullopt;
}

functions::Value ParseParameter(const std::string& declaration, probes::ProbeTable& table) {
  const std::string name = declaration.substr(declaration.find_last_of(" *") + 1);
  // A buffer need not end in a NUL, and may not have been filled yet.
  const bool is_text =
      declaration.find("char") != std::string::npos && name.find("buf") == std::string::npos &&
      (declaration.starts_with("const") || name.ends_with("name")) && !name.ends_with("_ptr");
  const bool is_address = !is_text && declaration.find('*') != std::string::npos;
  for (const std::string& tried :
       {is_address ? "void *" + name : declaration, "unsigned long " + name}) {
    const Result<functions::Prototype> parsed =
        functions::ParsePrototype(fmt::format("f({})", tried), table);
    if (parsed && parsed->signature.parameters.size() == 1) return parsed->signature.parameters[0];
  }
  return {name};
}

// syscall_entry_NAME, with the parameters that the kernel's own tracing describes, or
// syscall_exit_NAME with `ret`.
functions::Target DescribeSystemCall(std::string_view name, bool is_exit,
                                     probes::ProbeTable& table) {
  functions::Target target{
      .group = {.name = fmt::format("syscall_{}_{}", is_exit ? "exit" : "entry", name)},
      .sites = {{}}};
  std::vector<std::string> declarations = {"long ret"};
  if (!is_exit) {
    declarations = ReadParameters(name).value_or(std::vector<std::string>{
        "long arg1", "long arg2", "long arg3", "long arg4", "long arg5", "long arg6"});
  }
  const std::span<const isa::Register> registers =
      is_exit ? std::span(&isa::kMachine.system_call_result, 1)
              : isa::kMachine.system_call_arguments;
  for (size_t i = 0; i < std::min(declarations.size(), registers.size()); ++i)
    AddValue(target.sites[0], ParseParameter(declarations[i], table),
             {false, {{0, 8, {.base = registers[i]}}}}, table);
  return target;
}

}  // namespace

std::span<const SystemCall> AllSystemCalls() {
  static constexpr SystemCall kAll[] = {
#include "system_call_names.inc"
  };
  return kAll;
}

SystemCallProbes::SystemCallProbes(Program& program, SiteCatalog& sites)
    : program_(program), catalog_(sites), types_(std::move(*probes::ProbeTable::Parse({}))) {}

Result<> SystemCallProbes::Set(const std::vector<Rule>& rules, bool links) {
  if (links && !rules.empty() && link_.descriptors.empty()) {
    WEFT_TRY_VALUE(link, program_.AttachToSystemCalls());
    link_ = std::move(link);
  }
  for (const SystemCall& call : AllSystemCalls()) {
    for (uint32_t is_exit = 0; is_exit < 2 && call.number < kWeftMaxSystemCalls; ++is_exit) {
      const auto names = [&](const std::string& glob) { return GlobMatches(glob, call.name); };
      std::vector<EventRule> takers;
      for (const Rule& one : rules) {
        if ((is_exit ? one.takes_exit : one.takes_entry) && names(one.rule.pattern) &&
            std::ranges::none_of(one.rule.exclusions, names))
          takers.push_back({.filter = one.rule.filter});
      }
      const uint32_t control = kWeftFirstSystemCall + 2 * call.number + is_exit;
      auto& [known, site] = sites_[control];
      if (!takers.empty() && takers != known) {
        const auto target =
            std::make_shared<functions::Target>(DescribeSystemCall(call.name, is_exit, types_));
        WEFT_TRY_VALUE(number, catalog_.Enter({nullptr, &types_, target, target->sites.data(),
                                               std::make_shared<std::vector<EventRule>>(takers)},
                                              {}));
        known = takers;
        site = number;
      }
      program_.controls()[control] = takers.empty() ? 0 : site;
    }
  }
  if (rules.empty()) Unlink();
  return {};
}

}  // namespace weft::attach
