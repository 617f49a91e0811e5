#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/result.h"
#include "schema/trace_sink.h"

namespace weft::ctf {

// A sink that writes a CTF trace into `folder`, which is empty or missing (see
// PrepareOutputFolder). `start_time` is CLOCK_MONOTONIC, and is time 0 for readers.
//
// Once a write has failed, that error is returned by every later call, Close included. Keep
// delivering packets and gaps: they are counted as lost, and Close records that count in the trace.
// The caller ignores SIGXFSZ, or a file size limit kills it before any error can be returned.
Result<std::unique_ptr<TraceSink>> CreateTraceWriter(const std::string& folder,
                                                     uint64_t start_time);

}  // namespace weft::ctf
