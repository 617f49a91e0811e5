// A hand-written event's C strings arrive whole at every length and alignment, up against the end
// of memory, and beside each other. Each CPU has assembly for this.
// RUN: %cc -O2 %s -o %t && %capture -e own:texts -- %t > %t.printed
// RUN: %events | sed 's/.* own:texts //' | diff %t.printed -

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <weft/trace.h>

enum { kSize = 65536 };

static void show(const char* first, int n, const char* second) {
  WEFT_TRACE(own, texts, first, n, second);
  printf("first=\"%s\", n=%d, second=\"%s\"\n", first, n, second);
}

static const char* fill(char* end, int length) {
  for (int i = 1; i <= length; ++i) end[-i] = (char)('a' + (length + i) % 26);
  *end = '\0';
  return end - length;
}

int main(void) {
  char* memory = mmap(NULL, 2 * kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory + kSize, kSize, PROT_NONE);
  for (int length = 0; length <= 1020; length += length < 40 || length > 920 ? 1 : 41) {
    for (int gap = 0; gap < 9; ++gap) {
      memset(memory, 0, 2048);
      show(fill(memory + kSize - 1 - gap, length), gap, fill(memory + 100 + gap, length % 23));
      show(fill(memory + 100, gap), gap, fill(memory + 4096 + gap, length));
    }
  }
  return 0;
}
