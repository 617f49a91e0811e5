// One session: its channels while it is active, and its output.
#pragma once

#include <deque>

#include "schema/session_output.h"
#include "sessions/counting_sink.h"
#include "sessions/domain.h"
#include "sessions/flight_memory.h"

namespace weft::sessions {

class Session;

struct Snapshot {
  std::shared_ptr<SessionOutput> output;  // May still be pending.
  std::string folder;                     // In that output.
  std::string cause;                      // The trigger that took it, if any.

  // A relay may choose another while it is pending.
  std::string Location() const { return output->Location() + "/" + folder; }
};

// What a session needs of the daemon.
struct Surroundings {
  Domains domains;

  std::function<Result<std::unique_ptr<SessionOutput>>(const control::SessionConfig& session,
                                                       const control::Destination& destination)>
      open_output;
  std::function<void(const std::string&)> log;
  std::function<void(const Session&, uint64_t id)> on_rotation_start;
  std::function<void(const Session&, const FinishedRotation&)> on_rotation_end;
  std::function<void(const Session&, const Snapshot&)> on_snapshot_stored;
};

class Session {
 public:
  // `config` is checked. It is not started, whatever that says.
  static Result<std::shared_ptr<Session>> Create(control::SessionConfig config,
                                                 const Surroundings& surroundings);

  Result<> Start();
  void Stop();
  // After this only its output is at work.
  void Close();
  // Takes an edited configuration. After an error, the old one holds.
  Result<> Reconfigure(control::SessionConfig config);
  Result<> Clear();
  Result<uint64_t> Rotate();
  Result<> RegenerateMetadata();
  Result<Snapshot> TakeSnapshot(const control::SnapshotOutput& overrides, const std::string& cause);

  // Returns whether there was much to do.
  bool Service(uint64_t now);
  void AddDescriptors(std::vector<pollfd>& descriptors) const;
  // When it next has something to do, at the latest.
  uint64_t NextDeadline() const;
  size_t SlotCount() const;

  const control::SessionConfig& config() const { return config_; }
  const std::string& name() const { return config_.name; }
  bool has_started() const { return has_started_; }
  uint64_t NextOutputId() { return ++last_output_id_; }
  control::SessionState State() const;
  uint64_t ConsumedBytes() const;
  std::optional<recording::BufferUsage> Usage(control::Domain domain,
                                              const std::string& channel) const;
  bool IsPending() const;
  std::string Trouble() const;
  // One of the latest, or for UINT64_MAX the last.
  const FinishedRotation* FindRotation(uint64_t id) const;
  // The notices that no user has been given yet.
  std::vector<Error> TakeFreshNotices() { return std::exchange(fresh_notices_, {}); }

 private:
  // The trace of one domain.
  struct Trace {
    explicit Trace(std::unique_ptr<TraceSink> store)
        : store(std::move(store)), counter(*this->store), declarations(counter) {}

    std::unique_ptr<TraceSink> store;
    FlightMemory* memory = nullptr;  // The store, in a snapshot session.
    CountingSink counter;
    Declarations declarations;
  };
  struct Channel {
    uint32_t index = 0;  // In its trace.
    std::unique_ptr<ChannelSource> source;
  };

  Session(control::SessionConfig config, const Surroundings& surroundings);

  Result<> OpenTraces();
  // Starts, updates and ends sources, so that they agree with `config`.
  Result<> Apply(const control::SessionConfig& config);
  void EndSource(Channel& channel);
  void Flush(bool collect);
  void AnnounceSnapshots();
  uint64_t FlushPeriod() const;
  void Notice(const Error& notice);

  control::SessionConfig config_;
  const Surroundings& surroundings_;

  std::unique_ptr<SessionOutput> output_;
  std::map<control::Domain, Trace> traces_;
  std::vector<Channel> channels_;  // As in `config_`, once it has started.
  std::vector<Snapshot> sending_snapshots_;
  std::deque<FinishedRotation> rotations_;
  std::deque<std::string> notices_;
  std::vector<Error> fresh_notices_;
  std::string trouble_;
  bool has_started_ = false;
  bool has_rotated_since_stop_ = false;
  uint64_t last_output_id_ = 0;
  uint64_t snapshot_count_ = 0;
  uint64_t last_service_ = 0;
  uint64_t next_flush_ = 0;
  uint64_t next_rotation_ = 0;
  uint64_t bytes_at_rotation_ = 0;
};

}  // namespace weft::sessions
