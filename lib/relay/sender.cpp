// The control and the data connection of a sender.

#include <algorithm>

#include "base/units.h"
#include "relay/log.h"
#include "relay/peer.h"
#include "wire/compression.h"

namespace weft::relay {
namespace {

constexpr uint8_t kTlsHandshakeByte = 0x16;
// Of steps. Compressed ones can be thousands of times what one read brings.
constexpr size_t kTurnBytes = 768 << 10;
// For all senders together.
constexpr size_t kMaxPartialBytes = size_t{160} << 20;
constexpr size_t kMaxHeldBytes = size_t{32} << 20;

class Sender final : public Peer {
 public:
  Sender(Shared& shared, PeerKind kind, ScopedFd fd, const net::Endpoint& remote)
      : Peer(shared, kind, std::move(fd), remote),
        port_(kind == PeerKind::kControl ? wire::Port::kControl : wire::Port::kData) {
    ++shared.sender_connections[remote.host];
  }

  void Tick(uint64_t now) override {
    if (entry_ != nullptr && port_ == wire::Port::kControl) {
      entry_->session->Commit();
      if (LeaveLostFolder()) return;
      SendStatus(false);
    }
    // Between frames, the data connection may rest for as long as the other lives.
    if (entry_ != nullptr && port_ == wire::Port::kData && reader_.held_bytes() == 0)
      Postpone(settings().timeout);
    if (entry_ != nullptr && entry_->data == nullptr && now > join_deadline_) {
      return Refuse("timeout",
                    "its data connection has not come; check that the data port can be reached");
    }
    Peer::Tick(now);
  }

  bool is_stranger() const override { return entry_ == nullptr; }
  size_t partial_bytes() const override { return partial_bytes_; }

 private:
  enum class Stage : uint8_t { kFirstByte, kHandshake, kGreeting, kFrames };

  const Settings& settings() const { return shared().settings; }

  size_t TotalConnections() const {
    size_t total = 0;
    for (const auto& [address, count] : shared().sender_connections) total += count;
    return total;
  }

  Result<> FindPlace() {
    const std::string& host = remote().host;
    const auto is_rival = [this](const Peer& peer) {
      return &peer != this && IsSender(peer.kind());
    };
    const auto is_neighbour = [&](const Peer& peer) {
      return is_rival(peer) && peer.remote().host == host;
    };
    while (shared().sender_connections[host] > settings().max_sender_connections) {
      if (DropStranger(shared(), is_neighbour)) continue;
      return Fail("{} has over {} connections (--max-sender-connections)", host,
                  settings().max_sender_connections);
    }
    while (TotalConnections() > settings().max_connections) {
      if (DropStranger(shared(), is_rival)) continue;
      return Fail("the relay has all of its {} connections (--max-connections)",
                  settings().max_connections);
    }
    return {};
  }

  bool LeaveLostFolder() {
    if (!entry_->session->has_lost_folder()) return false;
    Refuse("session", fmt::format("the folder {} has been removed or moved; going on in a new one",
                                  entry_->session->record().folder));
    return true;
  }

  Result<bool> Serve() override {
    if (stage_ == Stage::kFirstByte) return SeeFirstByte();
    if (stage_ == Stage::kHandshake) {
      WEFT_TRY_VALUE(is_done, connection().Handshake());
      if (is_done) stage_ = Stage::kGreeting;
      return is_done;
    }
    if (stage_ == Stage::kGreeting) return ReadGreeting();
    turn_bytes_ = 0;
    Result<bool> has_more = deferred_.empty() ? ReadFrames() : TakeDeferred();
    if (!has_more) return has_more;
    if (entry_ != nullptr && port_ == wire::Port::kData) EndTurn();
    return *has_more || !deferred_.empty();
  }

