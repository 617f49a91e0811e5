// Attached probes as a source of events: which processes the requests are linked to, and the
// draining of the ring.
#pragma once

#include "attach/event_writer.h"
#include "attach/request_list.h"
#include "attach/system_calls.h"
#include "recording/proc_files.h"
#include "schema/event_source.h"

namespace weft::attach {

class ProbeSource final : public EventSource {
 public:
  // `meanwhile` may call Add, whose work then overlaps the loading of the program.
  static Result<std::unique_ptr<ProbeSource>> Create(
      SourceOptions options, const std::function<Result<>(ProbeSource&)>& meanwhile = nullptr);
  ~ProbeSource() override;

  // Finds its file as `pid` would, or with 0 as this process does, and links it to all that is
  // watched. A short name also means any such file that a watched process loads.
  Result<const Request*> Add(Request request, pid_t pid);
  void Remove(const Request* request);
  using SystemCallRule = SystemCallProbes::Rule;
  // Before Start, it only plans them.
  Result<> SetSystemCalls(const std::vector<SystemCallRule>& rules) {
    return system_calls_.Set(rules, writer_.has_value());
  }

  // Before any process is watched. `declarations` lasts until Finish.
  void Start(Declarations& declarations);
  // A gated process is held whenever it changes, and its owner then calls what follows. Any other
  // is looked at from time to time. An error's code is ESRCH if it has gone.
  Result<> Watch(pid_t pid, ProcessInfo::Origin origin, bool is_gated);
  void Ungate(pid_t pid);
  // Links hold on to the first thread, which is gone if another has called exec.
  void OnExec(pid_t pid, bool needs_new_links);
  void OnLibraries(pid_t pid, bool is_held);
  void OnExit(pid_t pid, std::optional<int> wait_status);
  void Unwatch(pid_t pid);
  // In place of single processes.
  Result<> WatchAll(bool is_on);

  void AddDescriptors(std::vector<pollfd>& /*descriptors*/) const override {}
  bool Service(bool flush) override;
  void Finish() override;

  std::vector<pid_t> Watched() const;
  size_t process_count() const { return watched_.size() + found_.size(); }
  // The specs whose file has not been found so far.
  std::vector<std::string> UnfoundFiles() const { return requests_.UnfoundFiles(); }
  std::vector<std::string> FilesNotMappedBy(pid_t pid) const {
    return requests_.FilesNotMappedBy(pid);
  }
  bool has_selected_probes() const { return requests_.has_selected_probes(); }
  // Of all that is planned, without fields unless asked for.
  std::vector<EventClass> Classes(bool with_fields) const;
  const Program& program() const { return *program_; }
  const EventWriter& writer() const { return *writer_; }

 private:
  struct Process {
    pid_t pid = 0;  // 0 for all.
    uint32_t slot = 0;
    EventWriter::Image image;
    std::map<const ProbeSet*, Link> links;
    // Unless it is gated.
    ScopedFd exit;
    std::optional<recording::ExecWatch> exec;
    bool has_gone = false;
    bool had_threads = false;
    uint64_t reported_loss = 0;
    uint64_t checked_time = 0;
    RequestList::SeenFiles seen_files;
  };

  ProbeSource(SourceOptions options, std::unique_ptr<Program> program);

  void FollowNewCallees();
  Result<> LinkAll();
  Result<> LinkAll(Process& process);
  void Unlink(const ProbeSet& set);
  void FollowFiles(bool is_held);
  void CloseLinks(Process& process);
  void Drain(bool waits);
  void Deliver(const WeftRecord& record);
  Process* Found(const WeftRecord& record);
  void ReportLoss(Process& process);
  void Restart(Process& process, std::string_view name, uint64_t time);
  void Retire(pid_t pid, bool has_ended, std::optional<int> wait_status);
  void Review();
  void Notice(const std::string& text) const { options_.on_notice(text); }

  SourceOptions options_;
  WeftSettings settings_;
  std::unique_ptr<Program> program_;
  SiteCatalog sites_;
  std::optional<EventWriter> writer_;
  LinkCloser closer_;
  RequestList requests_;
  uint64_t drained_ = 0;

  std::map<pid_t, Process> watched_;
  std::vector<Process*> by_slot_ = {nullptr};
  Process everyone_;
  bool watches_all_ = false;
  std::unordered_map<pid_t, Process> found_;             // By their events, while all are watched.
  std::map<std::pair<pid_t, uint64_t>, bool> accepted_;  // With their owners, since the last flush.

  SystemCallProbes system_calls_;
};

}  // namespace weft::attach
