// Whatever a process puts in its ring, and says of its probes, the events that come out are whole.
//
// The input is 4 bytes of size, a module of that size, and records: 2 bytes of flag number, 1 of
// size in words, and the payload. A flag of 65535 stands for a scribble on the ring's own words.
#include "probes/fuzz_image.h"
#include "recording/ring_drain.h"
#include "ring/writer.h"
#include "schema/event_shape.h"
#include "schema/value.h"

namespace weft::recording {
namespace {

class OneModule final : public ModuleFinder {
 public:
  explicit OneModule(probes::ModuleImage image) : image_(std::move(image)) {}
  Result<File> Locate(pid_t, const abi::ModuleEntry&) override { return File{}; }
  Result<probes::ModuleImage> Load(pid_t, const abi::ModuleEntry&, const File&) override {
    return image_;
  }
  uint32_t flag_count() const { return image_.flag_count; }

 private:
  probes::ModuleImage image_;
};

class CheckingSink final : public TraceSink {
 public:
  Result<> DeclareClass(uint32_t, const EventClass& event) override {
    if (!CheckEventClass(event)) std::abort();
    classes_.push_back(event);
    return {};
  }
  Result<> WritePacket(const Packet& packet) override {
    const uint8_t* next = packet.content.data();
    const uint8_t* const end = next + packet.content.size();
    EventHeader header{.time = packet.begin_time};
    for (uint32_t i = 0; i < packet.event_count; ++i) {
      const uint8_t* body = ReadEventHeader(next, end, header.time, header);
      const EventClass& event = classes_.at(header.class_id);
      next = EventShape(event).Skip(body, end);
      if (next == nullptr) std::abort();
      if (DecodedEvent().Decode(event, {body, next}).size() != event.fields.size()) std::abort();
    }
    if (next != end || header.time != packet.end_time) std::abort();
    totals_.events += packet.event_count;
    return {};
  }
  Result<> WriteGap(const Gap& gap) override {
    totals_.lost += gap.lost;
    return {};
  }
  Result<> DeclareProcess(const ProcessInfo&) override { return {}; }
  Result<> NameThread(uint32_t, int32_t, const std::string&) override { return {}; }
  Result<> AddNotice(const std::string&) override { return {}; }
  Result<> Advance(uint64_t) override { return {}; }
  Result<> Close(uint64_t) override { return {}; }
  SinkTotals Totals() const override { return totals_; }

 private:
  std::vector<EventClass> classes_;
  SinkTotals totals_;
};

struct Port {
  static uint64_t Now() { return MonotonicNow(); }
  static bool Try(const ring::Change& change) { return ring::ApplyExclusively(change); }
};

template <typename T>
T Take(FuzzedDataProvider& input) {
  T value{};
  input.ConsumeData(&value, sizeof value);
  return value;
}

// Returns how many records there were, or nothing after a scribble.
std::optional<uint64_t> Fill(const ring::Ring& ring, FuzzedDataProvider& input) {
  std::optional<uint64_t> count = 0;
  while (input.remaining_bytes() > 0) {
    const auto flag = Take<uint16_t>(input);
    const uint32_t size = 8 * Take<uint8_t>(input);
    if (flag == UINT16_MAX) {
      void* const places[] = {ring.header, ring.table, ring.data};
      auto* place = static_cast<uint8_t*>(places[Take<uint8_t>(input) % 3]);
      place[size / 8 % 192] = Take<uint8_t>(input);
      count.reset();
      continue;
    }
    std::vector<uint64_t> record(3 + size / 8);
    record[2] = abi::RecordHeader(flag, size);
    input.ConsumeData(record.data() + 3, size);
    auto* prefix = reinterpret_cast<abi::RecordPrefix*>(record.data());
    Port port;
    ring::Outcome outcome = ring::Outcome::kAgain;
    for (int tries = 0; outcome == ring::Outcome::kAgain && tries < 4; ++tries) {
      outcome = ring::TryAppend(ring, port, prefix, 8 * record.size());
      if (outcome == ring::Outcome::kFull) outcome = ring::TryDrop(ring, port);
    }
    if (count) ++*count;
  }
  return count;
}

void Check(FuzzedDataProvider input) {
  const size_t choice = input.remaining_bytes();
  OneModule finder(probes::TakeImage(input, Take<uint32_t>(input)));
  const Options options{
      .rules = {{}}, .deref = static_cast<probes::Deref>(choice % 3), .module_finder = &finder};
  ModuleCatalog catalog(options);
  const Result<Module*> module = catalog.Find(0, {.flag_count = finder.flag_count()});
  if (!module) return;

  const abi::SlotConfig config{
      .locked_rings = 1,
      .sub_buffer_shift = abi::kMinSubBufferShift,
      .sub_buffer_count = 4,
      .policy = choice % 2 == 0 ? abi::FullPolicy::kOverwrite : abi::FullPolicy::kDiscard};
  std::vector<uint64_t> memory(abi::LayOut(config).size / 8);
  const ring::Ring ring =
      ring::Ring::At(reinterpret_cast<uint8_t*>(memory.data()), config, abi::LayOut(config), 0, 1);
  CheckingSink sink;
  Declarations declarations(sink);
  Pipeline pipeline(options, catalog, declarations);
  ProbeDirectory directory(options, getpid());
  directory.Add(**module, 0, 0, 0);
  RingDrain drain(ring, 0, 0, MonotonicNow());

  const std::optional<uint64_t> count = Fill(ring, input);
  std::vector<uint32_t> tids;
  drain.Drain(pipeline, directory, MonotonicNow(), tids);
  if (count && *count != sink.Totals().events + sink.Totals().lost) std::abort();
}

}  // namespace
}  // namespace weft::recording

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  setenv("WEFT_CLOCK", "monotonic", 0);
  weft::recording::Check({data, size});
  return 0;
}
