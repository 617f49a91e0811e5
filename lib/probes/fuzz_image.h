// For fuzzers: a module, from the distance between its flags and descriptors, and then those.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include "probes/probe_table.h"

namespace weft::probes {

inline ModuleImage TakeImage(FuzzedDataProvider& input, size_t size) {
  ModuleImage image{.path = "module", .flag_count = 2048};
  input.ConsumeData(&image.descriptors_address, sizeof(int32_t));
  image.descriptors_address = static_cast<int32_t>(image.descriptors_address);
  image.descriptors = input.ConsumeBytesAsString(size);
  return image;
}

}  // namespace weft::probes