  // Either end may lack TLS, and should be told so in a way that it can read.
  Result<bool> SeeFirstByte() {
    uint8_t first = 0;
    const ssize_t count = recv(connection().fd(), &first, 1, MSG_PEEK);
    if (count < 0 && errno == EAGAIN) return false;
    if (count <= 0) return tl::unexpected(Error{"", EPIPE});
    stage_ = Stage::kGreeting;
    if (first != kTlsHandshakeByte) return true;
    if (!shared().tls) {
      Refuse("tls", "it uses TLS, and this relay has no certificate (--tls-cert)");
      return false;
    }
    stage_ = Stage::kHandshake;
    WEFT_TRY(connection().StartTls(shared().tls));
    return true;
  }

  Result<bool> ReadGreeting() {
    WEFT_TRY_VALUE(count, connection().Read(std::span(greeting_).subspan(greeting_size_)));
    greeting_size_ += count;
    const Bytes greeting = Bytes(greeting_).first(greeting_size_);
    if (greeting.size() < greeting_.size() && wire::CanBeginGreeting(greeting)) return count > 0;
    if (const Result<> known = wire::CheckGreeting(greeting, port_, "the sender"); !known) {
      Refuse("protocol", known.error().message);
    } else if (shared().tls && !connection().has_tls()) {
      Refuse("tls", "this relay needs TLS; give the sender --tls-ca FILE");
    } else if (const Result<> placed = FindPlace(); !placed) {
      Refuse("connections", placed.error().message);
    } else {
      stage_ = Stage::kFrames;
      Send(wire::Greeting(port_) + wire::EncodeFrame(wire::Accept{}));
    }
    return true;
  }

  Result<bool> ReadFrames() {
    Result<bool> has_more = true;
    // The rest of a begun frame, and then whatever follows it.
    for (int part = 0; part < 2 && is_open() && has_more.value_or(false); ++part) {
      const bool is_rest = !reader_.Room().empty();
      std::span<uint8_t> room = is_rest ? reader_.Room() : shared().scratch;
      if (entry_ == nullptr || port_ == wire::Port::kControl)
        room = room.first(std::min<size_t>(room.size(), 4096));
      const Result<size_t> count = connection().Read(room);
      if (!count) return tl::unexpected(count.error());
      shared().counters.received_bytes += *count;
      if (*count > 0 && entry_ != nullptr) Postpone(settings().timeout);
      RefuseUnless(reader_.Take(room.first(*count), [this](const wire::Frame& frame) -> Result<> {
        if (turn_bytes_ < kTurnBytes) return Take(frame);
        deferred_.insert(deferred_.end(), frame.bytes.begin(), frame.bytes.end());
        return {};
      }));
      has_more = *count == room.size();
      if (!is_rest) break;
    }
    return has_more;
  }

  Result<bool> TakeDeferred() {
    Postpone(settings().timeout);
    while (deferred_taken_ < deferred_.size() && turn_bytes_ < kTurnBytes) {
      const uint8_t* const start = &deferred_[deferred_taken_];
      const size_t size = wire::FrameSizeUnchecked(start);
      deferred_taken_ += size;
      RefuseUnless(Take({{start, size}}));
    }
    if (deferred_taken_ == deferred_.size()) {
      std::vector<uint8_t>().swap(deferred_);
      deferred_taken_ = 0;
    }
    return true;
  }

  void RefuseUnless(const Result<>& taken) {
    if (taken) return;
    const bool has_option =
        taken.error().system_code == EMSGSIZE && entry_ != nullptr && port_ == wire::Port::kData;
    Refuse(reason_, taken.error().message + (has_option ? " (--max-message-size)" : ""));
  }

  void EndTurn() {
    Session& session = *entry_->session;
    session.Commit(shared().held_bytes > kMaxHeldBytes && session.held_bytes() > 0);
    if (LeaveLostFolder()) return;
    static_cast<Sender*>(entry_->control)->SendStatus(false);
    Account(reader_.held_bytes() + deferred_.size(), session.held_bytes());
    if (shared().partial_bytes <= kMaxPartialBytes) return;
    const auto largest = std::ranges::max_element(
        shared().peers, {}, [](const auto& peer) { return peer.second->partial_bytes(); });
    largest->second->Refuse("memory", "the relay holds too many parts of messages; try again");
  }

