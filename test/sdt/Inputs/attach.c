// attach OBJECT PROGRAM: runs PROGRAM with libbpf attached to its probes, and prints what they saw.

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  struct bpf_object* object = argc == 3 ? bpf_object__open(argv[1]) : NULL;
  int gate[2];
  if (object == NULL || bpf_object__load(object) != 0 || pipe(gate) != 0) return 1;
  const pid_t child = fork();
  if (child == 0) {
    char go = 0;
    close(gate[1]);
    if (read(gate[0], &go, 1) == 1) execl(argv[2], argv[2], NULL);
    _exit(1);
  }

  const char* probes[][2] = {{"app", "Work__entry"}, {"own", "work"}, {"app", "Work__return"}};
  const struct bpf_program* program = bpf_object__find_program_by_name(object, "hit");
  for (int i = 0; i < 3; ++i) {
    LIBBPF_OPTS(bpf_usdt_opts, options, .usdt_cookie = i);
    if (!bpf_program__attach_usdt(program, child, argv[2], probes[i][0], probes[i][1], &options)) {
      return 1;
    }
  }
  int status = 1;
  if (write(gate[1], "", 1) != 1 || waitpid(child, &status, 0) != child) return 1;
  for (int i = 0; i < 3; ++i) {
    long seen[2] = {0};
    bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, "seen"), &i, seen);
    printf("%s %ld %#lx\n", probes[i][1], seen[0], seen[1]);
  }
  return status != 0;
}
