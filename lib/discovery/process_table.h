// The instrumented processes that a daemon can reach. It looks for them only while it has
// observers.
#pragma once

#include <list>
#include <map>

#include "discovery/exit_status.h"
#include "discovery/listener.h"
#include "discovery/scanner.h"
#include "recording/traced_process.h"

namespace weft::discovery {

// One program image.
struct Process {
  pid_t pid = 0;
  std::shared_ptr<const recording::SharedFile> file;
  recording::ProcessStatus status;
  recording::Arrival arrival = recording::Arrival::kFound;  // kOffered only while it waits.
  std::string program;  // Its file's name, which unlike its own is not cut. Or empty.

  ino_t inode() const { return file->inode(); }
};

class ProcessObserver {
 public:
  virtual ~ProcessObserver() = default;

  virtual void OnArrival(const Process& /*process*/) {}
  // Without a status it has called exec, or its status could not be had.
  virtual void OnEnd(const Process& /*process*/, std::optional<int> /*wait_status*/) {}
  // Some or all of a process's events cannot be had.
  virtual void OnTrouble(pid_t /*pid*/, const recording::ProcessStatus& /*status*/,
                         const std::string& /*what*/) {}
};

class ProcessTable {
 public:
  // `folder` outlasts it, and may change.
  ProcessTable(Poller& poller, const std::string& folder) : poller_(poller), folder_(folder) {}

  // The observer hears at once of the processes that are running. From its return on, those that
  // start offer themselves.
  Result<> Observe(ProcessObserver& observer);
  void Forget(ProcessObserver& observer);
  // Looks at every process now.
  void Refresh() { Scan(true); }
  void ForEach(const std::function<void(const Process&)>& visit) const;
  // Fails if the statuses of those that end will often be unknown.
  Result<> FollowExits();

  // To be called several times a second.
  void Tick(uint64_t now);

 private:
  struct Entry : Process {
    recording::ExecWatch exec;
    // Those who are to hear that it came late, unless its offer turns out to be on the way.
    std::vector<ProcessObserver*> missed_by;
    ScopedFd exit;
    Poller::Watch watch;
  };
  struct Offer {
    ScopedFd socket;
    pid_t pid = 0;
    uint64_t time = 0;
    Poller::Watch watch;
  };

  Result<> Listen();
  void Accept(ScopedFd socket, const ucred& peer);
  void Serve(std::list<Offer>::iterator offer);
  // `newcomer` cannot have missed anything yet.
  void Scan(bool all, const ProcessObserver* newcomer = nullptr);
  void Look(pid_t pid, const ProcessObserver* newcomer);
  static void ReportLateness(Entry& entry);
  Result<Entry*> Add(pid_t pid, ScopedFd fd, recording::Arrival arrival);
  void End(ino_t inode, bool has_exited);
  void Report(pid_t pid, const std::string& what);

  Poller& poller_;
  const std::string& folder_;
  std::vector<ProcessObserver*> observers_;
  std::map<ino_t, Entry> entries_;
  std::unordered_multimap<pid_t, ino_t> inodes_;
  Scanner scanner_;
  std::unique_ptr<Listener> listener_;
  std::list<Offer> offers_;
  std::optional<ExitReports> exit_reports_;
  Poller::Watch exit_reports_watch_;
  uint64_t next_scan_ = 0;
};

}  // namespace weft::discovery