  void Account(size_t partial, size_t held) {
    shared().partial_bytes += partial - std::exchange(partial_bytes_, partial);
    shared().held_bytes += held - std::exchange(held_bytes_, held);
  }

  Result<> Take(const wire::Frame& frame) {
    if (!is_open()) return {};
    if (entry_ != nullptr && port_ == wire::Port::kData && wire::IsStep(frame.type())) {
      turn_bytes_ += frame.bytes.size();
      return entry_->session->Apply(frame);
    }
    // Steps are not even decoded for a stranger.
    if (wire::IsStep(frame.type())) return Fail("a message is out of turn");
    WEFT_TRY_VALUE(message, wire::DecodeMessage(frame));
    if (port_ == wire::Port::kControl) {
      if (const auto* hello = std::get_if<wire::Hello>(&message);
          hello != nullptr && entry_ == nullptr)
        return TakeHello(*hello);
      if (const auto* ping = std::get_if<wire::Ping>(&message);
          ping != nullptr && entry_ != nullptr)
        return TakePing(*ping);
    } else if (entry_ == nullptr) {
      if (const auto* join = std::get_if<wire::Join>(&message)) return TakeJoin(*join);
    } else if (const auto* compressed = std::get_if<wire::Compressed>(&message)) {
      return wire::ExpandFrames(compressed->frames, settings().max_message,
                                [this](const wire::Frame& step) { return Take(step); });
    }
    return Fail("a message is out of turn");
  }

  Result<> CheckToken(const std::string& token) {
    reason_ = "token";
    if (!shared().token_digests.empty() && !shared().token_digests.contains(net::Digest(token))) {
      return token.empty() ? Fail("this relay needs a token; give the sender --token-file FILE")
                           : Fail("the token is wrong; compare --token-file at both ends");
    }
    reason_ = "protocol";
    return {};
  }

  Result<> TakeHello(const wire::Hello& hello) {
    WEFT_TRY(CheckToken(hello.token));
    reason_ = "session";
    SessionTable& sessions = shared().sessions;
    WEFT_TRY(sessions.Check(hello));
    if (hello.is_check) return Pass();
    bool is_fresh = false;
    SessionEntry* entry = sessions.Find(hello);
    if (entry != nullptr) {
      if (entry->control != nullptr) entry->control->Close();
      // Steps that are applied and not yet saved must be neither sent again nor acknowledged.
      entry->session->Commit(true);
      if (entry->session->has_lost_folder()) sessions.Remove(*std::exchange(entry, nullptr), false);
    }
    if (entry == nullptr) {
      WEFT_TRY_VALUE(loaded, sessions.Load(hello, is_fresh));
      entry = loaded;
    }
    reason_ = "protocol";
    entry_ = entry;
    entry->control = this;
    entry->ticket = entry->key + net::NewSecret();
    join_deadline_ = net::Now() + settings().timeout;
    Session& session = *entry->session;
    session.set_sender_budget(hello.budget);
    const SessionRecord& record = session.record();
    ++(is_fresh ? shared().counters.sessions : shared().counters.resumptions);
    Log(fmt::format("{}: {} by {}{}", record.folder, is_fresh ? "begun" : "resumed",
                    remote().Text(), connection().has_tls() ? ", over TLS" : ""));
    if (session.stored_steps() != record.steps)
      return Fail("{}", session.TakeStatus(true)->trouble);
    Send(wire::EncodeFrame(wire::Welcome{record.steps, is_fresh, session.wants_declarations(),
                                         entry->ticket, record.folder, settings().timeout,
                                         settings().allows_clear}));
    Postpone(settings().timeout);
    return {};
  }

  Result<> Pass() {
    Send(wire::EncodeFrame(wire::Accept{}));
    Finish();
    return {};
  }

