// Service::Handle: one function for each kind of request.

#include <fmt/format.h>

#include "service/service.h"
#include "sessions/checks.h"
#include "sessions/editor.h"

namespace weft::service {
namespace {

using control::Reply;
using control::Status;
using recording::MonotonicNow;
using sessions::Session;

// How long a client is kept waiting for an output that has no trouble to report, and for one that
// has.
constexpr uint64_t kPatience = 90'000'000'000;
constexpr uint64_t kPatienceInTrouble = 10'000'000'000;

void Warn(Reply& reply, std::string text) {
  reply.status = Status::kWarning;
  reply.warnings.push_back(std::move(text));
}

void AddNotices(Reply& reply, Session& session) {
  for (Error& notice : session.TakeFreshNotices()) {
    if (notice.system_code == EBUSY && reply.status == Status::kDone)
      reply.status = Status::kWarning;
    reply.warnings.push_back(std::move(notice.message));
  }
}

}  // namespace

class Service::Handler {
 public:
  Handler(Service& service, const control::Request& request, Answer& answer)
      : service_(service), request_(request), answer_(answer), reply_(answer.reply) {}

  // Orders that need no session.
  Result<> Run(const control::CreateSession& order) {
    control::SessionConfig config = order.config;
    WEFT_TRY(sessions::CheckSession(config, service_.surroundings_.domains, reply_.warnings));
    const auto old = service_.sessions_.find(config.name);
    if (old != service_.sessions_.end() && !order.replace)
      return Fail("there is a session {} already", config.name);
    if (old == service_.sessions_.end() &&
        service_.sessions_.size() + service_.closing_.size() >= control::kMaxSessions) {
      return Fail("a daemon has at most {} sessions{}", control::kMaxSessions,
                  service_.closing_.empty() ? "" : ", with destroyed ones that wait for a relay");
    }
    WEFT_TRY_VALUE(session, Session::Create(config, service_.surroundings_));
    const bool is_current =
        order.make_current || service_.current_ == config.name || service_.sessions_.empty();
    if (old != service_.sessions_.end()) service_.Destroy(old->second);
    service_.sessions_.emplace(config.name, session);
    if (is_current) service_.current_ = config.name;
    service_.Log(config.name + ": created");
    reply_.session = config.name;
    reply_.location = config.snapshot_output ? config.snapshot_output->destination.Text()
                                             : session->State().location;
    if (config.active && !config.channels.empty()) {
      if (const Result<> started = session->Start(); !started)
        Warn(reply_, started.error().message);
      AddNotices(reply_, *session);
    }
    if (config.active || !config.destination.is_relay()) return {};
    // Viewers can then attach, and the relay has chosen the folder.
    session_ = session;
    Await([session](Reply& reply) {
      if (session->IsPending() && session->Trouble().empty()) return false;
      reply.location = session->State().location;
      if (std::string trouble = session->Trouble(); !trouble.empty())
        reply.warnings.push_back(std::move(trouble));
      return true;
    });
    return {};
  }

  Result<> Run(const control::ListSessions&) {
    if (!request_.session.empty()) WEFT_TRY(service_.Find(request_.session));
    for (const auto& [name, session] : service_.sessions_) {
      if (!request_.session.empty() && name != request_.session) continue;
      reply_.sessions.push_back(session->State());
      reply_.sessions.back().is_current = name == service_.current_;
    }
    return {};
  }

  Result<> Run(const control::ListProcesses&) {
    reply_.processes = service_.user_.List();
    return {};
  }

  Result<> Run(const control::AddTrigger& order) {
    WEFT_TRY_VALUE(name, service_.triggers_.Add(order.config, reply_.warnings));
    reply_.message = fmt::format("Added trigger `{}`.", name);
    return {};
  }

  Result<> Run(const control::RemoveTrigger& order) {
    reply_.message = fmt::format("Removed trigger `{}`.", order.name);
    return service_.triggers_.Remove(order.name);
  }

  Result<> Run(const control::ListTriggers&) {
    reply_.triggers = service_.triggers_.List();
    return {};
  }

  static Result<> Run(const control::Watch&) { return {}; }

  template <typename Order>
  Result<> Run(const Order& order) {
    WEFT_TRY_VALUE(session, service_.Find(request_.session));
    session_ = session;
    reply_.session = session->name();
    Result<> result = RunOnSession(order);
    AddNotices(reply_, *session);
    return result;
  }

 private:
  template <typename Order>
  Result<> RunOnSession(const Order& order) {
    return Edit(order);
  }

  Result<> RunOnSession(control::AddSnapshotOutput order) {
    if (!session_->config().snapshot_output) order.output.id = session_->NextOutputId();
    return Edit(order);
  }

  template <typename Order>
  Result<> Edit(const Order& order) {
    control::SessionConfig config = session_->config();
    WEFT_TRY(sessions::Editor(config, service_.surroundings_.domains, session_->has_started(),
                              reply_)(order));
    return session_->Reconfigure(std::move(config));
  }

  Result<> RunOnSession(control::SelectSession) {
    service_.current_ = reply_.session;
    reply_.message = "Session set to " + reply_.session;
    return {};
  }

