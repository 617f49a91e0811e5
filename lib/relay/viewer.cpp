// A live viewer's connection.

#include <algorithm>

#include "relay/log.h"
#include "relay/peer.h"

namespace weft::relay {
namespace {

using namespace wire::viewer;

// A viewer may be behind a pager. It holds little, and there are few of them.
constexpr uint64_t kViewerTimeout = uint64_t{3600} * 1'000'000'000;

template <typename Status>
std::string StatusReply(Status status) {
  std::string reply;
  Put(reply, status);
  return reply;
}

class Viewer final : public Peer {
 public:
  Viewer(Shared& shared, ScopedFd fd, const net::Endpoint& remote)
      : Peer(shared, PeerKind::kViewer, std::move(fd), remote) {}

  void Tick(uint64_t now) override {
    if (is_overrun()) return Refuse("viewer", "it has fallen too far behind");
    Peer::Tick(now);
  }

  bool is_stranger() const override { return !is_connected_; }

 private:
  // One request a turn.
  Result<bool> Serve() override {
    uint8_t room[64];
    if (received_.size() < sizeof room) {
      WEFT_TRY_VALUE(count, connection().Read(room));
      received_.append(room, room + count);
    }
    if (is_sender()) return Fail("this is the live port, for viewers; send to the control port");
    Bytes rest = ctf::TextBytes(received_);
    WEFT_TRY_VALUE(request, TakeRequest(rest));
    if (!request) return false;
    received_.erase(0, received_.size() - rest.size());
    if (!is_connected_ && request->command != Command::kConnect)
      return Fail("it did not begin by connecting");
    if (is_overrun()) return Fail("it has fallen too far behind");
    const std::string reply = Answer(*request);
    shared().counters.viewer_bytes += reply.size();
    Send(reply);
    if (!is_connected_)
      return Fail("it speaks version {} of the live protocol, not {}", request->offset >> 32,
                  kMajor);
    Postpone(attachments_.empty() && !has_session_ ? shared().settings.timeout : kViewerTimeout);
    return !received_.empty();
  }

  bool is_sender() const { return received_ == wire::Greeting(wire::Port::kControl); }

  std::string Farewell(std::string_view text) override {
    return is_sender() ? received_ + wire::EncodeFrame(wire::Refusal{std::string(text)}) : "";
  }

  bool is_overrun() const {
    return std::ranges::any_of(attachments_, [](const auto& attached) {
      return std::ranges::any_of(attached.second->feeds, &LiveFeed::is_overrun);
    });
  }

  void OnFailure(const Error& error) override {
    if (error.system_code == 0) return Refuse("viewer", error.message);
    Close();
  }

  void OnLeave() override { attachments_.clear(); }

  std::string Answer(const Request& request) {
    switch (request.command) {
      case Command::kConnect:
        return Connect(request);
      case Command::kListSessions:
        return ListSessions();
      case Command::kCreateSession:
        has_session_ = true;
        return StatusReply(kOk);
      case Command::kAttach:
        return Attach(request);
      case Command::kDetach:
        return StatusReply(attachments_.erase(request.id) > 0 ? kOk : kUnknownSession);
      case Command::kNewStreams:
        return NewStreams(request);
      case Command::kGetMetadata:
        return GetMetadata(request);
      case Command::kNextIndex:
        return NextIndex(request);
      case Command::kGetPacket:
        return GetPacket(request);
    }
    return {};
  }

  std::string Connect(const Request& request) {
    is_connected_ = request.offset >> 32 == kMajor;
    wants_notes_ = request.id == kWeftViewer;
    std::string reply;
    Put<uint64_t>(reply, wants_notes_ ? kWeftViewer + 1 : shared().next_stream_id++);
    for (const uint32_t number : {kMajor, kMinor, request.number}) Put(reply, number);
    return reply;
  }

  std::string ListSessions() {
    std::string records;
    for (const auto& [key, entry] : shared().sessions.entries()) {
      Session& session = *entry.session;
      const relay::SessionRecord& record = session.record();
      if (record.live_timer_us == 0 || record.is_closed) continue;
      Append(records, wire::viewer::SessionRecord{entry.number, record.live_timer_us,
                                                  static_cast<uint32_t>(session.viewer_count()),
                                                  static_cast<uint32_t>(session.stream_count()),
                                                  record.host, record.name});
    }
    return StatusReply<uint32_t>(records.size() / wire::viewer::SessionRecord::kSize) + records;
  }

