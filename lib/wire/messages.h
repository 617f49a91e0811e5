// What a sender and a relay say to each other. docs/formats/wire.md describes it.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "wire/codec.h"
#include "wire/frame_reader.h"

namespace weft::wire {

inline constexpr uint16_t kVersion = 1;
inline constexpr uint16_t kControlPort = 7342;
inline constexpr uint16_t kDataPort = 7343;
// A sender cuts packets to this, which bounds what a relay holds of half-received ones.
inline constexpr size_t kMaxSentContent = size_t{256} << 10;
inline constexpr size_t kMaxHandshakeMessage = size_t{16} << 10;

enum class Port : uint8_t { kControl = 1, kData = 2 };

// The first bytes in each direction. They stay the same in every version, as does a Refusal.
inline constexpr size_t kGreetingSize = 8;
std::string Greeting(Port port);
// Whether a greeting could start with these bytes.
bool CanBeginGreeting(Bytes start);
// `peer` is for the error: "the relay".
Result<> CheckGreeting(Bytes greeting, Port port, std::string_view peer);

// Answers a greeting, a check or a Join.
struct Accept {
  auto Members() { return std::tie(); }
};

// The last message on a connection.
struct Refusal {
  std::string text;
  auto Members() { return std::tie(text); }
};

// Opens a session, or takes it up again, on the control connection.
struct Hello {
  std::string token;
  bool is_check = false;   // Only asks whether it would be let in.
  std::string session_id;  // Random, and known only to this sender.
  std::string folder_key;  // Sessions with the same one share a folder.
  std::string host;
  std::string name;
  std::string path;  // Stands for the name, in the folder's path.
  uint32_t live_timer_us = 0;
  uint64_t acknowledged = 0;
  uint64_t budget = 0;  // The bytes that it can keep unacknowledged.
  auto Members() {
    return std::tie(token, is_check, session_id, folder_key, host, name, path, live_timer_us,
                    acknowledged, budget);
  }
};

struct Welcome {
  uint64_t stored = 0;    // The number of steps. The sender goes on with the next.
  bool is_fresh = false;  // It has nothing of those steps, and starts a new folder.
  bool wants_declarations = false;
  std::string ticket;
  std::string folder;    // Under the relay's own.
  uint64_t timeout = 0;  // It drops a sender that is silent so long.
  bool allows_clear = true;
  auto Members() {
    return std::tie(stored, is_fresh, wants_declarations, ticket, folder, timeout, allows_clear);
  }
};

// Opens the data connection.
struct Join {
  std::string token;
  std::string ticket;  // Empty in a check.
  auto Members() { return std::tie(token, ticket); }
};

struct Ping {
  uint64_t rotations_seen = 0;
  bool is_last = false;  // The session can be forgotten.
  auto Members() { return std::tie(rotations_seen, is_last); }
};

struct RotationReport {
  uint64_t id = 0;
  std::string folder;
  std::string error;
  auto Members() { return std::tie(id, folder, error); }
};

struct Status {
  uint64_t stored = 0;
  std::vector<SinkTotals> totals;  // By trace.
  std::string trouble;
  std::vector<RotationReport> rotations;  // Those that no Ping has confirmed.
  auto Members() { return std::tie(stored, totals, trouble, rotations); }
};

// Whole frames, as one frame of zstd.
struct Compressed {
  Bytes frames;
  auto Members() { return std::tie(frames); }
};

// The rest are steps: calls of SessionOutput and TraceSink, numbered from 1 in the order sent.
struct OpenTrace {
  uint32_t trace = 0;
  std::string subfolder;
  ctf::TraceNote note;
  auto Members() { return std::tie(trace, subfolder, note); }
};

struct DeclareChannel {
  uint32_t trace = 0;
  ChannelInfo channel;
  auto Members() { return std::tie(trace, channel); }
};

struct DeclareClass {
  uint32_t trace = 0;
  ctf::ClassNote note;
  auto Members() { return std::tie(trace, note); }
};

struct DeclareProcess {
  uint32_t trace = 0;
  ProcessInfo process;
  auto Members() { return std::tie(trace, process); }
};

struct ReleaseProcess {
  uint32_t trace = 0;
  uint32_t process = 0;
  auto Members() { return std::tie(trace, process); }
};

struct NameThread {
  uint32_t trace = 0;
  uint32_t process = 0;
  int32_t tid = 0;
  std::string name;
  auto Members() { return std::tie(trace, process, tid, name); }
};

struct AddNotice {
  uint32_t trace = 0;
  std::string text;
  auto Members() { return std::tie(trace, text); }
};

struct WritePacket {
  uint32_t trace = 0;
  Packet packet;
  auto Members() { return std::tie(trace, packet); }
};

struct WriteGap {
  uint32_t trace = 0;
  Gap gap;
  auto Members() { return std::tie(trace, gap); }
};

struct Advance {
  uint32_t trace = 0;
  uint64_t time = 0;
  auto Members() { return std::tie(trace, time); }
};

struct CloseTrace {
  uint32_t trace = 0;
  uint64_t time = 0;
  auto Members() { return std::tie(trace, time); }
};

struct Rotate {
  uint64_t id = 0;
  uint64_t time = 0;
  auto Members() { return std::tie(id, time); }
};

struct Clear {
  uint64_t time = 0;
  auto Members() { return std::tie(time); }
};

struct Settle {
  uint64_t time = 0;
  auto Members() { return std::tie(time); }
};

struct Regenerate {
  int64_t epoch_offset = 0;
  auto Members() { return std::tie(epoch_offset); }
};

struct Close {
  uint64_t time = 0;
  auto Members() { return std::tie(time); }
};

// A frame's type is its index here. Grow it by appending.
using Message = std::variant<Accept, Refusal, Hello, Welcome, Join, Ping, Status, Compressed,
                             OpenTrace, DeclareChannel, DeclareClass, DeclareProcess,
                             ReleaseProcess, NameThread, AddNotice, WritePacket, WriteGap, Advance,
                             CloseTrace, Rotate, Clear, Settle, Regenerate, Close>;

template <typename T, size_t Index = 0>
constexpr uint8_t TypeOf() {
  if constexpr (std::is_same_v<T, std::variant_alternative_t<Index, Message>>) {
    return Index;
  } else {
    return TypeOf<T, Index + 1>();
  }
}

constexpr bool IsStep(uint8_t type) { return type >= TypeOf<OpenTrace>(); }

std::string EncodeFrame(const Message& message, uint8_t flags = 0);
// The same without the packet's content, which the caller puts after it.
std::string EncodePacketStart(const WritePacket& message);
// Bytes in the message point into the frame.
Result<Message> DecodeMessage(const Frame& frame);

}  // namespace weft::wire
