// LTTng's live viewer protocol, version 2.4. Numbers are big-endian, and nothing is padded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"

namespace weft::wire::viewer {

inline constexpr uint16_t kPort = 5344;
inline constexpr uint32_t kMajor = 2;
inline constexpr uint32_t kMinor = 4;
// As its id in Connect, asks for the notes on processes too, and marks a viewer as Weft's own.
inline constexpr uint64_t kWeftViewer = 0x5745465456494557;

// One viewer can attach to so many at once. That is Weft's limit, not the protocol's.
inline constexpr size_t kMaxAttachments = 16;

enum class Command : uint32_t {
  kConnect = 1,
  kListSessions,
  kAttach,
  kNextIndex,
  kGetPacket,
  kGetMetadata,
  kNewStreams,
  kCreateSession,
  kDetach,
};

enum class AttachStatus : uint32_t { kOk = 1, kAlready, kUnknown, kNotLive, kBadSeek, kNoSession };
enum class IndexStatus : uint32_t { kOk = 1, kRetry, kHungUp, kError, kInactive };
enum class PacketStatus : uint32_t { kOk = 1, kRetry, kError };
enum class MetadataStatus : uint32_t { kOk = 1, kNothingNew, kError };
enum class StreamsStatus : uint32_t { kOk = 1, kNone, kError, kClosed };
inline constexpr uint32_t kOk = 1;  // For CreateSession and Detach.
inline constexpr uint32_t kUnknownSession = 2;
inline constexpr uint32_t kSeekStart = 1;
inline constexpr uint32_t kSeekNow = 2;
inline constexpr uint32_t kNewMetadata = 1;  // Flags of an index.
inline constexpr uint32_t kNewStream = 2;

// The members that a command lacks are zero.
struct Request {
  Command command{};
  uint64_t id = 0;      // Of the viewer, a session or a stream.
  uint64_t offset = 0;  // Connect: the major version, and then the minor.
  uint32_t number = 0;  // Attach: where to start. GetPacket: how many bytes.

  bool operator==(const Request&) const = default;
};

std::string EncodeRequest(const Request& request);
// Takes one from the front of `bytes`, if it is whole.
Result<std::optional<Request>> TakeRequest(Bytes& bytes);

struct SessionRecord {
  static constexpr size_t kSize = 339;
  uint64_t id = 0;
  uint32_t live_timer_us = 0;
  uint32_t viewers = 0;
  uint32_t streams = 0;
  std::string host;
  std::string name;
};

struct StreamRecord {
  static constexpr size_t kSize = 4371;
  uint64_t id = 0;
  uint64_t trace = 0;
  bool is_metadata = false;
  std::string path;
  std::string channel;
};

struct Index {
  static constexpr size_t kSize = 64;
  IndexStatus status = IndexStatus::kError;
  uint32_t flags = 0;
  uint64_t offset = 0;
  uint64_t packet_bits = 0;
  uint64_t content_bits = 0;
  uint64_t begin_time = 0;
  uint64_t end_time = 0;
  uint64_t discarded = 0;
};

template <typename T>
void Put(std::string& out, T value) {
  for (size_t i = sizeof value; i-- > 0;)
    out += static_cast<char>(static_cast<uint64_t>(value) >> 8 * i);
}

// From the front of `in`, which is long enough.
template <typename T>
T GetUnchecked(Bytes& in) {
  uint64_t value = 0;
  for (size_t i = 0; i < sizeof(T); ++i) value = value << 8 | in[i];
  in = in.subspan(sizeof(T));
  return static_cast<T>(value);
}

void Append(std::string& out, const SessionRecord& session);
void Append(std::string& out, const StreamRecord& stream);
void Append(std::string& out, const Index& index);
// Each takes its kSize bytes.
SessionRecord DecodeSessionUnchecked(Bytes in);
StreamRecord DecodeStreamUnchecked(Bytes in);
Index DecodeIndexUnchecked(Bytes in);

// Metadata travels in packets of its own.
std::string MetadataPacket(Bytes uuid, std::string_view text);
Result<std::string> MetadataText(Bytes packets);

}  // namespace weft::wire::viewer
