// One sender's session at the relay: its steps, applied to a folder exactly once.
//
// A step is acknowledged only when a checkpoint has the state after it. A relay that was killed
// goes back to its last checkpoint, files and all, and the sender repeats the steps since.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "relay/checkpoint.h"
#include "relay/folders.h"
#include "relay/live_feed.h"
#include "store/folder_output.h"

namespace weft::relay {

// A viewer's place in a session.
struct Attachment {
  std::shared_ptr<LiveFeed::Context> context;
  std::vector<std::shared_ptr<LiveFeed>> feeds;
  bool has_ended = false;
};

struct SessionRecord {
  std::string host;
  std::string name;
  std::string folder;  // Under the output.
  std::string owner;   // As that folder says.
  uint32_t live_timer_us = 0;
  uint64_t steps = 0;
  uint64_t rotation_offset = 0;  // The sender's ids are higher by this.
  std::vector<wire::RotationReport> rotations;
  bool is_closed = false;
  bool is_put_away = false;
  store::FolderState output;

  auto Members() {
    return std::tie(host, name, folder, owner, live_timer_us, steps, rotation_offset, rotations,
                    is_closed, is_put_away, output);
  }
};

std::optional<SessionRecord> LoadRecord(Checkpoint& checkpoint);

class Session {
 public:
  // A record without traces starts a session.
  static Result<std::unique_ptr<Session>> Open(const Settings& settings, Folders& folders,
                                               Checkpoint checkpoint, SessionRecord record);
  Session(const Settings& settings, Folders& folders, Checkpoint checkpoint, SessionRecord record);
  ~Session();

  // After an error the step has had no effect.
  Result<> Apply(const wire::Frame& frame);
  // Ends a sender's turn, or a tick: saves a checkpoint if one is due. `hurry` makes it so.
  void Commit(bool hurry = false);
  // Leaves its traces readable, as cut off unless the sender stopped them. It can be opened again.
  void PutAway();
  void ConfirmRotations(uint64_t seen);
  void Forget() const { checkpoint_.Remove(); }

  // Nothing, if it is as when last taken and `again` is false.
  std::optional<wire::Status> TakeStatus(bool again);
  std::shared_ptr<Attachment> Attach(uint64_t& next_id, bool wants_notes, bool from_start);

  void set_sender_budget(uint64_t budget) { sender_budget_ = budget; }
  const SessionRecord& record() const { return record_; }
  uint64_t stored_steps() const { return status_.stored; }
  bool wants_declarations() const { return wants_declarations_; }
  size_t held_bytes() const;
  bool is_in_trouble() const { return !status_.trouble.empty(); }
  // Somebody has removed or moved it. Nothing more is acknowledged, so the sender can go on in a
  // new one.
  bool has_lost_folder() const { return has_lost_folder_; }
  size_t stream_count() const;
  size_t viewer_count();
  SinkTotals Totals() const;

 private:
  class Broadcast;
  struct Steps;

  void FollowLimits();
  void Save();
  void Deliver(uint32_t trace, uint64_t time);
  void EndViewing();

  const Settings& settings_;
  Folders& folders_;
  Checkpoint checkpoint_;
  SessionRecord record_;
  std::vector<std::unique_ptr<Broadcast>> traces_;  // They outlive the output.
  std::unique_ptr<store::FolderOutput> output_;
  std::vector<std::weak_ptr<Attachment>> attachments_;

  wire::Status status_;
  bool has_new_status_ = true;
  bool wants_declarations_ = true;
  std::string complaint_;  // Of a step that could not be carried out.
  std::string save_trouble_;
  int64_t counted_usage_ = 0;
  bool is_refusing_ = false;
  bool has_lost_folder_ = false;

  uint64_t sender_budget_ = 0;
  uint64_t unsaved_bytes_ = 0;
  uint64_t save_time_ = UINT64_MAX;  // When the next checkpoint is due.
};

}  // namespace weft::relay
