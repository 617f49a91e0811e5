// A daemon's triggers: when their conditions are met, and which actions are then due.
#pragma once

#include "control/messages.h"
#include "discovery/process_table.h"
#include "sessions/session.h"
#include "triggers/command_runner.h"
#include "triggers/watch_channel.h"

namespace weft::triggers {

// What triggers need of the daemon.
class Host {
 public:
  virtual ~Host() = default;

  virtual const sessions::Session* FindSession(const std::string& name) const = 0;
  // Starts, stops, rotates or takes a snapshot of a session.
  virtual Result<> Perform(const std::string& trigger, const control::Action& action) = 0;
  virtual bool HasWatchers() const = 0;
  virtual void Notify(const sessions::Notification& notification) = 0;
  virtual void Log(const std::string& text) = 0;
};

class TriggerTable final : discovery::ProcessObserver {
 public:
  TriggerTable(Host& host, discovery::ProcessTable& processes, const sessions::Domains& domains);
  TriggerTable(const TriggerTable&) = delete;
  TriggerTable& operator=(const TriggerTable&) = delete;
  ~TriggerTable() override { processes_.Forget(*this); }

  // Returns its name.
  Result<std::string> Add(control::TriggerConfig config, std::vector<std::string>& warnings);
  Result<> Remove(const std::string& name);
  std::vector<control::TriggerState> List() const;

  // `location` is empty for a rotation that has only started.
  void OnRotation(const std::string& session, uint64_t id, const std::string& location);
  // Before the sessions' pass, while their buffers are at their fullest.
  void CheckThresholds(uint64_t now);
  // After it. Performs the actions that are due. Returns whether there was much to do.
  bool Service(uint64_t now);
  void AddDescriptors(std::vector<pollfd>& descriptors) const;
  size_t SlotCount() const;

 private:
  struct Trigger : control::TriggerState {
    bool is_over = false;  // Its threshold.
    // A bit for each action on a session. One that is due twice in a pass is performed once.
    uint64_t due_actions = 0;
  };

  void OnEnd(const discovery::Process& process, std::optional<int> wait_status) override;

  Result<> Check(const control::TriggerConfig& config, std::vector<std::string>& warnings) const;
  // Makes what is watched agree with the triggers.
  Result<> Watch(const control::Condition& changed);
  EventWatch::Callbacks CallbacksFor(control::Domain domain);
  void Meet(Trigger& trigger, uint64_t time, const Describe& describe);
  void NoteFailure(const std::string& trigger, const std::string& why);
  void Notice(const Error& notice);

  Host& host_;
  discovery::ProcessTable& processes_;
  const sessions::Domains& domains_;
  std::map<std::string, Trigger> triggers_;
  uint64_t next_number_ = 0;
  bool watches_crashes_ = false;
  // Actions on sessions, by trigger and index.
  std::vector<std::pair<std::string, size_t>> due_;
  std::vector<std::string>* warnings_ = nullptr;  // Of the request that is being served.
  CommandRunner commands_;
  WatchChannel channels_[2];  // By domain.
};

}  // namespace weft::triggers
