#include "ctf/lineage.h"

#include <sys/utsname.h>

#include <ctime>
#include <random>

#include "base/file.h"

namespace weft::ctf {
namespace {

int64_t Now(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

}  // namespace

// The tightest of several samples, since any one may be interrupted.
int64_t MeasureEpochOffset() {
  int64_t offset = 0;
  int64_t tightest = INT64_MAX;
  for (int i = 0; i < 10; ++i) {
    const int64_t before = Now(CLOCK_MONOTONIC);
    const int64_t real = Now(CLOCK_REALTIME);
    const int64_t width = Now(CLOCK_MONOTONIC) - before;
    if (width >= tightest) continue;
    tightest = width;
    offset = real - (before + width / 2);
  }
  return offset;
}

TraceNote DescribeTrace(uint64_t start_time, SnapshotKey snapshot) {
  TraceNote trace{.start_time = start_time,
                  .epoch_offset = MeasureEpochOffset(),
                  .snapshot_of = snapshot.recorder,
                  .snapshot_time = snapshot.time};
  std::random_device random;
  for (uint8_t& byte : trace.uuid) byte = random();
  trace.uuid[6] = (trace.uuid[6] & 0x0f) | 0x40;
  trace.uuid[8] = (trace.uuid[8] & 0x3f) | 0x80;
  trace.boot_id =
      ParseUuid(ReadFile("/proc/sys/kernel/random/boot_id").value_or("")).value_or(trace.uuid);
  if (utsname names{}; uname(&names) == 0) trace.host = names.nodename;
  return trace;
}

}  // namespace weft::ctf
