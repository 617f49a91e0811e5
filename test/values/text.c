// No text harms the program, or reaches a terminal as it is.
// RUN: %cc -O2 %s -o %t && %capture -e show -- %t
// RUN: %events | FileCheck %s
// RUN: %events --json | FileCheck %s --check-prefix=JSON
// RUN: babeltrace2 %t.trace 2>&1 >/dev/null | count 0

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct Label {
  char name[4];
  char rest[4];
};
volatile int sink;

__attribute__((noinline)) void show(const char* text, struct Label label) { sink = 1; }

int main(void) {
  const struct Label label = {{'a', 'b', 'c', 'd'}, "e"};
  const long page = sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(pages, 'x', page);
  munmap(pages + page, page);
  errno = EDOM;

  show(NULL, label);
  // CHECK: text=null, label={name="abcd", rest="e"}
  show(pages + page, label);
  // CHECK: text=<unreadable 0x
  // JSON:  "incomplete":{"text":"unreadable"}
  show(pages + page - 3, label);
  // CHECK: text="xxx"…,
  // JSON:  "text":"xxx…"{{.*}}"incomplete":{"text":"cut"}
  pages[256] = 0;
  show(pages, label);
  // CHECK: text="{{(x{128}x{128})}}",
  pages[256] = 'x';
  show(pages, label);
  // CHECK: text="{{(x{128}x{128})}}"…,
  show("\xff\xc3(é", label);
  // CHECK: text="\xff\xc3(é",
  // JSON:  "incomplete":{"text":"not UTF-8"}
  show("\x1b[2J\r\n", label);
  // CHECK: text="\{{x1b|e}}[2J\r\n",
  // JSON:  "text":"\u001b[2J\u000d\n"
  show((const char*)-1, label);
  // CHECK: text=<unreadable 0x{{(ffffffff)+}}>
  return *(volatile int*)&errno != EDOM;
}
