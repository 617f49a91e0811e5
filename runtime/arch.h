// Each of these files has the same few functions and constants, and an entry_*.S beside it.
#pragma once

#if defined(__x86_64__)
#include "runtime/arch_x86_64.h"
#elif defined(__i386__)
#include "runtime/arch_i386.h"
#elif defined(__aarch64__)
#include "runtime/arch_aarch64.h"
#else
#error "Weft's runtime is for x86-64, x86-32 and AArch64"
#endif
