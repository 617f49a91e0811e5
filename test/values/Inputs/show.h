// How the programs of signatures.py print values, as JSON.
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <weft/trace.h>

#ifdef __SIZEOF_INT128__
typedef __int128 wide;
typedef unsigned __int128 uwide;
#else
typedef _BitInt(128) wide;
typedef unsigned _BitInt(128) uwide;
#endif

#define SHOW WEFT_NO_TRACE __attribute__((noinline)) static void

SHOW show_text(const char* text) { fputs(text, stdout); }
SHOW show_string(const char* text) { text ? printf("\"%s\"", text) : printf("null"); }
SHOW show_address(const void* address) { printf("\"0x%lx\"", (unsigned long)address); }
SHOW show_float(long double value, int bits) {
  printf("{\"hex\":\"%La\",\"bits\":%d}", value, bits);
}

SHOW show_unsigned(uwide value) {
  if (value >= 10) show_unsigned(value / 10);
  putchar('0' + (int)(value % 10));
}

SHOW show_signed(wide value) {
  if (value < 0) putchar('-');
  show_unsigned(value < 0 ? -(uwide)value : (uwide)value);
}
