#include "analysis/slow_call_filter.h"

#include <algorithm>
#include <map>

#include "analysis/call_builder.h"
#include "analysis/packet_merger.h"
#include "base/units.h"
#include "schema/event_layout.h"

namespace weft::analysis {
namespace {

// In Call::tag. The cpu of the call's entry is in its upper half.
constexpr uint64_t kKept = 1;
constexpr uint64_t kJumped = 2;  // Its own exit was a tail return.

constexpr size_t kPacketSize = 256 << 10;
// A chain of tail calls can be endless, and each link would be kept for the sake of the first.
constexpr size_t kMaxKeptTailDepth = 1000;

struct OwnedEvent {
  explicit OwnedEvent(const Event& original, size_t depth = 0)
      : event(original), body(original.body().begin(), original.body().end()), depth(depth) {}

  Event event;
  std::vector<uint8_t> body;
  size_t depth;  // While it waits: how many calls were open.
};

// Decides which events stay, and holds them until they can go out in time order.
class SlowCallChooser final : public CallVisitor {
 public:
  explicit SlowCallChooser(uint64_t min_duration) : min_duration_(min_duration) {}

  void OnBegin(const Thread& thread, std::span<const Call> stack, const Event* cause) override {
    const Call& call = stack.back();
    if (cause == nullptr) return;
    if (!call.resumed) call.tag = uint64_t{cause->cpu} << 32;
    if (call.resumed) Add(thread, stack, *cause);
  }

  void OnEnd(const Thread& thread, std::span<const Call> stack) override {
    const Call& call = stack.back();
    // Without its callee, a call that ends in a tail call would have no end and no result.
    const Call* first = &call;
    while (first->tail_called && first != stack.data() && stack.size() < kMaxKeptTailDepth) --first;
    if (!IsKept(call) && (call.end - first->begin >= min_duration_ || IsKept(*first)))
        [[unlikely]] {
      KeepAll(thread, stack);
    }
    if (IsKept(call)) [[unlikely]] {
      if (call.exit != nullptr && (call.tag & kJumped) == 0) kept_.emplace_back(*call.exit);
    } else if (thread.index < waiting_.size()) {
      std::vector<OwnedEvent>& waiting = waiting_[thread.index];
      while (!waiting.empty() && waiting.back().depth >= stack.size()) waiting.pop_back();
    }
  }

  void OnTailReturn(const Thread& thread, std::span<const Call> stack,
                    const Event& event) override {
    stack.back().tag |= kJumped;
    Add(thread, stack, event);
  }

  void OnPlainEvent(const Thread& thread, std::span<const Call> stack,
                    const Event& event) override {
    Add(thread, stack, event);
  }

  // Keeps the open calls that began at `time` or before.
  void KeepOlder(const Thread& thread, std::span<const Call> stack, uint64_t time) {
    size_t depth = std::ranges::upper_bound(stack, time, {}, &Call::begin) - stack.begin();
    while (depth > 0 && depth < std::min(stack.size(), kMaxKeptTailDepth) &&
           stack[depth].tail_called) {
      ++depth;
    }
    KeepAll(thread, stack.first(depth));
  }

  // Those up to `time`, in order.
  std::vector<OwnedEvent> TakeKept(uint64_t time) {
    std::ranges::sort(kept_, {}, [](const OwnedEvent& kept) { return kept.event.time; });
    const auto end = std::ranges::upper_bound(
        kept_, time, {}, [](const OwnedEvent& kept) { return kept.event.time; });
    std::vector<OwnedEvent> taken(std::make_move_iterator(kept_.begin()),
                                  std::make_move_iterator(end));
    kept_.erase(kept_.begin(), end);
    return taken;
  }

 private:
  static bool IsKept(const Call& call) { return (call.tag & kKept) != 0; }

  // An event that stays if the innermost open call does.
  void Add(const Thread& thread, std::span<const Call> stack, const Event& event) {
    if (stack.empty() || IsKept(stack.back())) {
      kept_.emplace_back(event);
      return;
    }
    if (thread.index >= waiting_.size()) waiting_.resize(thread.index + 1);
    std::vector<OwnedEvent>& waiting = waiting_[thread.index];
    waiting.emplace(std::ranges::upper_bound(waiting, stack.size(), {}, &OwnedEvent::depth), event,
                    stack.size());
  }

  void KeepAll(const Thread& thread, std::span<const Call> stack) {
    for (size_t depth = stack.size(); depth > 0 && !IsKept(stack[depth - 1]); --depth) {
      const Call& call = stack[depth - 1];
      call.tag |= kKept;
      // The entry of one that was resumed is too old to go out in order.
      if (!call.has_entry() || call.resumed) continue;
      kept_.emplace_back(Event{call.begin, call.arguments.data(),
                               static_cast<uint32_t>(call.arguments.size()), call.entry_class,
                               thread.process, thread.tid, call.frame,
                               static_cast<uint32_t>(call.tag >> 32)});
    }
    if (thread.index >= waiting_.size()) return;
    std::vector<OwnedEvent>& waiting = waiting_[thread.index];
    const auto end = std::ranges::upper_bound(waiting, stack.size(), {}, &OwnedEvent::depth);
    std::move(waiting.begin(), end, std::back_inserter(kept_));
    waiting.erase(waiting.begin(), end);
  }

