// The calls of one process that are on no thread's stack, but may come back to one.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "analysis/call.h"

namespace weft::analysis {

// Calls that left a thread together, outermost first, with their arguments.
struct Strand {
  explicit Strand(std::span<const Call> ended);
  Strand(Strand&&) = default;
  Strand& operator=(Strand&&) = default;

  std::vector<Call> calls;
  std::vector<uint8_t> bytes;
  // It is known to have a stack of its own. Otherwise longjmp may have ended it for good.
  bool is_fiber = false;
};

// Holds a bounded number of calls. One that was dropped comes back as a call without an entry.
class ParkedCalls {
 public:
  void ParkCoroutine(uint64_t address, const Call& call);
  std::optional<Strand> TakeCoroutine(uint64_t address);

  // Replaces any strand whose frames it overlaps, since that stack has been reused.
  void Park(Strand strand);
  bool has_strands() const { return !strands_.empty(); }
  // The strand in which code at `frame` could be running: the nearest that reaches above it.
  const Strand* Around(uint32_t frame) const;
  Strand Take(const Strand& strand);

  const std::unordered_map<uint64_t, Strand>& coroutines() const { return coroutines_; }
  const std::map<uint32_t, Strand>& strands() const { return strands_; }

 private:
  std::unordered_map<uint64_t, Strand> coroutines_;
  std::map<uint32_t, Strand> strands_;  // By outermost frame.
  size_t strand_calls_ = 0;
};

}  // namespace weft::analysis
