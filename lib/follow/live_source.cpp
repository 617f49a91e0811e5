// Follows a live session, as a viewer of its relay.

#include <algorithm>
#include <thread>

#include "base/units.h"
#include "follow/growing_trace.h"
#include "net/connection.h"
#include "wire/viewer_protocol.h"

namespace weft::follow {
namespace {

using namespace wire::viewer;

constexpr uint64_t kTimeout = 60'000'000'000;
constexpr uint32_t kMinPauseUs = 500;
constexpr uint32_t kMaxPauseUs = 10'000;
constexpr uint64_t kMaxReply = 64 << 20;
constexpr size_t kMaxMetadata = size_t{1} << 30;  // As for a file.

class LiveSource {
 public:
  LiveSource(std::unique_ptr<net::Connection> connection, Follower& follower)
      : connection_(std::move(connection)), follower_(follower), trace_(follower) {}

  Result<> Attach(std::string_view path) {
    WEFT_TRY_VALUE(greeting,
                   Ask({Command::kConnect, kWeftViewer, uint64_t{kMajor} << 32 | kMinor, 1}, 20));
    if (GetUnchecked<uint64_t>(greeting) != kWeftViewer + 1) {
      return Fail(
          "it is not the live port of weft-relayd; read other tracers' sessions with babeltrace2");
    }
    WEFT_TRY(Ask({Command::kCreateSession}, 4));
    WEFT_TRY_VALUE(count, Ask({Command::kListSessions}, 4));
    WEFT_TRY_VALUE(records,
                   Receive(uint64_t{GetUnchecked<uint32_t>(count)} * SessionRecord::kSize));
    std::string others;
    for (; !records.empty(); records = records.subspan(SessionRecord::kSize)) {
      const SessionRecord session = DecodeSessionUnchecked(records);
      const std::string name = fmt::format("host/{}/{}", session.host, session.name);
      if (name == path) {
        sessions_.push_back(session.id);
        pause_us_ = std::clamp(session.live_timer_us / 4, kMinPauseUs, pause_us_);
      }
      if (others.size() < 1000) others += fmt::format("{}/{}", others.empty() ? "" : ", ", name);
    }
    if (sessions_.empty()) {
      return Fail("it has no live session /{}; {}", path,
                  others.empty() ? "it has none, and only one that was created with --live counts"
                                 : "it has " + others);
    }
    if (sessions_.size() > kMaxAttachments) {
      return Fail("it has {} live sessions called /{}, and a viewer can follow {} at once",
                  sessions_.size(), path, kMaxAttachments);
    }
    for (const uint64_t session : sessions_) {
      WEFT_TRY_VALUE(status, AskForStreams({Command::kAttach, session, 0, kSeekNow}));
      if (status != kOk) return Fail("the session has just ended");
    }
    return {};
  }

  Result<> Run() {
    for (;;) {
      if (has_new_streams_ || streams_.empty()) WEFT_TRY(FindStreams());
      if (streams_.empty() && sessions_.empty()) break;
      const auto earliest = std::ranges::min_element(streams_, {}, &Stream::horizon);
      const uint64_t horizon = streams_.empty() ? 0 : earliest->horizon;
      WEFT_TRY_VALUE(goes_on, trace_.Release(horizon));
      if (!goes_on) return {};
      WEFT_TRY_VALUE(has_moved, streams_.empty() ? Result<bool>(false) : Pull(earliest));
      if (has_moved) continue;
      if (!follower_.OnPause(horizon)) return {};
      std::this_thread::sleep_for(std::chrono::microseconds(pause_us_));
    }
    WEFT_TRY(trace_.Release(UINT64_MAX));
    for (auto& [id, trace] : traces_) WEFT_TRY(FetchMetadata(trace));
    if (is_cut_off_) follower_.OnCutOff();
    return {};
  }

 private:
  struct Trace {
    uint64_t metadata_stream = 0;
    std::string first_block;
    const Origin* origin = nullptr;
  };

  struct Stream {
    uint64_t id = 0;
    uint64_t trace = 0;
    uint64_t horizon = 0;  // It has nothing earlier to give.
  };

  // They last until the next call.
  Result<Bytes> Receive(uint64_t size) {
    if (size > kMaxReply) {
      return Fail("an answer of {} is over the limit of {}", FormatSize(size),
                  FormatSize(kMaxReply));
    }
    received_.resize(size);
    WEFT_TRY(connection_->Receive(received_, {net::Now() + kTimeout}));
    return Bytes(received_);
  }

  Result<Bytes> Ask(const Request& request, size_t size) {
    WEFT_TRY(connection_->Send(EncodeRequest(request), {net::Now() + kTimeout}));
    return Receive(size);
  }

  Result<uint32_t> AskForStreams(const Request& request) {
    WEFT_TRY_VALUE(reply, Ask(request, 8));
    const auto status = GetUnchecked<uint32_t>(reply);
    WEFT_TRY_VALUE(records, Receive(uint64_t{GetUnchecked<uint32_t>(reply)} * StreamRecord::kSize));
    for (; !records.empty(); records = records.subspan(StreamRecord::kSize)) {
      const StreamRecord record = DecodeStreamUnchecked(records);
      if (record.is_metadata) {
        traces_[record.trace].metadata_stream = record.id;
      } else {
        streams_.push_back({record.id, record.trace});
      }
    }
    return status;
  }

