// Writes traces whose every time and value is known, for the tests of `tracectl export`.
//
//   write-sample mixed DIR          one of everything; it ends inside two calls
//   write-sample flood DIR COUNT    that many short calls, in batches of 100,000
//   write-sample lossy DIR          calls around two gaps
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "ctf/trace_writer.h"
#include "schema/event_layout.h"

namespace weft {
namespace {

constexpr int32_t kPid = 100;
constexpr uint64_t kStart = 5'000'000'000;

void Require(const Result<>& result) {
  if (result) return;
  std::fprintf(stderr, "write-sample: %s\n", result.error().message.c_str());
  std::exit(1);
}

Field Int(const char* name) { return {name, "int", {ValueKind::kInteger, 4, true}}; }

// Each event comes 100 ns after the last, or after a wait.
class Script {
 public:
  explicit Script(const std::string& folder) {
    auto sink = ctf::CreateTraceWriter(folder, kStart);
    if (!sink) Require(tl::unexpected(sink.error()));
    sink_ = std::move(*sink);
    Require(sink_->DeclareProcess(
        {.pid = kPid, .name = "sample", .command = {"./sample", "</title><i>"}}));
  }

  ~Script() {
    Flush();
    Require(sink_->Close(now_));
  }

  uint32_t Declare(const EventClass& event) {
    Require(sink_->DeclareClass(has_marks_.size(), event));
    has_marks_.push_back(event.HasMarks());
    return has_marks_.size() - 1;
  }

  // Returns the id of its entry, which those of its return and its unwind follow.
  uint32_t Function(const char* name, std::vector<Field> parameters, std::vector<Field> result) {
    EventClass event{.provider = "app",
                     .subject = name,
                     .span = SpanKind::kFunction,
                     .span_id = has_marks_.size() + 1,
                     .file = "src/sample.cpp",
                     .line = 7};
    const auto declare = [&](EventRole role, std::vector<Field> fields) {
      event.role = role;
      event.fields = std::move(fields);
      return Declare(event);
    };
    const uint32_t entry = declare(EventRole::kEntry, std::move(parameters));
    declare(EventRole::kReturn, std::move(result));
    declare(EventRole::kUnwind, {});
    return entry;
  }

  void Switch(int32_t tid, const char* name) {
    tid_ = tid;
    Require(sink_->NameThread(0, tid, name));
  }

  void Wait(uint64_t nanos) { now_ += nanos; }

  void Lose(uint64_t count) {
    Flush();
    Require(sink_->WriteGap({.begin_time = now_ + 1, .end_time = now_ + 1000, .lost = count}));
    Wait(1000);
  }

  void Enter(uint32_t function, const auto&... values) {
    ++depths_[tid_];
    Emit(function, values...);
  }

  void Return(uint32_t function, const auto&... values) {
    Emit(function + 1, values...);
    --depths_[tid_];
  }

  void Throw(uint32_t function) { Return(function + 1); }

  void Emit(uint32_t id, const auto&... values) {
    now_ += 100;
    if (packet_.event_count++ == 0) packet_.begin_time = packet_.end_time = now_;
    const uint32_t frame = tid_ * 1'000'000 - 4 * depths_[tid_];
    end_ = WriteEventHeader(end_, id, now_, packet_.end_time, tid_, frame);
    packet_.end_time = now_;
    if (has_marks_[id]) *end_++ = 0;
    ((end_ = StoreUnchecked(end_, values)), ...);
    if (end_ - bytes_ > 60000) Flush();
  }

 private:
  void Flush() {
    if (packet_.event_count == 0) return;
    packet_.content = Bytes(bytes_, end_);
    Require(sink_->WritePacket(packet_));
    Require(sink_->Advance(now_));
    packet_ = {};
    end_ = bytes_;
  }

  std::unique_ptr<TraceSink> sink_;
  std::vector<bool> has_marks_;
  std::map<int32_t, uint32_t> depths_;
  int32_t tid_ = kPid;
  uint64_t now_ = kStart;
  Packet packet_;
  uint8_t bytes_[65536] = {};
  uint8_t* end_ = bytes_;
};

void WriteWorker(Script& script) {
  const uint32_t work = script.Function("work", {}, {});
  const uint32_t request = script.Function("request", {Int("number")}, {Int("retval")});
  const uint32_t pause = script.Function("usleep", {Int("useconds")}, {Int("retval")});
  script.Switch(kPid + 1, "<b>worker</b>");
  script.Enter(work);
  for (int number = 0; number < 100; ++number) {
    script.Enter(request, number);
    if (number == 77) {
      script.Enter(pause, 20000);
      script.Wait(20'000'000);
      script.Return(pause, 0);
    }
    script.Return(request, -number);
  }
  script.Return(work);
  script.Switch(kPid, "sample");
}

void WriteMixed(Script& script) {
  const ValueType options{.kind = ValueKind::kStruct,
                          .members = {Int("tenant"), {"weight", "", {ValueKind::kFloat, 8}}}};
  const uint32_t top = script.Function("main", {}, {Int("retval")});
  const uint32_t echo = script.Function(
      "echo", {{"text", "const char *", {ValueKind::kText}}, {"options", "Options", options}},
      {Int("retval")});
  const uint32_t refuse = script.Function("refuse", {}, {});

  script.Enter(top);
  script.Enter(echo, "</script><img src=x onerror=alert(1)><!--", 1, 2.5);
  script.Return(echo, 1);
  script.Enter(echo, "=1+1", 2, 0.0);
  script.Return(echo, 2);
  script.Enter(echo, "a\"b\\c\n\x1b[2J\xff", 3, 0.0);
  script.Return(echo, 3);
  script.Enter(refuse);
  script.Throw(refuse);
  script.Emit(script.Declare({.provider = "net", .subject = "rx", .fields = {Int("port")}}), 8080);
  script.Emit(
      script.Declare(
          {.provider = "app", .subject = "log", .format = "retry %d", .fields = {Int("n")}}),
      3);
  WriteWorker(script);
  script.Enter(script.Function("quit", {}, {}));
}

void WriteFlood(Script& script, int count, bool lossy) {
  const uint32_t batch = script.Function("batch", {Int("first")}, {Int("retval")});
  const uint32_t step = script.Function("step", {Int("n")}, {Int("retval")});
  for (int first = 0; first < count; first += 100'000) {
    script.Enter(batch, first);
    for (int n = first; n < std::min(count, first + 100'000); ++n) {
      script.Enter(step, n);
      script.Wait(n * uint64_t{2654435761} % 1000);
      script.Return(step, n % 1000);
      if (lossy && n % 40 == 30) script.Lose(n);
    }
    script.Return(batch, 0);
  }
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  const std::string kind = argc > 1 ? argv[1] : "";
  if (argc != (kind == "flood" ? 4 : 3)) {
    std::fputs("usage: write-sample mixed|lossy DIR, or write-sample flood DIR COUNT\n", stderr);
    return 2;
  }
  weft::Script script(argv[2]);
  if (kind == "mixed") {
    WriteMixed(script);
  } else {
    WriteFlood(script, kind == "flood" ? std::atoi(argv[3]) : 100, kind == "lossy");
  }
}
