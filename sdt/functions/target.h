// What is attached to: a function or an SDT probe, with all its sites.
#pragma once

#include <set>
#include <string>

#include "functions/binary.h"
#include "functions/signature.h"

namespace weft::functions {

struct Site {
  uint64_t address = 0;
  uint64_t semaphore = 0;
  isa::Condition condition = isa::kAlways;
  bool is_emulated = false;
  // It makes no event, but says that the entry site is about to be passed again in the same call.
  bool is_loop = false;
  Cfa cfa{isa::kZero, 0};  // kZero if that is unknown.
  abi::Probe probe;
  std::vector<isa::Piece> fetches;  // The event's words, by rising offset.
  // Of a tail return: its callee's key, or else its one word is where it jumps to.
  std::optional<uint32_t> callee;
};

struct Target {
  abi::ProbeGroup group;  // Its probes are in the sites.
  std::vector<Range> ranges;
  std::vector<Site> sites;  // A function's entry is the first. None if it cannot be probed.
  // The symbols that it is known to jump to, if that hides a result.
  std::set<std::string> tail_callees;
  bool has_types = false;
  std::string why_not;
  // What a user should know: values that cannot be had, other names, inlined copies.
  std::vector<std::string> remarks;
};

// What one event can take from registers and from the stack.
inline constexpr uint32_t kMaxWordBytes = 1024;
inline constexpr size_t kMaxFetches = 192;
inline constexpr char kNoRoomRemark[] = "beyond the 128 words that an event has room for";

enum class Added { kWhole, kInPart, kNoRoom };

// Adds a value to the site's event, with whatever its pieces do not cover marked as unavailable.
Added AddValue(Site& site, const Value& value, const isa::Placement& place,
               probes::ProbeTable& table);
// "a is WHY" or "a, b are WHY". Of many, only the first are named.
std::string RemarkOn(std::span<const std::string> names, std::string_view why);

// The site as it is when the fetches in this mask have failed. Its last bit stands for the rest.
Site WithoutFetches(const Site& site, uint32_t failed, probes::ProbeTable& table);

}  // namespace weft::functions
