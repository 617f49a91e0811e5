#include "net/relay_link.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <csignal>
#include <random>
#include <thread>

#include "base/terminal_text.h"
#include "base/units.h"
#include "wire/compression.h"

namespace weft::net {
namespace {

constexpr uint64_t kFirstBackOff = 50'000'000;
constexpr uint64_t kMaxBackOff = 5'000'000'000;
constexpr uint64_t kMaxPingPeriod = 1'000'000'000;
constexpr uint64_t kMinPingPeriod = 10'000'000;
// A relay takes over 2 s to acknowledge steps that carry no events.
constexpr uint64_t kMinStoreTimeout = 5'000'000'000;
constexpr uint64_t kMaxStall = 2'000'000'000;
constexpr uint64_t kMaxUnaskedStall = 500'000'000;
constexpr uint64_t kPatiencePerByte = 40;  // A relay that takes 25 MB a second is fast.
constexpr size_t kWakeBytes = 128 << 10;
constexpr int kWritesAtOnce = 16;

}  // namespace

RelayLink::RelayLink(RelayPeer peer)
    : peer_(std::move(peer)),
      budget_(peer_.target().resend_budget),
      timeout_(peer_.target().timeout),
      waiting_(peer_.target().waiting),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      stop_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      patience_(waiting_ == Waiting::kWhileMoving ? kMaxStall : kMaxUnaskedStall) {
  const wire::Hello& hello = peer_.hello();
  location_ =
      peer_.Url(fmt::format("{}/{}", hello.host, hello.path.empty() ? hello.name : hello.path));
}

Result<std::shared_ptr<RelayLink>> RelayLink::Start(RelayPeer peer) {
  auto link = std::make_shared<RelayLink>(std::move(peer));
  if (!link->wake_ || !link->stop_) return FailErrno("cannot start sending to a relay");
  // Signals are for the program's own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  Result<std::shared_ptr<RelayLink>> started = link;
  try {
    std::thread([link] { link->Run(); }).detach();
  } catch (const std::system_error& error) {
    started = Fail("cannot start sending to a relay: {}", error.what());
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

void RelayLink::Stop() { eventfd_write(stop_.get(), 1); }

void RelayLink::Wake() {
  unannounced_bytes_ = 0;
  if (std::exchange(is_idle_, false)) eventfd_write(wake_.get(), 1);
}

void RelayLink::Count(const wire::Message& step, int sign) {
  if (const auto* written = std::get_if<wire::WritePacket>(&step)) {
    SinkTotals& totals = traces_[written->trace].on_the_way;
    totals.events += sign * int64_t{written->packet.event_count};
    totals.bytes += sign * static_cast<int64_t>(written->packet.content.size());
  } else if (const auto* gap = std::get_if<wire::WriteGap>(&step)) {
    traces_[gap->trace].on_the_way.lost += sign * static_cast<int64_t>(gap->gap.lost);
  }
}

void RelayLink::Append(const wire::Message& step) {
  const std::string frame = wire::EncodeFrame(step);
  const std::scoped_lock lock(mutex_);
  log_.Append(ctf::TextBytes(frame));
  if (std::holds_alternative<wire::OpenTrace>(step)) traces_.emplace_back();
  if (std::holds_alternative<wire::Rotate>(step)) ++rotations_asked_;
  if (std::holds_alternative<wire::Close>(step)) is_closed_ = true;
  if (log_.acknowledged() >= last_awaited_) progress_time_ = Now();
  if (!std::holds_alternative<wire::Advance>(step)) last_awaited_ = log_.appended();
  Count(step, 1);
  // The others can wait for the end of the pass.
  if (step.index() >= wire::TypeOf<wire::Advance>() ||
      step.index() <= wire::TypeOf<wire::DeclareChannel>())
    Wake();
}

void RelayLink::Append(const wire::WritePacket& step) {
  const std::string start = wire::EncodePacketStart(step);
  const std::scoped_lock lock(mutex_);
  if (log_.acknowledged() >= last_awaited_) progress_time_ = Now();
  log_.Append(ctf::TextBytes(start), step.packet.content);
  last_awaited_ = log_.appended();
  Count(step, 1);
  unannounced_bytes_ += start.size() + step.packet.content.size();
  if (unannounced_bytes_ >= kWakeBytes) Wake();
}

bool RelayLink::HasRoom(size_t size) const {
  const std::scoped_lock lock(mutex_);
  return log_.bytes() == 0 || log_.bytes() + size <= budget_;
}

void RelayLink::AwaitRoom(size_t size) {
  if (waiting_ == Waiting::kNever) return;
  std::unique_lock lock(mutex_);
  while (log_.bytes() > 0 && log_.bytes() + size > budget_ && link_trouble_.empty() &&
         patience_ > 0) {
    Wake();
    const uint64_t start = Now();
    const uint64_t before = log_.acknowledged();
    acknowledged_.wait_for(lock, std::chrono::nanoseconds(patience_));
    if (waiting_ == Waiting::kWhileFast || log_.acknowledged() == before)
      patience_ -= std::min(patience_, Now() - start);
  }
}

bool RelayLink::AllowsClear() const {
  const std::scoped_lock lock(mutex_);
  return allows_clear_;
}

bool RelayLink::IsCongested() const {
  const std::scoped_lock lock(mutex_);
  return log_.bytes() > budget_ / 2 && link_trouble_.empty() && Now() - progress_time_ < kMaxStall;
}

bool RelayLink::IsConnected() const {
  const std::scoped_lock lock(mutex_);
  return is_connected_;
}

bool RelayLink::IsPending() const {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) return is_connected_ || !is_over_;
  return !is_welcomed_ || log_.acknowledged() < last_awaited_ || rotations_seen_ < rotations_asked_;
}

bool RelayLink::HasUnacknowledged() const {
  const std::scoped_lock lock(mutex_);
  return log_.bytes() > 0;
}

uint64_t RelayLink::Acknowledged() const {
  const std::scoped_lock lock(mutex_);
  return log_.acknowledged();
}

size_t RelayLink::PendingRotations() const {
  const std::scoped_lock lock(mutex_);
  return rotations_asked_ - std::min(rotations_asked_, rotations_seen_);
}

std::vector<FinishedRotation> RelayLink::TakeFinishedRotations() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(finished_, {});
}

std::pair<SinkTotals, SinkTotals> RelayLink::Totals(uint32_t trace) const {
  const std::scoped_lock lock(mutex_);
  return {traces_[trace].stored, traces_[trace].on_the_way};
}

std::string RelayLink::Trouble() const {
  const std::scoped_lock lock(mutex_);
  return link_trouble_.empty() ? relay_trouble_ : link_trouble_;
}

std::string RelayLink::Location() const {
  const std::scoped_lock lock(mutex_);
  return location_;
}

void RelayLink::Run() {
  std::minstd_rand random(std::random_device{}());
  uint64_t back_off = kFirstBackOff;
  for (;;) {
    const uint64_t before = Acknowledged();
    const Result<> ended = Converse();
    {
      const std::scoped_lock lock(mutex_);
      is_connected_ = false;
      if (is_over_) return;
      link_trouble_ = peer_.Blame(port_, ended.error()).message;
      if (log_.acknowledged() != before) back_off = kFirstBackOff;
    }
    acknowledged_.notify_all();
    // At random, so that all senders do not come back together.
    const uint64_t pause = back_off / 2 + back_off / 2048 * (random() % 1024);
    if (Await(-1, 0, {Now() + pause, stop_.get()}).error().system_code == ECANCELED) return;
    back_off = std::min({2 * back_off, kMaxBackOff, timeout_ / 4});
    // If they are gone, the old ones may still do.
    if (CheckFilesLast(peer_.target())) static_cast<void>(peer_.LoadSecrets());
  }
}

Result<> RelayLink::Converse() {
  const Patience patience{Now() + timeout_, stop_.get()};
  port_ = wire::Port::kControl;
  WEFT_TRY_VALUE(control, peer_.Open(port_, patience));
  wire::Hello hello = peer_.hello();
  hello.acknowledged = Acknowledged();
  WEFT_TRY_VALUE(answer, RelayPeer::Ask(*control, hello, patience));
  const auto* welcome = std::get_if<wire::Welcome>(&answer);
  if (welcome == nullptr) return Fail("its answer is out of turn");
  WEFT_TRY_VALUE(repeated, TakeWelcome(*welcome));

  port_ = wire::Port::kData;
  WEFT_TRY_VALUE(data, peer_.Open(port_, patience));
  WEFT_TRY(RelayPeer::Ask(*data, wire::Join{hello.token, welcome->ticket}, patience));
  port_ = wire::Port::kControl;
  {
    const std::scoped_lock lock(mutex_);
    is_connected_ = true;
    link_trouble_.clear();
  }
  return Pump(*control, *data, std::move(repeated));
}

// Returns the declarations to repeat.
Result<std::string> RelayLink::TakeWelcome(const wire::Welcome& welcome) {
  const std::scoped_lock lock(mutex_);
  if (welcome.stored < log_.acknowledged() || welcome.stored > log_.appended()) {
    return Fail("it has {} steps of this session, which cannot be", welcome.stored);
  }
  // Until a Status says what became of them.
  const auto add = [this](int sign) {
    for (Trace& trace : traces_) {
      trace.stored.events += sign * trace.on_the_way.events;
      trace.stored.lost += sign * trace.on_the_way.lost;
      trace.stored.bytes += sign * trace.on_the_way.bytes;
    }
  };
  add(1);
  Forget(welcome.stored);
  add(-1);
  log_.Rewind();
  location_ = peer_.Url(Printable(welcome.folder));
  is_welcomed_ = true;
  allows_clear_ = welcome.allows_clear;
  ping_period_ =
      std::clamp(std::min(timeout_, welcome.timeout) / 4, kMinPingPeriod, kMaxPingPeriod);
  if (welcome.is_fresh) {
    for (Trace& trace : traces_) trace.in_earlier_folders = trace.stored;
    for (; rotations_seen_ < rotations_stored_; ++rotations_seen_) {
      finished_.push_back({rotations_seen_, "",
                           Error{"the relay lost the session before this rotation was finished"}});
    }
  }
  std::string frames;
  for (uint32_t index = 0; welcome.wants_declarations && index < traces_.size(); ++index) {
    frames += traces_[index].declarations;
    for (const auto& [process, entry] : traces_[index].processes.entries()) {
      frames += wire::EncodeFrame(wire::DeclareProcess{index, entry.info}, wire::kRepeated);
      for (const auto& [tid, name] : entry.threads) {
        frames += wire::EncodeFrame(wire::NameThread{index, process, tid, name}, wire::kRepeated);
      }
    }
  }
  return frames;
}

bool RelayLink::Forget(uint64_t count) {
  using namespace wire;
  if (count > log_.acknowledged()) {
    progress_time_ = Now();
    if (waiting_ == Waiting::kWhileMoving) patience_ = kMaxStall;
  }
  const uint64_t bytes_before = log_.bytes();
  const bool was_sent = log_.Acknowledge(count, [this](const Frame& frame) {
    if (frame.type() <= TypeOf<DeclareClass>() || frame.type() == TypeOf<CloseTrace>()) {
      std::string& declarations =
          traces_[LoadUnchecked<uint32_t>(frame.payload().data())].declarations;
      declarations.append(frame.bytes.begin(), frame.bytes.end());
      declarations[declarations.size() - frame.bytes.size() + 5] = kRepeated;
      return;
    }
    const Message step = DecodeMessage(frame).value_or(Accept{});
    Count(step, -1);
    if (const auto* declared = std::get_if<DeclareProcess>(&step)) {
      traces_[declared->trace].processes.Declare(declared->process);
    } else if (const auto* released = std::get_if<ReleaseProcess>(&step)) {
      traces_[released->trace].processes.Release(released->process);
    } else if (const auto* named = std::get_if<NameThread>(&step)) {
      traces_[named->trace].processes.NameThread(named->process, named->tid, named->name);
    } else if (std::holds_alternative<Rotate>(step)) {
      ++rotations_stored_;
    }
  });
  if (waiting_ == Waiting::kWhileFast) {
    patience_ =
        std::min(kMaxUnaskedStall, patience_ + (bytes_before - log_.bytes()) * kPatiencePerByte);
  }
  acknowledged_.notify_all();
  return was_sent;
}

Result<> RelayLink::TakeAnswer(const wire::Frame& frame) {
  WEFT_TRY_VALUE(message, wire::DecodeMessage(frame));
  if (const auto* refusal = std::get_if<wire::Refusal>(&message)) {
    return Fail("refused: {}", Printable(refusal->text));
  }
  const auto* status = std::get_if<wire::Status>(&message);
  if (status == nullptr) return Fail("its answer is out of turn");
  heard_time_ = Now();
  const std::scoped_lock lock(mutex_);
  if (status->stored > log_.appended() || !Forget(status->stored)) {
    return Fail("it acknowledges what was not sent");
  }
  for (size_t i = 0; i < std::min(traces_.size(), status->totals.size()); ++i) {
    const SinkTotals& earlier = traces_[i].in_earlier_folders;
    const SinkTotals& here = status->totals[i];
    traces_[i].stored = {earlier.events + here.events, earlier.lost + here.lost,
                         earlier.bytes + here.bytes};
  }
  relay_trouble_ =
      status->trouble.empty() ? "" : peer_.Blame(port_, {Printable(status->trouble)}).message;
  for (const wire::RotationReport& report : status->rotations) {
    if (report.id < rotations_seen_ || report.id > rotations_asked_) continue;
    rotations_seen_ = report.id + 1;
    finished_.push_back({report.id, peer_.Url(Printable(report.folder))});
    if (!report.error.empty()) finished_.back().error = Error{Printable(report.error)};
  }
  is_over_ = is_closed_ && log_.acknowledged() == log_.appended();
  return {};
}

Result<bool> RelayLink::SendSome(Connection& data, std::string& unsent) {
  for (int turn = 0; turn < kWritesAtOnce; ++turn) {
    if (!unsent.empty()) WEFT_TRY(data.Queue(std::exchange(unsent, {})));
    WEFT_TRY(data.Flush());
    if (data.unsent_bytes() > 0) return true;
    std::unique_lock lock(mutex_);
    const Bytes frames = log_.Unsent();
    is_idle_ = frames.empty();
    if (is_idle_) return false;
    lock.unlock();
    if (peer_.target().compress) unsent = wire::CompressFrames(frames);
    WEFT_TRY_VALUE(count, unsent.empty() ? data.Write(frames) : Result<size_t>(frames.size()));
    lock.lock();
    log_.MarkSent(count);
    if (count == 0) break;
  }
  return true;
}

Result<> RelayLink::Pump(Connection& control, Connection& data, std::string unsent) {
  const uint64_t store_timeout = std::max(timeout_, kMinStoreTimeout);
  wire::FrameReader reader(RelayPeer::kMaxAnswer);
  const auto listen = [&]() -> Result<> {
    for (uint8_t room[4096];;) {
      WEFT_TRY_VALUE(count, control.Read(room));
      if (count == 0) return {};
      WEFT_TRY(reader.Take({room, count}, [this](const wire::Frame& f) { return TakeAnswer(f); }));
    }
  };
  heard_time_ = Now();
  uint64_t ping_time = 0;
  uint64_t progress_time = heard_time_;
  std::pair<uint64_t, int> progress;
  for (;;) {
    const Result<> heard = listen();
    if (is_over_)
      return control.Send(wire::EncodeFrame(wire::Ping{rotations_seen_, true}),
                          {Now() + ping_period_});
    WEFT_TRY(heard);
    const Result<bool> has_more = SendSome(data, unsent);
    if (!has_more) {
      // The reason is on its way, on the other connection.
      if (Await(control.fd(), POLLIN, {Now() + ping_period_, stop_.get()})) WEFT_TRY(listen());
      return tl::unexpected(has_more.error());
    }
    const uint64_t now = Now();
    if (now >= ping_time && control.unsent_bytes() == 0) {
      ping_time = now + ping_period_;
      // The data connection can die alone. On a slow link, at least the kernel's queue changes.
      int queued = 0;
      ioctl(data.fd(), TIOCOUTQ, &queued);
      const std::pair latest(Acknowledged(), queued);
      if (std::exchange(progress, latest) != latest || !HasUnacknowledged()) progress_time = now;
      if (now > progress_time + store_timeout)
        return Fail("it has stored nothing for {}", FormatDuration(store_timeout));
      WEFT_TRY(control.Queue(wire::EncodeFrame(wire::Ping{rotations_seen_})));
    }
    WEFT_TRY(control.Flush());

    pollfd watched[] = {{control.fd(), POLLIN, 0},
                        {data.fd(), static_cast<short>(POLLRDHUP | (*has_more ? POLLOUT : 0)), 0},
                        {wake_.get(), POLLIN, 0},
                        {stop_.get(), POLLIN, 0}};
    const uint64_t pause = ping_time > now ? ping_time - now : ping_period_;
    poll(watched, std::size(watched), static_cast<int>(pause / 1'000'000 + 1));
    if (eventfd_t ignored = 0; watched[2].revents != 0) eventfd_read(wake_.get(), &ignored);
    if (watched[3].revents != 0) return Fail("the session was abandoned");
    if (watched[0].revents != 0) continue;
    if ((watched[1].revents & ~POLLOUT) != 0) {
      if (Await(control.fd(), POLLIN, {Now() + ping_period_, stop_.get()})) WEFT_TRY(listen());
      return Fail("the data connection was closed");
    }
    if (now > heard_time_ + timeout_)
      return Fail("it has been silent for {}", FormatDuration(timeout_));
  }
}

}  // namespace weft::net
