#pragma once

#include <sys/auxv.h>
#include <unistd.h>

namespace weft::runtime {

// Like secure_getenv, which a program may replace with code that is not ready to run yet.
inline const char* FindVariable(const char* name) {
  if (getauxval(AT_SECURE) != 0) return nullptr;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const char* wanted = name;
    const char* at = *entry;
    for (; *wanted != '\0' && *wanted == *at; ++wanted) ++at;
    if (*wanted == '\0' && *at == '=') return at + 1;
  }
  return nullptr;
}

}  // namespace weft::runtime
