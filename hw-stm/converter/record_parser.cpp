#include "converter/record_parser.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

namespace weft::stm {
namespace {

using namespace abi::stm;

constexpr uint32_t kMaxRecordWords = 2048;
constexpr size_t kMaxBlockWords = 16 << 10;
constexpr size_t kMaxHeldWords = 1 << 20;
constexpr size_t kMaxWaitingChannels = 1024;
constexpr size_t kMaxChannels = 1 << 17;

uint32_t SumOf(uint32_t sum, std::span<const uint32_t> words) {
  return std::accumulate(words.begin(), words.end(), sum, AddToSum);
}

bool IsControl(uint32_t header) { return (header & 255) < kFramed && header >> 12 < kControlIds; }

// Copies the members that both versions know.
template <typename Body>
bool ReadControl(std::span<const uint32_t> words, Body& body) {
  if (4 * words.size() < 4 + sizeof body ||
      SumOf(kFirstSum, words.first(words.size() - 1)) != words.back()) {
    return false;
  }
  std::memcpy(&body, &words[1], sizeof body);
  return true;
}

}  // namespace

EventRecord EventRecord::Of(std::span<const uint32_t> words, uint32_t frame_base) {
  const uint32_t header = words[0];
  const uint32_t form = header & 255;
  if (form == kLong)
    return {abi::RecordId(uint64_t{words[1]} << 32 | header), words[2], words.subspan(3)};
  if (form >= kNear)
    return {(header >> 12) % kNearIds, frame_base - 2 * NearSteps(header), words.subspan(1)};
  if (form >= kFramed) return {header >> 12, words[1], words.subspan(2)};
  return {header >> 12, std::nullopt, words.subspan(1)};
}

RecordParser::RecordParser(EventHandler& handler, const ParserOptions& options)
    : handler_(handler), options_(options), judge_(handler, options.last_marks) {}

RecordParser::Channel& RecordParser::ChannelOf(const DataPacket& packet) {
  uint32_t key = (options_.masters_differ ? packet.master << 16 : 0) | packet.channel;
  if (last_channel_ != nullptr && key == last_key_) [[likely]]
    return *last_channel_;
  last_key_ = key;
  // Only garbage names so many, and one channel can take all the rest of that.
  if (channels_.size() >= kMaxChannels && !channels_.contains(key)) key = UINT32_MAX;
  last_channel_ = &channels_[key];
  return *last_channel_;
}

void RecordParser::Abort(Channel& channel) {
  if (std::exchange(channel.is_open, false)) channel.block.words.resize(channel.start);
}

void RecordParser::Distrust(Channel& channel) {
  Abort(channel);
  channel.block.is_suspect = true;
}

void RecordParser::CatchUp(Channel& channel) {
  const bool has_break = std::exchange(channel.breaks, breaks_) != breaks_;
  const bool has_overflow = std::exchange(channel.overflows, overflows_) != overflows_;
  if (!has_break && !has_overflow) return;
  // Guaranteed stores are never dropped, so it was somebody else's loss, or it was garbage.
  const std::optional<Mark>& opening = channel.block.opening;
  if (!has_break && opening && (opening->flags & kGuaranteed) != 0) {
    channel.block.is_suspect = true;
    return;
  }
  Abort(channel);
  channel.block.ends_in_break = true;
  channel.is_stray = true;
  channel.tick.reset();
}

void RecordParser::Begin(Channel& channel, const DataPacket& packet) {
  Abort(channel);  // Its writer was interrupted, and never came back.
  if (channel.block.words.size() > kMaxBlockWords || held_words_ > kMaxHeldWords) [[unlikely]] {
    GiveTimes();
    const bool is_all = held_words_ > kMaxHeldWords;
    const auto give_up = [this](Channel& one) {
      Abort(one);
      EndBlock(one, [&] { judge_.GiveUp(one.block); });
      one.is_stray = true;
      one.block.events.shrink_to_fit();
      one.block.words.shrink_to_fit();
    };
    if (!is_all) give_up(channel);
    // Whole blocks of all a board's threads can be held, but not unclaimed words without end.
    for (auto other = channels_.begin(); is_all && other != channels_.end(); ++other) {
      const Block& block = other->second.block;
      if (!block.opening || block.words.size() > kBlockWords + kMaxRecordWords)
        give_up(other->second);
    }
    if (is_all) held_words_ = 0;
  }
  last_stamp_ = {packet.ticks, last_stamp_.ordinal + 1,
                 packet.ticks == last_stamp_.ticks ? last_stamp_.tie + 1 : 0};
  if (before_break_ && !after_break_) after_break_ = last_stamp_;
  const auto header = static_cast<uint32_t>(packet.value);
  const uint32_t form = header & 255;
  if (form == kFramed || (form >= kNear && form != kLong && form % 8 == kNearWords)) {
    if (!channel.is_stray) Distrust(channel);
    return;
  }
  channel.is_open = true;
  channel.ends_with_flag = !packet.is_marked;
  channel.stamp = last_stamp_;
  if (!IsControl(header)) channel.previous = TakeTurn(channel);
  channel.start = channel.block.words.size();
  channel.missing = 1 + (form == kLong ? 1 : form >= kNear ? form % 8 : form % kFramed);
  AddWord(channel, header);
}

// Returns the last event that may be of the same thread as the one that begins.
uint64_t RecordParser::TakeTurn(const Channel& channel) {
  const std::optional<Mark>& opening = channel.block.opening;
  uint64_t& own = opening ? last_owned_[opening->tid % last_owned_.size()] : last_unowned_;
  const uint64_t previous = opening ? std::max(own, last_unowned_) : last_event_;
  own = last_event_ = channel.stamp.ordinal;
  return previous;
}

void RecordParser::AddWord(Channel& channel, uint32_t word) {
  std::vector<uint32_t>& words = channel.block.words;
  if (!channel.is_open || channel.missing == 0) [[unlikely]]
    return channel.is_stray ? Abort(channel) : Distrust(channel);
  words.push_back(word);
  ++held_words_;
  if (--channel.missing != 0) return;
  if (words.size() == channel.start + 2 && (words[channel.start] & 255) == kLong) [[unlikely]] {
    channel.missing = abi::RecordPayloadSize(uint64_t{word} << 32) / 4;
    if (channel.missing == 0 || channel.missing > kMaxRecordWords)
      channel.is_stray ? Abort(channel) : Distrust(channel);
  } else if (!channel.ends_with_flag) {
    Complete(channel);
  }
}

void RecordParser::TakeFlag(Channel& channel) {
  if (!channel.is_open) return;
  if (channel.missing == 0) return Complete(channel);
  if (!channel.ends_with_flag || (channel.block.words.size() - channel.start) % kWordsPerWrite != 0)
    channel.is_stray ? Abort(channel) : Distrust(channel);
}

void RecordParser::OnData(const DataPacket& packet) {
  if (options_.ignored_masters[packet.master]) return;
  Channel& channel = ChannelOf(packet);
  if (channel.breaks != breaks_ || channel.overflows != overflows_) [[unlikely]]
    CatchUp(channel);
  if (packet.bits < 32) [[unlikely]]
    return packet.bits == 0 ? TakeFlag(channel) : Distrust(channel);

  // write() stamps each of its pieces, and a narrow STM both halves of a wide store.
  const size_t place = channel.block.words.size() - channel.start;
  if (!packet.has_timestamp || (!packet.is_marked && channel.is_open && channel.ends_with_flag &&
                                channel.missing != 0 && place % kWordsPerWrite <= 1)) {
    AddWord(channel, static_cast<uint32_t>(packet.value));
  } else {
    Begin(channel, packet);
  }
  if (packet.bits == 64) AddWord(channel, packet.value >> 32);
}

void RecordParser::Complete(Channel& channel) {
  Block& block = channel.block;
  const std::span<const uint32_t> words = std::span(block.words).subspan(channel.start);
  channel.is_stray = false;
  if (IsControl(words[0])) [[unlikely]]
    return TakeControl(channel, words[0] >> 12);

  channel.is_open = false;
  channel.tick.reset();
  last_completed_[completed_count_++ % last_completed_.size()] = {&channel, channel.stamp.ordinal};
  channel.sum = SumOf(channel.sum, words);
  if (!std::exchange(channel.is_untimed, true)) untimed_.push_back(&channel);
  if (!std::exchange(channel.is_since_sync, true)) {
    since_sync_.push_back(&channel);
    channel.before_sync = block.events.size();
  }
  block.events.push_back({.stamp = channel.stamp,
                          .previous = channel.previous,
                          .offset = channel.start,
                          .size = static_cast<uint32_t>(words.size()),
                          .sum = channel.sum,
                          .follows_break = std::exchange(block.ends_in_break, false)});
}

void RecordParser::TakeControl(Channel& channel, uint32_t id) {
  const std::span<const uint32_t> words = std::span(channel.block.words).subspan(channel.start);
  Mark mark{};
  ModuleRecord module{};
  const bool is_mark = id == static_cast<uint32_t>(ControlId::kMark);
  const bool is_module = id == static_cast<uint32_t>(ControlId::kModule);
  const bool is_whole = is_mark ? ReadControl(words, mark) && mark.time < uint64_t{1} << 62
                                : !is_module || ReadControl(words, module);
  held_words_ -= std::min(held_words_, words.size());
  Abort(channel);
  if (!is_whole) return Distrust(channel);
  if (is_mark && mark.version > kRecordVersion) {
    newer_version_ = mark.version;
    return Distrust(channel);
  }
  if (is_mark) TakeMark(channel, mark);
  if (is_module) handler_.OnModule(module);
  if (id == static_cast<uint32_t>(ControlId::kTick)) channel.tick = channel.stamp;
}

template <typename End>
void RecordParser::EndBlock(Channel& channel, End end) {
  held_words_ -= std::min(held_words_, channel.block.words.size());
  channel.block.words.resize(channel.block.words.size() + 2);
  end();
  channel.sum = kFirstSum;
  channel.timed = channel.before_sync = 0;
}

void RecordParser::TakeMark(Channel& channel, const Mark& mark) {
  // Without its tick, a mark is a little later than its pair, or much if its thread was preempted.
  constexpr uint64_t kLongestPause = 100'000'000;
  if (const std::optional<Stamp> tick = std::exchange(channel.tick, std::nullopt)) {
    timeline_.AddPair(*tick, mark.time, mark.spread);
  } else {
    const bool can_predict = timeline_.TimeOf(channel.stamp) != 0;
    timeline_.AddPair(channel.stamp, mark.time + mark.spread,
                      can_predict && timeline_.nanos_per_tick() > 0 ? kLongestPause : 10'000);
  }
  GiveTimes(&channel);
  EndBlock(channel, [&] { judge_.EndAtMark(channel.block, mark); });
}

void RecordParser::GiveTimes(const Channel* ending) {
  const bool may_wait = ending != nullptr && untimed_.size() <= kMaxWaitingChannels;
  std::erase_if(untimed_, [&](Channel* channel) {
    for (; channel->timed < channel->block.events.size(); ++channel->timed) {
      HeldEvent& event = channel->block.events[channel->timed];
      if (may_wait && channel != ending && timeline_.IsAhead(event.stamp)) return false;
      event.time = timeline_.TimeOf(event.stamp);
      event.is_timed_by_order = timeline_.is_standing();
    }
    channel->is_untimed = false;
    return true;
  });
  if (before_break_ && timeline_.TimeOf(last_stamp_) != 0) {
    handler_.OnBreak(before_break_->ordinal == 0 ? 0 : timeline_.TimeOf(*before_break_),
                     timeline_.TimeOf(after_break_.value_or(last_stamp_)));
    before_break_.reset();
  }
}

void RecordParser::OnSync() {
  for (Channel* channel : since_sync_) channel->is_since_sync = false;
  since_sync_.clear();
}

void RecordParser::OnFrequency(uint32_t hertz) {
  // It is whatever somebody has put in a register, so pairs soon overrule it.
  if (hertz != 0) timeline_.AssumeRate(1e9 / hertz, 0.05);
}

void RecordParser::DoubtLastCompleted() {
  for (const auto& [channel, ordinal] : last_completed_) {
    if (channel == nullptr) continue;
    std::vector<HeldEvent>& events = channel->block.events;
    for (size_t i = events.size(); i > 0 && events[i - 1].stamp.ordinal >= ordinal; --i)
      events[i - 1].may_be_garbage = true;
  }
}

void RecordParser::OnBreak(Break kind) {
  const bool is_start = kind == Break::kDump && break_count(kind) == 0;
  ++break_counts_[static_cast<size_t>(kind)];
  ++(kind == Break::kOverflow ? overflows_ : breaks_);
  if (!before_break_ && !is_start) before_break_ = last_stamp_;
  after_break_.reset();
  if (kind == Break::kOverflow) {
    if (!options_.is_checked) DoubtLastCompleted();
    return;
  }
  for (Channel* channel : since_sync_) {
    std::vector<HeldEvent>& events = channel->block.events;
    for (size_t i = channel->before_sync; kind == Break::kGarbage && i < events.size(); ++i)
      events[i].may_be_garbage = true;
  }
  OnSync();
}

void RecordParser::Finish() {
  GiveTimes();
  for (auto& [key, channel] : channels_) {
    CatchUp(channel);
    Abort(channel);
    EndBlock(channel, [&] { judge_.EndAtEnd(channel.block, key & 0xffff); });
  }
  judge_.Finish();
}

}  // namespace weft::stm
