#include "attach/kernel_features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <linux/capability.h>
#include <sys/syscall.h>

#include <memory>

#include "attach/links.h"
#include "isa/isa.h"

namespace weft::attach {
namespace {

ScopedFd LoadEmptyProgram(uint32_t attach_type, uint32_t flags) {
  const bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
  bpf_prog_load_opts options{};
  options.sz = sizeof options;
  options.expected_attach_type = static_cast<bpf_attach_type>(attach_type);
  options.prog_flags = flags;
  return ScopedFd(
      bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "GPL", code, std::size(code), &options));
}

bool IsAdministrator() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct sets[2] = {};
  return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective >> CAP_SYS_ADMIN & 1) != 0;
}

}  // namespace

Result<KernelFeatures> ProbeKernel() {
  if (!LoadEmptyProgram(0, 0)) {
    if (errno != EPERM && errno != EACCES)
      return FailErrno("attaching needs a kernel with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS");
    const char* fix =
        IsAdministrator()
            ? "a container, a user namespace, seccomp or lockdown forbids it here; run it on the "
              "host, or in a privileged container"
            : "run it as root, as with sudo, or with CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE";
    return tl::unexpected(
        Error{fmt::format("attaching needs the privilege to load BPF programs: {}", fix), EPERM});
  }
  KernelFeatures features{.can_sleep = static_cast<bool>(LoadEmptyProgram(0, BPF_F_SLEEPABLE))};
  const char* choice = std::getenv("WEFT_ATTACH");
  if (const ScopedFd program = LoadEmptyProgram(kMultiLinkType, 0);
      program && (choice == nullptr || strcmp(choice, "perf") != 0)) {
    // Neither attaches anything. A kernel that takes -1 for a process also misses all threads but
    // the first.
    const Probe nowhere[] = {{}};
    const auto error = [&](pid_t pid) {
      return OpenMultiLink(program.get(), "/", nowhere, 0, pid) ? 0 : errno;
    };
    features.has_multi_links = error(0) == EBADF && error(-1) == EINVAL;
  }
  if (!features.has_multi_links && access("/sys/bus/event_source/devices/uprobe", F_OK) != 0)
    return Fail("attaching needs a kernel with CONFIG_UPROBE_EVENTS, and /sys mounted");
  return features;
}

uint64_t ThreadPointerOffset() {
  const std::unique_ptr<btf, decltype(&btf__free)> types(btf__load_vmlinux_btf(), btf__free);
  if (!types) return 0;
  int id = btf__find_by_name_kind(types.get(), "task_struct", BTF_KIND_STRUCT);
  uint64_t offset = 0;
  for (const char* name : isa::kMachine.thread_pointer_path) {
    const btf_type* type =
        id > 0 ? btf__type_by_id(types.get(), btf__resolve_type(types.get(), id)) : nullptr;
    id = 0;
    for (int i = 0; type != nullptr && btf_is_composite(type) && i < btf_vlen(type); ++i) {
      const btf_member& member = btf_members(type)[i];
      if (strcmp(btf__name_by_offset(types.get(), member.name_off), name) != 0) continue;
      offset += btf_member_bit_offset(type, i) / 8;
      id = static_cast<int>(member.type);
    }
  }
  return id > 0 ? offset : 0;
}

}  // namespace weft::attach
