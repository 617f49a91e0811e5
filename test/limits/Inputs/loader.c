/* Loads each library that it is given, and calls it. */
#include <dlfcn.h>

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    long (*work)(long) = (long (*)(long))dlsym(dlopen(argv[i], RTLD_NOW), "work");
    if (work(i) != i + 1 + (long)sizeof "alpha") return 1;
  }
  return 0;
}
