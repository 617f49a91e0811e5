/* A library to load. NAME is that of its inner function. */
#ifndef NAME
#define NAME alpha
#endif

__attribute__((noinline)) long NAME(long n) { return n + sizeof __func__; }

__attribute__((constructor, noinline)) static void loaded(void) { __asm__ volatile(""); }

long work(long n) { return NAME(n) + 1; }
