// Turns the ring's records into a sink's packets: encodes, adds contexts, and filters.
#pragma once

#include <unordered_set>

#include "attach/kernel_symbols.h"
#include "attach/site_catalog.h"
#include "filter/event_filter.h"
#include "probes/payload_encoder.h"
#include "schema/declarations.h"
#include "sdt/stack_unwinder.h"

namespace weft::attach {

struct SourceOptions {
  ContextSet contexts;
  // Whether a filter, or `accepts`, may ask for more than the events hold.
  bool needs_all_contexts = false;
  uint32_t channel = 0;
  probes::Deref deref = probes::Deref::kDefault;
  uint64_t buffer_size = uint64_t{64} << 20;
  bool blocks = false;        // Gated threads wait for room.
  bool keeps_newest = false;  // Only the last `buffer_size` of events are delivered, at the end.
  // If set, a function of which any event is wanted gives all, unfiltered. So do the functions of
  // its file that it ends by jumping to, under this provider.
  std::string callee_provider;
  // When all processes are probed: whether this one's events are wanted, given its user and group.
  std::function<bool(pid_t, uid_t, gid_t)> accepts;
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
};

WeftSettings SettingsFor(const SourceOptions& options);
// Null unless the settings ask for them.
const WeftExtras* ExtrasOf(const WeftRecord& record, const WeftSettings& settings);

class EventWriter {
 public:
  // One program image in one process.
  struct Image {
    struct OpenPacket {
      Packet packet;
      std::vector<uint8_t> content;
    };

    pid_t pid = 0;
    ProcessInfo info;
    ContextValues contexts;  // Those that /proc gives.
    std::unique_ptr<StackSource> stacks;
    std::unordered_map<uint32_t, OpenPacket> packets;  // By CPU.
    std::unordered_map<uint32_t, std::array<char, sizeof WeftRecord::name>> thread_names;
    // For each thread's next event.
    std::unordered_map<uint32_t, std::vector<uint8_t>> stack_parts;
    std::unordered_set<uint64_t> kept_calls;  // Whose entries a filter has taken.
  };

  EventWriter(const SourceOptions& options, const SiteCatalog& sites, Declarations& declarations);

  // `name` is for one that has been found by its events, and may have gone.
  Image Begin(pid_t pid, ProcessInfo::Origin origin, std::string_view name, uint64_t time);
  void Write(Image& image, const WeftRecord& record);
  void WriteGap(uint32_t process, uint64_t begin_time, uint64_t end_time, uint64_t lost);
  void Flush(Image& image);
  void End(Image& image, bool has_ended, std::optional<int> wait_status);
  // Delivers what `keeps_newest` has held back.
  void Finish();

  // With a `callee_provider`, the jumps through pointers that have led somewhere new since the last
  // call: each one's site, and the key of its callee.
  std::vector<std::pair<uint32_t, uint32_t>> TakeNewCallees() {
    return std::exchange(new_callees_, {});
  }

  uint64_t record_count() const { return record_count_; }
  uint64_t event_count() const { return event_count_; }

 private:
  struct Codec {
    EventClass event;
    std::optional<uint32_t> class_id;  // It is declared with its first event that is kept.
    probes::EventFormat format;
    bool has_marks = false;
    bool takes_all = false;
    bool follows_entry = false;  // An exit, for which its entry has decided.
    std::vector<filter::EventFilter> filters;
    std::vector<filter::EventFilter> exit_filters;   // Of an entry: those that decide for its exit.
    std::unordered_map<uint64_t, uint32_t> callees;  // Of an indirect tail call, by address.
  };
  struct Held {
    Packet packet;
    std::vector<uint8_t> content;
  };

  Codec& CodecOf(const SiteInfo& site, const WeftRecord& record);
  void FillContexts(Image& image, const WeftRecord& record) const;
  uint8_t* WriteStacks(Image& image, const WeftRecord& record, uint8_t* out);
  bool Keeps(const Codec& codec, Image& image, const WeftRecord& record, Bytes body) const;
  void NameThread(Image& image, const WeftRecord& record);
  void Close(Image::OpenPacket& open);
  void ReadOwners(Image& image) const;

  const SourceOptions& options_;
  WeftSettings settings_;
  ContextSet stored_;
  const SiteCatalog& sites_;
  Declarations& declarations_;
  probes::PayloadEncoder encoder_;
  std::vector<uint8_t> body_;
  std::unordered_map<uint64_t, Codec> codecs_;  // By site and failed fetches.
  sdt::StackUnwinder unwinder_;
  std::optional<KernelSymbols> kernel_symbols_;
  std::vector<std::pair<uint32_t, uint32_t>> new_callees_;
  uint64_t record_count_ = 0;
  uint64_t event_count_ = 0;

  std::deque<Held> held_;
  uint64_t held_bytes_ = 0;
  std::map<uint32_t, Gap> overwritten_;  // By process.
  std::vector<uint32_t> unreleased_;
};

}  // namespace weft::attach
