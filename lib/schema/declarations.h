// Numbers the classes and processes of one sink, for all the sources that feed it.
#pragma once

#include <unordered_map>

#include "schema/trace_sink.h"

namespace weft {

// Errors are not returned: a sink that fails goes on failing, so its owner hears at Advance.
class Declarations {
 public:
  explicit Declarations(TraceSink& sink) : sink_(sink) {}

  TraceSink& sink() const { return sink_; }

  // Declares the class, unless an equal one has been.
  uint32_t ClassId(const EventClass& event);

  // Leaves a notice if another channel has had this class's calls too.
  void ClaimCalls(const EventClass& event, uint32_t channel);

  // Returns the index of the image that `pid` runs now, and declares it unless another source has.
  // `pid` is as the consumer sees it.
  uint32_t BeginProcess(int32_t pid, ProcessInfo process);
  // The image has exited or called exec. The first source to say so counts, but a later one can
  // still add its wait status.
  void EndProcess(uint32_t index, uint64_t time, std::optional<int> wait_status);
  // A source is letting go of an image that runs on. The last one to do so counts.
  void LeaveProcess(uint32_t index, uint64_t time);
  // Each BeginProcess has one of these, once its source delivers no more of that image.
  void ReleaseProcess(uint32_t index);

 private:
  struct Image {
    int32_t pid;
    ProcessInfo info;
    uint32_t sources = 0;
  };

  TraceSink& sink_;
  std::unordered_multimap<std::string, std::pair<uint32_t, EventClass>> classes_;
  std::unordered_map<uint64_t, uint32_t> channels_;  // By span.
  bool has_shared_calls_ = false;
  std::unordered_map<uint32_t, Image> images_;
  std::unordered_map<int32_t, uint32_t> running_;
  uint32_t next_index_ = 0;
};

}  // namespace weft