  Result<> RunOnSession(control::StartSession) {
    if (session_->config().active) {
      Warn(reply_, reply_.session + " is active already");
      return {};
    }
    reply_.message = "Tracing started for session " + reply_.session;
    return session_->Start();
  }

  Result<> RunOnSession(control::StopSession) {
    if (!session_->config().active) {
      Warn(reply_, reply_.session + " is stopped already");
      return {};
    }
    session_->Stop();
    reply_.message = "Tracing stopped for session " + reply_.session;
    ReportLosses();
    AwaitOutput([](Reply&) { return true; });
    return {};
  }

  Result<> RunOnSession(control::DestroySession) {
    if (session_->config().active) {
      session_->Stop();
      ReportLosses();
    }
    service_.Destroy(session_);
    reply_.message = fmt::format("Session {} destroyed", reply_.session);
    AwaitOutput([session = session_](Reply& reply) {
      if (const FinishedRotation* last = session->FindRotation(UINT64_MAX)) {
        reply.location = last->location;
        reply.message += "\nIts last trace chunk is at " + last->location;
      }
      return true;
    });
    return {};
  }

  Result<> RunOnSession(control::ClearSession) {
    reply_.message = fmt::format("Session {} cleared", reply_.session);
    WEFT_TRY(session_->Clear());
    if (!session_->config().active) AwaitOutput([](Reply&) { return true; });
    return {};
  }

  Result<> RunOnSession(control::Rotate) {
    WEFT_TRY_VALUE(id, session_->Rotate());
    reply_.message = "Rotation started for session " + reply_.session;
    Await([session = session_, id](Reply& reply) {
      const FinishedRotation* rotation = session->FindRotation(id);
      if (rotation == nullptr) return false;
      reply.location = rotation->location;
      reply.message = fmt::format("Trace chunk archive for session {} is now readable at {}",
                                  session->name(), rotation->location);
      if (rotation->error) reply = {Status::kError, rotation->error->message};
      return true;
    });
    return {};
  }

  Result<> RunOnSession(const control::RecordSnapshot& order) {
    WEFT_TRY_VALUE(snapshot, session_->TakeSnapshot(order.output, ""));
    const auto describe = [snapshot](Reply& reply) {
      reply.location = snapshot.Location();
      reply.message =
          fmt::format("Snapshot of session {} recorded in {}", reply.session, reply.location);
    };
    describe(reply_);
    Await([output = snapshot.output, describe](Reply& reply) {
      if (output->IsPending()) return false;
      describe(reply);
      if (std::string trouble = output->Trouble(); !trouble.empty())
        reply = {Status::kError, std::move(trouble)};
      return true;
    });
    return {};
  }

  Result<> RunOnSession(control::Regenerate order) {
    if (order.is_metadata) {
      reply_.message = "Metadata regenerated for session " + reply_.session;
      return session_->RegenerateMetadata();
    }
    if (!session_->config().active) return Fail("{} is not active", reply_.session);
    service_.processes_.Refresh();
    reply_.message = fmt::format("Session {} has looked at all processes again", reply_.session);
    return {};
  }

  void ReportLosses() {
    const control::SessionState state = session_->State();
    for (size_t i = 0; i < state.channels.size() && !state.config.is_snapshot; ++i) {
      if (state.channels[i].lost == 0) continue;
      reply_.warnings.push_back(fmt::format(
          "{} events were lost in channel {}; give it larger buffers, or a --blocking-timeout",
          state.channels[i].lost, state.config.channels[i].name));
    }
    if (state.unstored != 0)
      reply_.warnings.push_back(
          fmt::format("{} events could not be stored, and are lost", state.unstored));
  }

  void Await(std::function<bool(Reply&)> is_done) {
    if (!request_.wait) return;
    answer_.is_ready = [is_done = std::move(is_done), session = session_,
                        start = MonotonicNow()](Reply& reply) {
      if (is_done(reply)) return true;
      const std::string trouble = session->Trouble();
      if (MonotonicNow() - start < (trouble.empty() ? kPatience : kPatienceInTrouble)) return false;
      Warn(reply, fmt::format("not everything is stored yet, and the daemon keeps trying: {}",
                              trouble.empty() ? "the output is slow" : trouble));
      return true;
    };
  }

  void AwaitOutput(std::function<bool(Reply&)> complete) {
    Await([complete = std::move(complete), session = session_](Reply& reply) {
      if (session->IsPending()) return false;
      session->Service(MonotonicNow());
      AddNotices(reply, *session);
      if (const std::string trouble = session->Trouble(); !trouble.empty()) {
        std::erase(reply.warnings, trouble);
        Warn(reply, trouble);
      }
      return complete(reply);
    });
  }

  Service& service_;
  const control::Request& request_;
  Answer& answer_;
  Reply& reply_;
  SessionPointer session_;
};

Answer Service::Handle(const control::Request& request) {
  Answer answer;
  Handler handler(*this, request, answer);
  const Result<> done =
      std::visit([&handler](const auto& order) { return handler.Run(order); }, request.order);
  if (!done) {
    answer.reply.status = Status::kError;
    answer.reply.message = done.error().message;
    answer.is_ready = nullptr;
  }
  return answer;
}

}  // namespace weft::service
