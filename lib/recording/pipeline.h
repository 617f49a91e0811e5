#pragma once

#include <unordered_set>
#include <vector>

#include "probes/payload_encoder.h"
#include "recording/clock_map.h"
#include "recording/module_catalog.h"

namespace weft::recording {

// What all processes of a recording share.
struct Pipeline {
  Pipeline(const Options& options, ModuleCatalog& catalog, Declarations& declarations)
      : options(options),
        catalog(catalog),
        declarations(declarations),
        sink(declarations.sink()),
        packet(kMaxPacketContent) {}

  // Tells the user and the trace, unless that was said before.
  void Notice(const std::string& text);

  const Options& options;
  ModuleCatalog& catalog;
  Declarations& declarations;
  TraceSink& sink;
  ClockMap& clock = SharedClockMap();
  probes::PayloadEncoder encoder;
  std::vector<uint8_t> packet;
  std::unordered_set<std::string> notices;
  bool met_events = false;
};

}  // namespace weft::recording
