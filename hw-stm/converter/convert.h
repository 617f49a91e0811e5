// From captures to a trace.
#pragma once

#include <bitset>

#include "converter/capture_reader.h"
#include "converter/event_writer.h"

namespace weft::stm {

struct Conversion {
  std::vector<CaptureFile> files;  // In the order in which they were captured.
  Notes notes;                     // Beside their own.
  std::bitset<256> ignored_masters;
  uint64_t hertz = 0;  // 0 if unknown.
  bool wants_packets = false;
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
  // The timestamps were of no use, so times are only estimates. A notice says so too.
  std::function<void()> on_rough_times = [] {};
};

// Called once the captures are known to have something to convert.
using OpenOutput = std::function<Result<Output>(uint64_t start_time, const Notes& notes)>;

Result<SinkTotals> Convert(Conversion conversion, const OpenOutput& open);
// An older trace in `folder` moves as for a recording.
Result<SinkTotals> ConvertToFolder(Conversion conversion, const std::string& folder);

}  // namespace weft::stm
