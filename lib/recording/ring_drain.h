// Turns the records of a process's rings into packets. This is the recorder's hot loop.
#pragma once

#include <vector>

#include "recording/probe_directory.h"
#include "ring/reader.h"

namespace weft::recording {

class RingDrain {
 public:
  RingDrain(const ring::Ring& ring, uint32_t process, uint32_t cpu, uint64_t start_time)
      : reader_(ring), process_(process), cpu_(cpu), last_time_(start_time) {}

  // Returns the number of bytes taken. `tids` gets each thread that is met, not without repeats.
  // With `flush_time`, which has just passed, it also takes the sub-buffer in use.
  uint64_t Drain(Pipeline& pipeline, ProbeDirectory& directory, std::optional<uint64_t> flush_time,
                 std::vector<uint32_t>& tids);

  bool damaged() const { return reader_.damaged() || met_damage_; }

 private:
  void Encode(Pipeline& pipeline, ProbeDirectory& directory, const ring::Chunk& chunk,
              std::vector<uint32_t>& tids);
  void ReportGap(Pipeline& pipeline, uint64_t end_time);

  ring::Reader reader_;
  uint32_t process_;
  uint32_t cpu_;
  uint64_t last_time_;
  uint64_t flush_time_ = 0;  // All losses before it are reported.
  uint64_t unreported_loss_ = 0;
  uint64_t backward_steps_ = 0;
  bool met_damage_ = false;
};

}  // namespace weft::recording
