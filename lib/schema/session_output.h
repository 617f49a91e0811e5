// Where a session's traces go: a folder, or a relay. No call waits for the network.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "schema/trace_sink.h"

namespace weft {

struct FinishedRotation {
  uint64_t id = 0;
  std::string location;  // An absolute path, or a relay's URL with the path under its folder.
  std::optional<Error> error;
};

// What lets readers fit together the snapshots of one flight recorder. Zeros for any other trace.
struct SnapshotKey {
  uint64_t recorder = 0;  // Random, and the same in all its snapshots.
  uint64_t time = 0;      // It has all that was kept up to then, and only some of what came later.
};

class SessionOutput {
 public:
  virtual ~SessionOutput() = default;

  // A sink for the trace at `subfolder`, such as "ust/uid/0/64-bit" or "kernel". It lasts through
  // rotations and clears, and is closed and destroyed before this object. It does not fail when the
  // disk or the network does: it counts what it loses, tries again, and Trouble says why.
  virtual Result<std::unique_ptr<TraceSink>> OpenTrace(const std::string& subfolder,
                                                       uint64_t start_time,
                                                       SnapshotKey snapshot = {}) = 0;

  // Ends the current chunk at `time`, and returns the rotation's id, counted from 0. Earlier events
  // that are delivered afterwards still go to that chunk, until every sink has advanced to `time`.
  // Then it moves to archives/BEGIN-END-ID.
  virtual Result<uint64_t> Rotate(uint64_t time) = 0;
  virtual std::vector<FinishedRotation> TakeFinishedRotations() = 0;

  // Removes all that the current chunk holds. Events before `time` are no longer delivered.
  virtual Result<> Clear(uint64_t time) = 0;
  // Makes each trace whole, as if closed, for a session that has stopped and may start again.
  virtual Result<> Settle(uint64_t time) = 0;
  // Measures the offset to the wall clock anew, and rewrites the current chunk's metadata with it.
  virtual Result<> Regenerate() { return {}; }
  // After its sinks are closed. If the session has ever rotated, the last chunk is archived too.
  virtual Result<> Close(uint64_t time) = 0;

  // Whether anything that was delivered or asked for is not yet stored or done.
  virtual bool IsPending() const = 0;
  // Whether it is at work but falling behind, so that a source which may wait had better.
  virtual bool IsCongested() const { return false; }
  // What keeps it from storing just now, such as a relay that does not answer. Or empty.
  virtual std::string Trouble() const = 0;
  virtual std::string Location() const = 0;
};

}  // namespace weft
