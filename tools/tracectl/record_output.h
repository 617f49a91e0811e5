#pragma once

#include <functional>
#include <string>
#include <vector>

#include "net/relay.h"
#include "tracectl/command.h"

namespace weft::tracectl {

// Where `record` writes: a folder or a relay.
class RecordOutput {
 public:
  // -o comes before `others`, and a relay's options after.
  std::vector<Option> Around(std::vector<Option> others);

  // `words` are the command's, if there is one. `may_block` and `must_block` are for a relay that
  // is slower than the program.
  Result<std::unique_ptr<TraceSink>> Open(uint64_t start_time,
                                          const std::vector<std::string>& words, bool may_block,
                                          bool must_block,
                                          std::function<void(const std::string&)> report);
  // In nanoseconds, or 0 without --live.
  uint64_t live_timer() const { return uint64_t{relay_.live_timer_us} * 1000; }
  const std::string& location() const { return location_; }

 private:
  std::string location_ = "weft.trace";
  net::RelayTarget relay_;
};

}  // namespace weft::tracectl
