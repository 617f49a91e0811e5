#pragma once

#include <poll.h>

#include <vector>

namespace weft {

// Something that delivers events to a sink, through its Declarations, when it is asked to. Whoever
// owns the sink asks each of its sources in turn, and then advances it.
class EventSource {
 public:
  virtual ~EventSource() = default;

  // Descriptors that are readable when Service has something to do at once.
  virtual void AddDescriptors(std::vector<pollfd>& descriptors) const = 0;
  // Delivers what is ready or, with `flush`, all that was captured before this call. Returns
  // whether there was much to do.
  virtual bool Service(bool flush) = 0;
  // Turns all its probes off, and delivers what is left.
  virtual void Finish() = 0;
};

}  // namespace weft