  Result<> TakeJoin(const wire::Join& join) {
    WEFT_TRY(CheckToken(join.token));
    if (join.ticket.empty()) return Pass();
    auto& entries = shared().sessions.entries();
    const auto found = entries.find(join.ticket.substr(0, net::Digest("").size()));
    if (found == entries.end() || found->second.control == nullptr ||
        found->second.data != nullptr ||
        net::Digest(found->second.ticket) != net::Digest(join.ticket)) {
      return Fail("it has no control connection here; do both ports lead to one relay?");
    }
    entry_ = &found->second;
    entry_->data = this;
    reader_.set_max_payload(settings().max_message);
    Send(wire::EncodeFrame(wire::Accept{}));
    return {};
  }

  Result<> TakePing(const wire::Ping& ping) {
    Session& session = *entry_->session;
    session.ConfirmRotations(ping.rotations_seen);
    if (!ping.is_last || !session.record().is_closed) {
      SendStatus(true);
      return {};
    }
    const SinkTotals totals = session.Totals();
    Log(fmt::format("{}: ended with {} events, {} lost, {}", session.record().folder, totals.events,
                    totals.lost, FormatSize(totals.bytes)));
    SessionEntry& entry = *entry_;
    Close();
    shared().sessions.Remove(entry, /*forget=*/true);
    return {};
  }

  // Each says all that the one before did, so none is queued behind another.
  void SendStatus(bool again) {
    if (connection().unsent_bytes() > 0 || entry_->data == nullptr) return;
    if (const std::optional<wire::Status> status = entry_->session->TakeStatus(again))
      Send(wire::EncodeFrame(*status));
  }

  void OnFailure(const Error& error) override {
    // The sender has seen for itself what is wrong with TLS.
    if (error.system_code == 0) return Refuse("tls", error.message);
    if (entry_ != nullptr && !entry_->session->record().is_closed) {
      Log(fmt::format("{}: lost {}: {}", entry_->session->record().folder, Name(), error.message));
    }
    // The last Ping may still be on its way.
    if (entry_ != nullptr && entry_->session->record().is_closed && port_ == wire::Port::kData) {
      static_cast<Sender*>(entry_->control)->join_deadline_ = net::Now() + settings().timeout;
      std::exchange(entry_, nullptr)->data = nullptr;
    }
    Close();
  }

  std::string Farewell(std::string_view text) override {
    const std::string refusal = wire::EncodeFrame(wire::Refusal{std::string(text)});
    if (entry_ != nullptr && port_ == wire::Port::kData)
      static_cast<Sender*>(entry_->control)->Send(refusal);
    if (stage_ == Stage::kHandshake) return {};
    return stage_ == Stage::kFrames ? refusal : wire::Greeting(port_) + refusal;
  }

  // The two connections of a session end together.
  void OnLeave() override {
    if (const auto count = shared().sender_connections.find(remote().host); --count->second == 0) {
      shared().sender_connections.erase(count);
    }
    Account(0, 0);
    SessionEntry* const entry = std::exchange(entry_, nullptr);
    if (entry == nullptr) return;
    entry->left_time = net::Now();
    entry->session->Commit(true);
    for (Peer* peer :
         {std::exchange(entry->control, nullptr), std::exchange(entry->data, nullptr)}) {
      if (peer == nullptr || peer == this) continue;
      static_cast<Sender*>(peer)->entry_ = nullptr;
      static_cast<Sender*>(peer)->Finish();
    }
  }

  wire::Port port_;
  Stage stage_ = Stage::kFirstByte;
  std::array<uint8_t, wire::kGreetingSize> greeting_{};
  size_t greeting_size_ = 0;
  wire::FrameReader reader_{wire::kMaxHandshakeMessage};
  size_t turn_bytes_ = 0;
  std::vector<uint8_t> deferred_;  // Whole frames, which wait for later turns.
  size_t deferred_taken_ = 0;
  std::string_view reason_ = "protocol";  // For a refusal that comes now.
  SessionEntry* entry_ = nullptr;
  uint64_t join_deadline_ = 0;
  size_t partial_bytes_ = 0;
  size_t held_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Peer> MakeSender(Shared& shared, PeerKind kind, ScopedFd fd,
                                 const net::Endpoint& remote) {
  return std::make_unique<Sender>(shared, kind, std::move(fd), remote);
}

}  // namespace weft::relay