  uint64_t min_duration_;
  std::vector<std::vector<OwnedEvent>> waiting_;  // By thread, in order of depth.
  std::vector<OwnedEvent> kept_;
};

class SlowCallFilter final : public TraceSink {
 public:
  SlowCallFilter(std::unique_ptr<TraceSink> next, uint64_t min_duration)
      : next_(std::move(next)),
        min_duration_(min_duration),
        selection_(catalog_),
        chooser_(min_duration),
        builder_(catalog_, selection_, chooser_) {
    // A sink that has failed says so again at the next call.
    static_cast<void>(next_->AddNotice(
        fmt::format("only calls of at least {} were kept, so counts and percentiles are of those, "
                    "and a call's self time includes its faster callees",
                    FormatDuration(min_duration))));
  }

  Result<> DeclareClass(uint32_t id, const EventClass& event) override {
    if (id != shapes_.size()) return Fail("the class {} is declared out of order", event.Name());
    WEFT_TRY(CheckEventClass(event));
    catalog_.classes.push_back(event);
    shapes_.emplace_back(event);
    return next_->DeclareClass(id, event);
  }

  Result<> DeclareProcess(const ProcessInfo& process) override {
    if (process.index == catalog_.processes.size()) catalog_.processes.emplace_back();
    if (process.index < catalog_.processes.size()) catalog_.processes[process.index] = process;
    return next_->DeclareProcess(process);
  }

  Result<> NameThread(uint32_t process, int32_t tid, const std::string& name) override {
    return next_->NameThread(process, tid, name);
  }

  Result<> AddNotice(const std::string& text) override { return next_->AddNotice(text); }

  Result<> WritePacket(const Packet& packet) override {
    // The next sink has the words for what is wrong with it.
    if (packet.process >= catalog_.processes.size()) return next_->WritePacket(packet);
    merger_.Add(packet);
    return {};
  }

  Result<> WriteGap(const Gap& gap) override {
    merger_.Add(gap);
    return next_->WriteGap(gap);
  }

  Result<> Advance(uint64_t time) override {
    Result<> result = Drain(time);
    const uint64_t settled = time - std::min(time, min_duration_);
    builder_.Settle(time);
    builder_.ForEachStack([&](const Thread& thread, std::span<const Call> stack) {
      chooser_.KeepOlder(thread, stack, settled);
    });
    KeepFirst(result, Send(chooser_.TakeKept(settled)));
    KeepFirst(result, next_->Advance(settled));
    return result;
  }

  Result<> Close(uint64_t time) override {
    Result<> result = Drain(UINT64_MAX);
    builder_.Finish(time);
    KeepFirst(result, Send(chooser_.TakeKept(UINT64_MAX)));
    KeepFirst(result, next_->Close(time));
    return result;
  }

  SinkTotals Totals() const override { return next_->Totals(); }

 private:
  struct OpenPacket {
    Packet packet;
    std::vector<uint8_t> bytes;
  };

  // After an error the next sink still counts what it is given, so delivery goes on.
  static void KeepFirst(Result<>& result, const Result<>& next) {
    if (result) result = next;
  }

  Result<> Drain(uint64_t time) {
    Result<> result;
    for (const Gap& gap : merger_.Drain(time, shapes_, builder_)) {
      KeepFirst(result, next_->WriteGap(gap));
    }
    return result;
  }

  Result<> Send(const std::vector<OwnedEvent>& events) {
    Result<> result;
    const auto send = [&](OpenPacket& open) {
      open.packet.content = open.bytes;
      KeepFirst(result, next_->WritePacket(open.packet));
      open = {};
    };
    std::map<std::pair<uint32_t, uint32_t>, OpenPacket> packets;
    for (const auto& [event, body, depth] : events) {
      OpenPacket& open = packets[{event.process, event.cpu}];
      if (!open.bytes.empty() &&
          (open.bytes.size() + body.size() > kPacketSize || event.time == open.packet.end_time)) {
        send(open);
      }
      if (open.bytes.empty()) open.packet = {event.process, event.cpu, event.time, event.time};
      uint8_t header[kLongEventHeaderSize];
      open.bytes.insert(open.bytes.end(), header,
                        WriteEventHeader(header, event.class_index, event.time,
                                         open.packet.end_time, event.tid, event.frame));
      open.bytes.insert(open.bytes.end(), body.begin(), body.end());
      open.packet.end_time = event.time;
      ++open.packet.event_count;
    }
    for (auto& [key, open] : packets) send(open);
    return result;
  }

  std::unique_ptr<TraceSink> next_;
  uint64_t min_duration_;
  Catalog catalog_;
  std::vector<EventShape> shapes_;
  Selection selection_;
  SlowCallChooser chooser_;
  CallBuilder builder_;
  PacketMerger merger_;
};

}  // namespace

std::unique_ptr<TraceSink> KeepSlowCalls(std::unique_ptr<TraceSink> next, uint64_t min_duration) {
  if (min_duration == 0) return next;
  return std::make_unique<SlowCallFilter>(std::move(next), min_duration);
}

}  // namespace weft::analysis
