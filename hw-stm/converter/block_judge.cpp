#include "converter/block_judge.h"

#include <algorithm>

namespace weft::stm {
namespace {

using abi::stm::kSequenceMask;

bool IsOfSameTenure(const Mark& earlier, const Mark& later) {
  return earlier.image == later.image && earlier.lane == later.lane &&
         earlier.tenure == later.tenure && earlier.count <= later.count &&
         (later.flags & abi::stm::kOpens) == 0;
}

bool IsSummed(const Mark& mark) { return (mark.flags & abi::stm::kUnsummed) == 0; }

uint32_t SequenceOf(const Block& block, const HeldEvent& event) {
  return block.words[event.offset] >> abi::stm::kSequenceShift & kSequenceMask;
}

bool IsInSequence(const Block& block, std::span<const HeldEvent> run) {
  for (size_t i = 1; i < run.size(); ++i) {
    if (SequenceOf(block, run[i]) != ((SequenceOf(block, run[0]) + i) & kSequenceMask))
      return false;
  }
  return true;
}

void Clear(Block& block) {
  block.events.clear();
  block.words.clear();
  block.is_suspect = false;
}

}  // namespace

BlockJudge::BlockJudge(EventHandler& handler, const std::vector<LastMark>& last_marks)
    : handler_(handler) {
  for (const LastMark& last : last_marks) {
    const LaneKey key{last.mark.image, last.mark.lane};
    last_marks_[key] = last;
    if (last.is_only_owner && last.is_certain && last.mark.tenure == 1)
      only_owners_[last.channel] = key;
  }
}

const LastMark* BlockJudge::LastMarkOf(const Mark& mark) const {
  const auto found = last_marks_.find({mark.image, mark.lane});
  return found != last_marks_.end() && IsOfSameTenure(mark, found->second.mark) ? &found->second
                                                                                : nullptr;
}

size_t BlockJudge::Deliver(Block& block, const Mark& owner, std::span<HeldEvent> events,
                           uint64_t first, const Mark* closing) {
  Account& account = accounts_[{owner.image, owner.lane}];
  // Stale memory can hold events that have been read already.
  if (events.empty() || first < account.count ||
      (closing != nullptr && (first > closing->count || events.size() > closing->count - first))) {
    return 0;
  }
  // The marks around them hold a damaged timestamp in check.
  const uint64_t earliest = account.time - std::min(account.time, kMaxMapError);
  const uint64_t latest =
      closing != nullptr ? closing->time + closing->spread + kMaxMapError : INT64_MAX;
  uint64_t time = 0;
  for (HeldEvent& event : events) {
    event.time = time = std::max(
        {time + 1, earliest, event.is_timed_by_order ? event.time : std::min(event.time, latest)});
  }
  if (!order_.Fit(owner.image, owner.tid, events)) return 0;
  if (first > account.count) {
    handler_.OnGap(owner.image, std::min(account.time, events[0].time), events[0].time,
                   first - account.count);
  }
  handler_.OnEvents(owner, events, block.words.data());
  account = {first + events.size(), events.back().time};
  return events.size();
}

size_t BlockJudge::Salvage(Block& block, const Ending& ending) {
  const Mark* const opening = block.opening ? &*block.opening : nullptr;
  const Mark* const next = ending.mark;
  const Mark* const closing =
      opening != nullptr && next != nullptr && IsOfSameTenure(*opening, *next) ? next : nullptr;
  size_t delivered = 0;
  for (auto begin = block.events.begin(), end = begin; begin != block.events.end(); begin = end) {
    end = std::find_if(begin + 1, block.events.end(),
                       [](auto& event) { return event.follows_break; });
    const std::span run(begin,
                        std::find_if(begin, end, [](auto& event) { return event.may_be_garbage; }));
    if (run.empty() || !IsInSequence(block, run)) continue;
    const uint32_t sequence = SequenceOf(block, run[0]);

    if (!run[0].follows_break) {
      if (opening != nullptr && sequence == (opening->count & kSequenceMask))
        delivered += Deliver(block, *opening, run, opening->count, closing);
    } else if (end == block.events.end() && ending.is_adjacent) {
      uint64_t first = next->count - run.size();
      if (!IsSummed(*next) && sequence != (first & kSequenceMask)) --first;
      if ((next->flags & abi::stm::kOpens) == 0 && sequence == (first & kSequenceMask))
        delivered += Deliver(block, *next, run, first, next);
    } else if (ending.owns_all) {
      // The sequence tells only the least that can be missing here. The rest is counted at the end.
      const Account account = accounts_[{next->image, next->lane}];
      const uint64_t lost = (sequence - account.count) & kSequenceMask;
      const size_t count = Deliver(block, *next, run, account.count + lost, next);
      const uint64_t left = block.events.end() - begin;
      if (count != 0 && lost == 0 && next->count - account.count > left + kSequenceMask)
        handler_.OnGap(next->image, std::min(account.time, run[0].time), run[0].time, 0);
      delivered += count;
    }
  }
  return delivered;
}

size_t BlockJudge::Settle(Block& block, const Ending& ending) {
  std::vector<HeldEvent>& events = block.events;
  const bool has_break = std::ranges::any_of(events, &HeldEvent::follows_break);
  if (const std::optional<Mark>& opening = block.opening) {
    const LastMark* last = LastMarkOf(*opening);
    const Mark* closing = last != nullptr ? &last->mark : nullptr;
    const bool goes_on = ending.mark != nullptr && IsOfSameTenure(*opening, *ending.mark);
    if (goes_on) closing = ending.mark;
    if (closing != nullptr && IsSummed(*closing)) {
      const uint64_t count = closing->count - opening->count;
      if (count <= events.size() &&
          closing->sum == (count == 0 ? abi::stm::kFirstSum : events[count - 1].sum)) {
        const size_t delivered =
            Deliver(block, *opening, std::span(events).first(count), opening->count, closing);
        if (goes_on || block.is_suspect) return delivered;
        // The rest may be the next owner's.
        events.erase(events.begin(), events.begin() + static_cast<ptrdiff_t>(count));
        block.opening.reset();
        return delivered + Salvage(block, ending);
      }
      if (!has_break && events.size() >= count) return 0;
    }
    // With no break, only a new tenure or an abandoned event can explain it.
    if (!has_break && ending.is_adjacent &&
        (goes_on ? IsSummed(*closing) || events.size() + 1 < closing->count - opening->count
                 : (ending.mark->flags & abi::stm::kOpens) == 0)) {
      return 0;
    }
  }
  return block.is_suspect ? 0 : Salvage(block, ending);
}

void BlockJudge::CountUpTo(const Mark& mark) {
  Account& account = accounts_[{mark.image, mark.lane}];
  if (mark.count < account.count) return;
  if (mark.count > account.count) {
    handler_.OnGap(mark.image, account.time, std::max(account.time, mark.time),
                   mark.count - account.count);
  }
  account = {mark.count, std::max(account.time, mark.time)};
}

void BlockJudge::EndAtMark(Block& block, const Mark& mark) {
  handler_.OnMark(mark);
  const bool owns_all = block.opening && IsOfSameTenure(*block.opening, mark);
  Settle(block, {&mark, !block.ends_in_break, owns_all});
  Clear(block);
  CountUpTo(mark);
  block.opening = mark;
  if ((mark.flags & abi::stm::kCloses) != 0) block.opening.reset();
  block.ends_in_break = false;
}

void BlockJudge::EndAtEnd(Block& block, uint32_t channel) {
  const std::optional<Mark> opening = block.opening;
  const LastMark* last = opening ? LastMarkOf(*opening) : nullptr;
  if (const auto owner = only_owners_.find(channel); !opening && owner != only_owners_.end())
    last = &last_marks_.at(owner->second);
  if (last != nullptr) handler_.OnMark(last->mark);
  const size_t delivered = Settle(block, {last != nullptr ? &last->mark : nullptr, false,
                                          last != nullptr && last->is_last_owner});
  // No later count will tell of these, and they may be copies, or another lane's.
  if (opening && block.events.size() > delivered &&
      !last_marks_.contains({opening->image, opening->lane})) {
    const uint64_t begin = accounts_[{opening->image, opening->lane}].time;
    handler_.OnGap(opening->image, begin, std::max(begin, block.events.back().time), 0);
  }
  Clear(block);
}

void BlockJudge::GiveUp(Block& block) {
  // No writer makes a block this long.
  block.is_suspect |= std::ranges::none_of(block.events, &HeldEvent::follows_break);
  Settle(block, {});
  Clear(block);
  block.ends_in_break = true;
}

void BlockJudge::Finish() {
  for (const auto& [key, last] : last_marks_) {
    const auto first_met = accounts_.lower_bound({key.first, 0});
    if (!last.is_certain && (first_met == accounts_.end() || first_met->first.first != key.first))
      continue;
    handler_.OnMark(last.mark);
    CountUpTo(last.mark);
  }
}

}  // namespace weft::stm
