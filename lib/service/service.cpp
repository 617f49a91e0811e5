#include "service/service.h"

#include <algorithm>

namespace weft::service {
namespace {

using recording::MonotonicNow;
using sessions::Notification;
using sessions::Session;

// For a relay to come back and take the rest of a destroyed session.
constexpr uint64_t kClosingTime = 3'600'000'000'000;

}  // namespace

Service::Service(discovery::ProcessTable& processes, sessions::UserDomain& user,
                 sessions::Surroundings surroundings, Audience& audience)
    : processes_(processes),
      user_(user),
      surroundings_(std::move(surroundings)),
      audience_(audience),
      triggers_(*this, processes, surroundings_.domains) {
  surroundings_.on_rotation_start = [this](const Session& session, uint64_t id) {
    triggers_.OnRotation(session.name(), id, "");
  };
  surroundings_.on_rotation_end = [this](const Session& session, const FinishedRotation& rotation) {
    Notification notification(rotation.error ? "rotation-failed" : "rotation-finished",
                              MonotonicNow());
    notification.Add("session", session.name()).Add("rotation", rotation.id);
    Notify(rotation.error ? notification.Add("error", rotation.error->message)
                          : notification.Add("location", rotation.location));
    if (!rotation.error) triggers_.OnRotation(session.name(), rotation.id, rotation.location);
  };
  surroundings_.on_snapshot_stored = [this](const Session& session,
                                            const sessions::Snapshot& snapshot) {
    Notification notification("snapshot-recorded", MonotonicNow());
    notification.Add("session", session.name()).Add("location", snapshot.Location());
    Notify(snapshot.cause.empty() ? notification : notification.Add("cause", snapshot.cause));
  };
}

void Service::Notify(const Notification& notification) { audience_.Send(notification.Json()); }

const Session* Service::FindSession(const std::string& name) const {
  const auto found = sessions_.find(name);
  return found != sessions_.end() ? found->second.get() : nullptr;
}

Result<Service::SessionPointer> Service::Find(const std::string& name) const {
  if (name.empty() && current_.empty())
    return Fail("there is no current session; name one, or run `tracectl create` or `set-session`");
  const auto found = sessions_.find(name.empty() ? current_ : name);
  if (found == sessions_.end()) return Fail("there is no session {}; see `tracectl list`", name);
  return found->second;
}

void Service::Destroy(SessionPointer session) {
  session->Close();
  Log(session->name() + ": destroyed");
  if (current_ == session->name()) current_.clear();
  sessions_.erase(session->name());
  if (session->IsPending()) closing_.push_back({std::move(session), MonotonicNow() + kClosingTime});
}

void Service::DestroyAll() {
  for (const control::TriggerState& trigger : triggers_.List()) {
    if (trigger.config.condition.needs_events()) (void)triggers_.Remove(trigger.config.name);
  }
  while (!sessions_.empty()) Destroy(sessions_.begin()->second);
}

Result<> Service::Perform(const std::string& trigger, const control::Action& action) {
  using Kind = control::Action::Kind;
  WEFT_TRY_VALUE(session, Find(action.session));
  if (action.kind == Kind::kStart && !session->config().active) return session->Start();
  if (action.kind == Kind::kStop) session->Stop();
  if (action.kind == Kind::kRotate) WEFT_TRY(session->Rotate());
  if (action.kind == Kind::kSnapshot) WEFT_TRY(session->TakeSnapshot(action.snapshot, trigger));
  return {};
}

bool Service::Step(uint64_t now) {
  processes_.Tick(now);
  triggers_.CheckThresholds(now);
  bool busy = false;
  for (const auto& [name, session] : sessions_) busy |= session->Service(MonotonicNow());
  std::erase_if(closing_, [&](const Closing& closing) {
    const bool was_pending = closing.session->IsPending();
    closing.session->Service(now);
    if (was_pending && now > closing.deadline)
      Log(fmt::format("{}: its last events are lost: {}", closing.session->name(),
                      closing.session->Trouble()));
    return !was_pending || now > closing.deadline;
  });
  return triggers_.Service(MonotonicNow()) || busy;
}

void Service::AddDescriptors(std::vector<pollfd>& descriptors) const {
  for (const auto& [name, session] : sessions_) session->AddDescriptors(descriptors);
  triggers_.AddDescriptors(descriptors);
}

uint64_t Service::NextDeadline() const {
  uint64_t deadline = UINT64_MAX;
  for (const auto& [name, session] : sessions_)
    deadline = std::min(deadline, session->NextDeadline());
  return deadline;
}

size_t Service::SlotCount() const {
  size_t count = triggers_.SlotCount();
  for (const auto& [name, session] : sessions_) count += session->SlotCount();
  return count;
}

}  // namespace weft::service