  Result<> FindStreams() {
    has_new_streams_ = false;
    for (const uint64_t session : std::exchange(sessions_, {})) {
      WEFT_TRY_VALUE(status, AskForStreams({Command::kNewStreams, session}));
      if (static_cast<StreamsStatus>(status) <= StreamsStatus::kNone) sessions_.push_back(session);
    }
    return {};
  }

  Result<> FetchMetadata(Trace& trace) {
    std::string text = trace.first_block;
    for (;;) {
      WEFT_TRY_VALUE(reply, Ask({Command::kGetMetadata, trace.metadata_stream}, 12));
      const auto size = GetUnchecked<uint64_t>(reply);
      if (GetUnchecked<MetadataStatus>(reply) != MetadataStatus::kOk) break;
      WEFT_TRY_VALUE(packets, Receive(size));
      WEFT_TRY_VALUE(part, MetadataText(packets));
      if (part.empty()) break;
      if (text.size() + part.size() > kMaxMetadata)
        return Fail("its metadata is over the limit of {}", FormatSize(kMaxMetadata));
      text += part;
    }
    const Result<ctf::Metadata> metadata = ctf::ParseMetadata(text);
    if (!metadata) return Fail("its metadata cannot be read: {}", metadata.error().message);
    trace.first_block = std::string(ctf::SplitBlocks(text)[0].text);
    is_cut_off_ = is_cut_off_ || metadata->End() != nullptr;
    trace.origin = &trace_.AddMetadata(*metadata);
    return {};
  }

  // Returns whether anything came of it.
  Result<bool> Pull(std::vector<Stream>::iterator stream) {
    Trace& trace = traces_[stream->trace];
    WEFT_TRY_VALUE(reply, Ask({Command::kNextIndex, stream->id}, Index::kSize));
    const Index index = DecodeIndexUnchecked(reply);
    if (index.status == IndexStatus::kRetry) return false;
    if (index.status == IndexStatus::kHungUp) {
      streams_.erase(stream);
      return true;
    }
    if (trace.origin == nullptr || (index.flags & kNewMetadata) != 0)
      WEFT_TRY(FetchMetadata(trace));
    const uint64_t horizon = index.end_time + trace.origin->time_shift;
    const bool has_moved = std::exchange(stream->horizon, horizon) < horizon;
    if (index.status == IndexStatus::kInactive) return has_moved;
    has_new_streams_ = has_new_streams_ || (index.flags & kNewStream) != 0;

    const auto size = static_cast<uint32_t>(index.packet_bits / 8);
    WEFT_TRY_VALUE(start, Ask({Command::kGetPacket, stream->id, index.offset, size}, 12));
    if (GetUnchecked<PacketStatus>(start) != PacketStatus::kOk ||
        GetUnchecked<uint32_t>(start) != size || size < sizeof(ctf::PacketHead)) {
      return Fail("it cannot give a packet that it has announced");
    }
    WEFT_TRY_VALUE(packet, Receive(size));
    const auto head = LoadUnchecked<ctf::PacketHead>(packet.data());
    const Bytes body = packet.subspan(sizeof head);
    if (!ctf::IsSound(head) || head.size() != size || ctf::Checksum(body) != head.body_checksum) {
      return Fail("it sends a packet that is damaged");
    }
    trace_.AddPacket(*trace.origin, head, {body.begin(), body.end()});
    return true;
  }

  std::unique_ptr<net::Connection> connection_;
  Follower& follower_;
  GrowingTrace trace_;
  std::vector<uint8_t> received_;
  std::vector<uint64_t> sessions_;  // That may have more streams.
  std::map<uint64_t, Trace> traces_;
  std::vector<Stream> streams_;
  uint32_t pause_us_ = kMaxPauseUs;
  bool has_new_streams_ = false;
  bool is_cut_off_ = false;
};

}  // namespace

Result<> FollowLive(const std::string& url, Follower& follower) {
  WEFT_TRY_VALUE(parts, net::ParseUrl(url));
  if (parts.ports.size() > 1) {
    return Fail(
        "'{}' is where a session is sent; view it at net://RELAY[:LIVE_PORT]/host/HOST/SESSION",
        url);
  }
  const net::Endpoint relay{parts.host, parts.ports.empty() ? kPort : parts.ports[0]};
  const Result<> followed = [&]() -> Result<> {
    WEFT_TRY_VALUE(connection, net::Connection::Open(relay, {net::Now() + kTimeout}));
    LiveSource source(std::move(connection), follower);
    WEFT_TRY(source.Attach(parts.path));
    return source.Run();
  }();
  if (followed) return {};
  const int code = followed.error().system_code;
  return Fail("the relay at {}: {}{}", relay.Text(), followed.error().message,
              code == ECONNREFUSED ? "; is that the live port of a weft-relayd?"
              : code == EPIPE || code == ECONNRESET
                  ? "; it has stopped, or its log says why it dropped this viewer"
                  : "");
}

}  // namespace weft::follow
