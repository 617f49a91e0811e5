// Puts records together from packets, channel by channel, and gives them their times. Its input is
// untrusted, and what it holds is bounded.
#pragma once

#include <array>
#include <bitset>
#include <unordered_map>

#include "converter/block_judge.h"
#include "converter/packets.h"

namespace weft::stm {

// An event's record, taken apart.
struct EventRecord {
  // `words` is a whole record.
  static EventRecord Of(std::span<const uint32_t> words, uint32_t frame_base);

  uint32_t id = 0;
  std::optional<uint32_t> frame;
  std::span<const uint32_t> payload;
};

struct ParserOptions {
  std::bitset<256> ignored_masters;
  // Where hardware chooses the master, a thread that migrates goes on under another.
  bool masters_differ = false;
  std::vector<LastMark> last_marks;
  // The bytes have checksums, so an overflow is not garbage that only looks like one.
  bool is_checked = false;
};

class RecordParser : public PacketHandler {
 public:
  RecordParser(EventHandler& handler, const ParserOptions& options);

  void OnData(const DataPacket& packet) override;
  void OnSync() override;
  void OnFrequency(uint32_t hertz) override;
  void OnBreak(Break kind) override;
  void Finish();

  Timeline& timeline() { return timeline_; }
  const Timeline& timeline() const { return timeline_; }
  uint64_t break_count(Break kind) const { return break_counts_[static_cast<size_t>(kind)]; }
  // Of the marks that this version cannot read, or 0.
  uint32_t newer_version() const { return newer_version_; }

 private:
  struct Channel {
    Block block;
    uint32_t sum = abi::stm::kFirstSum;
    size_t timed = 0;        // So many of its events have their times.
    size_t before_sync = 0;  // So many came before the last sync, if `is_since_sync`.
    bool is_untimed = false;
    bool is_since_sync = false;
    uint64_t breaks = 0;  // The parser's counts, when it last had a packet.
    uint64_t overflows = 0;
    std::optional<Stamp> tick;

    // The record that is open. Its words are at the end of the block's.
    bool is_open = false;
    bool ends_with_flag = false;  // It comes from write().
    bool is_stray = false;        // Words without a header are to be expected, after a break.
    Stamp stamp;
    uint64_t previous = 0;  // As in HeldEvent.
    uint32_t start = 0;
    uint32_t missing = 0;
  };

  Channel& ChannelOf(const DataPacket& packet);
  void CatchUp(Channel& channel);
  void Begin(Channel& channel, const DataPacket& packet);
  uint64_t TakeTurn(const Channel& channel);
  void AddWord(Channel& channel, uint32_t word);
  void TakeFlag(Channel& channel);
  static void Abort(Channel& channel);
  static void Distrust(Channel& channel);
  void DoubtLastCompleted();
  void Complete(Channel& channel);
  void TakeControl(Channel& channel, uint32_t id);
  void TakeMark(Channel& channel, const Mark& mark);
  // With `ending`, only that channel's events must all get one now.
  void GiveTimes(const Channel* ending = nullptr);
  template <typename End>
  void EndBlock(Channel& channel, End end);

  EventHandler& handler_;
  const ParserOptions& options_;
  BlockJudge judge_;
  Timeline timeline_;
  std::unordered_map<uint32_t, Channel> channels_;
  uint32_t last_key_ = 0;
  Channel* last_channel_ = nullptr;
  std::vector<Channel*> untimed_;
  std::vector<Channel*> since_sync_;
  // The last few events to be completed, as channels and ordinals. An overflow may be garbage that
  // began in one of them, and has happened to complete the others.
  std::array<std::pair<Channel*, uint64_t>, 4> last_completed_{};
  size_t completed_count_ = 0;
  size_t held_words_ = 0;
  Stamp last_stamp_;
  // The ordinals of the last events: of all, of channels that no mark has given a thread, and of
  // the others by the low bits of the thread's id.
  uint64_t last_event_ = 0;
  uint64_t last_unowned_ = 0;
  std::array<uint64_t, 1024> last_owned_{};
  // Channels hear of these at their next packet, so that a break costs the same however many.
  uint64_t breaks_ = 1;
  uint64_t overflows_ = 0;
  std::array<uint64_t, kBreakKinds> break_counts_{};
  // The last record before a break that has not been passed on, and the first after the latest.
  std::optional<Stamp> before_break_;
  std::optional<Stamp> after_break_;
  uint32_t newer_version_ = 0;
};

}  // namespace weft::stm
