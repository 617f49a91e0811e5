#include "fleet/identity.h"

#include <gtest/gtest.h>

namespace weft::fleet {
namespace {

// Were one to change, chunks that are stored would be loaded and counted again.
TEST(Identity, IsAsInVersion1) {
  const ctf::TraceNote note{.uuid = {1}, .start_time = 5};
  EXPECT_EQ(TraceId(note), 2187796443989105991u);
  EXPECT_EQ(ChunkId(note), 10686437443836720270u);
  EXPECT_EQ(ProcessId(TraceId(note), 2), 13565831261702782605u);
  EXPECT_EQ(FunctionId({.provider = "app", .subject = "f", .span_id = 9}), 13380372129013578858u);
}

// Worked out from docs/formats/fleet.md.
TEST(Identity, OfASnapshotIsItsRecorders) {
  const ctf::TraceNote note{.uuid = {1}, .start_time = 5, .snapshot_of = 3, .snapshot_time = 8};
  EXPECT_EQ(TraceId(note), 9716440414272859555u);
  EXPECT_EQ(ChunkId(note), 14940646242557439885u);
  EXPECT_EQ(SnapshotProcessId(TraceId(note), {.pid = 7, .start_time = 4}), 10062963123172060391u);
}

}  // namespace
}  // namespace weft::fleet
