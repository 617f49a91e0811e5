#pragma once

#include <cstdint>

#include "abi/module.h"

namespace weft::runtime {

// One passage through an enabled probe.
struct Hit {
  uint32_t Id() const {
    return (static_cast<uint32_t>(reinterpret_cast<uintptr_t>(flag)) + module->id_bias) / 2;
  }

  const abi::Module* module;
  abi::Flag* flag;
  uintptr_t frame;
  const uint8_t* words;
  const void* saved;  // For ReadSite.
  uint32_t words_size;
  uint32_t tid;
};

}  // namespace weft::runtime