  template <typename Status>
  static std::string StreamsReply(Status status, Attachment* attachment) {
    std::vector<StreamRecord> records;
    if (attachment != nullptr) {
      for (const auto& feed : attachment->feeds) feed->AnnounceStreams(records);
      attachment->context->has_new_streams = false;
    }
    std::string reply = StatusReply(status);
    Put<uint32_t>(reply, records.size());
    for (const StreamRecord& record : records) Append(reply, record);
    return reply;
  }

  std::string Attach(const Request& request) {
    auto& entries = shared().sessions.entries();
    const auto found = std::ranges::find(entries, request.id,
                                         [](const auto& entry) { return entry.second.number; });
    if (!has_session_) return StreamsReply(AttachStatus::kNoSession, nullptr);
    if (found == entries.end() || found->second.session->record().is_closed)
      return StreamsReply(AttachStatus::kUnknown, nullptr);
    Session& session = *found->second.session;
    if (session.record().live_timer_us == 0) return StreamsReply(AttachStatus::kNotLive, nullptr);
    if (request.number != kSeekStart && request.number != kSeekNow)
      return StreamsReply(AttachStatus::kBadSeek, nullptr);
    if (attachments_.contains(request.id)) return StreamsReply(AttachStatus::kAlready, nullptr);
    if (attachments_.size() >= kMaxAttachments) {
      // No status says so.
      LogRefusal(Name(), fmt::format("a viewer can follow {} sessions at once", kMaxAttachments));
      return StreamsReply(AttachStatus::kAlready, nullptr);
    }
    const auto& attachment = attachments_[request.id] =
        session.Attach(shared().next_stream_id, wants_notes_, request.number == kSeekStart);
    Log(fmt::format("{}: viewed by {}", session.record().folder, remote().Text()));
    return StreamsReply(AttachStatus::kOk, attachment.get());
  }

  std::string NewStreams(const Request& request) {
    const auto found = attachments_.find(request.id);
    if (found == attachments_.end()) return StreamsReply(StreamsStatus::kError, nullptr);
    Attachment& attachment = *found->second;
    if (attachment.context->has_new_streams) return StreamsReply(StreamsStatus::kOk, &attachment);
    // A viewer that hears of the end asks for no more streams, and some may still be replaced.
    const bool is_over =
        attachment.has_ended && std::ranges::all_of(attachment.feeds, &LiveFeed::is_drained);
    return StreamsReply(is_over ? StreamsStatus::kClosed : StreamsStatus::kNone, nullptr);
  }

  LiveFeed* FeedOf(uint64_t stream) {
    for (const auto& [number, attachment] : attachments_) {
      for (const auto& feed : attachment->feeds) {
        if (feed->Has(stream)) return feed.get();
      }
    }
    return nullptr;
  }

  std::string GetMetadata(const Request& request) {
    LiveFeed* const feed = FeedOf(request.id);
    const std::string packet = feed != nullptr ? feed->TakeMetadata() : "";
    std::string reply;
    Put<uint64_t>(reply, packet.size());
    Put(reply, feed == nullptr  ? MetadataStatus::kError
               : packet.empty() ? MetadataStatus::kNothingNew
                                : MetadataStatus::kOk);
    return reply + packet;
  }

  std::string NextIndex(const Request& request) {
    LiveFeed* const feed = FeedOf(request.id);
    std::string reply;
    Append(reply, feed != nullptr ? feed->NextIndex(request.id) : Index{IndexStatus::kHungUp});
    return reply;
  }

  std::string GetPacket(const Request& request) {
    const LiveFeed* const feed = FeedOf(request.id);
    const std::string_view bytes =
        feed != nullptr ? feed->PacketBytes(request.id, request.offset, request.number) : "";
    std::string reply = StatusReply(bytes.empty() ? PacketStatus::kError : PacketStatus::kOk);
    Put<uint32_t>(reply, bytes.size());
    Put<uint32_t>(reply, 0);
    return reply.append(bytes);
  }

  std::string received_;
  bool is_connected_ = false;
  bool has_session_ = false;
  bool wants_notes_ = false;
  std::map<uint64_t, std::shared_ptr<Attachment>> attachments_;  // By the session's number.
};

}  // namespace

std::unique_ptr<Peer> MakeViewer(Shared& shared, ScopedFd fd, const net::Endpoint& remote) {
  return std::make_unique<Viewer>(shared, std::move(fd), remote);
}

}  // namespace weft::relay
