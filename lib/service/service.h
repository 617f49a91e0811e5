// All that a daemon holds, and its answers to requests. It runs in one thread, and waits for no
// client, program or network.
#pragma once

#include "sessions/user_domain.h"
#include "triggers/trigger_table.h"

namespace weft::service {

// A reply that may not be ready yet.
struct Answer {
  control::Reply reply;
  // If set, it is asked after each pass, and completes the reply.
  std::function<bool(control::Reply&)> is_ready;
};

// Whoever passes notifications on.
class Audience {
 public:
  virtual ~Audience() = default;
  virtual bool HasWatchers() const = 0;
  virtual void Send(const std::string& line) = 0;
};

class Service final : triggers::Host {
 public:
  // The callbacks about rotations are filled in here.
  Service(discovery::ProcessTable& processes, sessions::UserDomain& user,
          sessions::Surroundings surroundings, Audience& audience);

  Answer Handle(const control::Request& request);
  // One pass over all rings. Returns whether there was much to do.
  bool Step(uint64_t now);
  void AddDescriptors(std::vector<pollfd>& descriptors) const;
  uint64_t NextDeadline() const;
  // Those whose rings must be looked at often.
  size_t SlotCount() const;

  void DestroyAll();
  // Whether the outputs of destroyed sessions are still at work.
  bool IsClosing() const { return !closing_.empty(); }

 private:
  class Handler;
  using SessionPointer = std::shared_ptr<sessions::Session>;

  const sessions::Session* FindSession(const std::string& name) const override;
  Result<> Perform(const std::string& trigger, const control::Action& action) override;
  bool HasWatchers() const override { return audience_.HasWatchers(); }
  void Notify(const sessions::Notification& notification) override;
  void Log(const std::string& text) override { surroundings_.log(text); }

  // The current one, if `name` is empty.
  Result<SessionPointer> Find(const std::string& name) const;
  void Destroy(SessionPointer session);

  struct Closing {
    SessionPointer session;
    uint64_t deadline;
  };

  discovery::ProcessTable& processes_;
  sessions::UserDomain& user_;
  sessions::Surroundings surroundings_;
  Audience& audience_;
  std::map<std::string, SessionPointer> sessions_;
  std::vector<Closing> closing_;
  std::string current_;
  triggers::TriggerTable triggers_;
};

}  // namespace weft::service
