// What a recording needs of probes that are attached from outside, which sdt/attach provides.
#pragma once

#include <sys/types.h>

#include <functional>

#include "schema/declarations.h"
#include "schema/event_source.h"

namespace weft::recording {

class Attacher : public EventSource {
 public:
  using Notice = std::function<void(const std::string&)>;

  // Finds what would make the recording useless, before the sink is opened. `pid` is the process
  // that is to be recorded, or 0.
  virtual Result<> Prepare(pid_t pid) = 0;
  virtual Result<> Start(Declarations& declarations, Notice notice) = 0;
  // The command, before it calls exec.
  virtual void OnLaunch(pid_t child) = 0;

  // Whether there is a process left that could make events.
  virtual bool IsActive() const = 0;
  // Whether a pattern of the rules names any of its probes.
  virtual bool HasProbeFor(const std::string& pattern) const = 0;
  // Once it has finished: why it has delivered no event, or else empty.
  virtual std::string WhyEmpty() const = 0;
};

}  // namespace weft::recording
