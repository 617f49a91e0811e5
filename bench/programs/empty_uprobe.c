// empty_uprobe FILE OFFSET COMMAND... runs the command with a uprobe whose BPF program does
// nothing.
#include <bpf/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kMultiLink = 48 };

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                  {.code = BPF_JMP | BPF_EXIT}};
  LIBBPF_OPTS(bpf_prog_load_opts, options,
              .expected_attach_type = (enum bpf_attach_type)kMultiLink);
  const uint64_t offset = strtoull(argv[2], NULL, 0);
  const struct {
    uint32_t program, target, type, flags;
    uint64_t path, offsets, semaphores, cookies;
    uint32_t count, multi_flags, pid, padding;
  } request = {.program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, 2, &options),
               .type = kMultiLink,
               .path = (uintptr_t)argv[1],
               .offsets = (uintptr_t)&offset,
               .count = 1,
               .pid = getpid()};
  const long link = syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
  // The copy stays open across exec.
  if (link >= 0 && dup((int)link) >= 0) execv(argv[3], argv + 3);
  perror("empty_uprobe");
  return 1;
}
