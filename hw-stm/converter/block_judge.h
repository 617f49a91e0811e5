// Decides which of a channel's events can be believed, and whose they are, and counts the rest.
//
// A block whose sum agrees with its closing mark is whole. Otherwise it is taken in *runs*, between
// the breaks that the stream has reported. A run is a thread's if it touches one of that thread's
// marks, or lies between two of them. A block that is wrong with no break to explain it is dropped.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "abi/stm_record.h"
#include "converter/held_event.h"
#include "converter/thread_order.h"

namespace weft::stm {

using abi::stm::Mark;

// The events of a channel since its last mark.
struct Block {
  std::optional<Mark> opening;
  std::vector<HeldEvent> events;
  std::vector<uint32_t> words;
  bool ends_in_break = true;
  bool is_suspect = false;  // It has something that no writer sends, so only its sum can clear it.
};

// What a recorder has noted of a lane at the end: as good as a mark.
struct LastMark {
  Mark mark{};
  uint32_t channel = 0;
  bool is_last_owner = false;  // No image has had the channel since.
  bool is_only_owner = false;  // Nor before.
  bool is_certain = false;     // Its image wrote to this capture, even if no mark of it is left.
};

class EventHandler {
 public:
  virtual ~EventHandler() = default;

  virtual void OnModule(const abi::stm::ModuleRecord& module) = 0;
  // Before the events and gaps that it vouches for.
  virtual void OnMark(const Mark& mark) = 0;
  // A thread's times rise in the order of the stream. 8 bytes past `words` can be read.
  virtual void OnEvents(const Mark& owner, std::span<const HeldEvent> events,
                        const uint32_t* words) = 0;
  // `begin` is 0 if no earlier event is known, and `lost` if the number is not.
  virtual void OnGap(uint64_t image, uint64_t begin, uint64_t end, uint64_t lost) = 0;
  // There has been a break at about this time, on any channel.
  virtual void OnBreak(uint64_t begin, uint64_t end) = 0;
};

class BlockJudge {
 public:
  BlockJudge(EventHandler& handler, const std::vector<LastMark>& last_marks);

  // Each leaves the block empty. Its events have their times, and its words two spare at the end.
  void EndAtMark(Block& block, const Mark& mark);
  void EndAtEnd(Block& block, uint32_t channel);
  // For a channel whose marks do not come.
  void GiveUp(Block& block);
  // After all blocks.
  void Finish();

 private:
  using LaneKey = std::pair<uint64_t, uint16_t>;
  struct Account {
    uint64_t count = 0;  // Delivered, or reported lost.
    uint64_t time = 0;   // Of its last event or mark.
  };
  struct Ending {
    const Mark* mark = nullptr;  // The next that is known.
    bool is_adjacent = false;    // It came on this channel, with no break after the last event.
    bool owns_all = false;       // Its thread has had the channel throughout the block.
  };

  const LastMark* LastMarkOf(const Mark& mark) const;
  // Each returns the number of events that it has delivered.
  size_t Settle(Block& block, const Ending& ending);
  size_t Salvage(Block& block, const Ending& ending);
  size_t Deliver(Block& block, const Mark& owner, std::span<HeldEvent> events, uint64_t first,
                 const Mark* closing);
  void CountUpTo(const Mark& mark);

  EventHandler& handler_;
  std::map<LaneKey, LastMark> last_marks_;
  std::map<uint32_t, LaneKey> only_owners_;
  std::map<LaneKey, Account> accounts_;
  ThreadOrder order_;
};

}  // namespace weft::stm
