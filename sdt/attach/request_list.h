// The requests for attached probes, and what each comes to as its files appear and change.
#pragma once

#include <functional>
#include <list>

#include "attach/site_catalog.h"

namespace weft::attach {

class RequestList {
 public:
  struct Entry {
    Request request;
    std::vector<std::shared_ptr<ProbeSet>> sets;
    // Where a new build of its file would appear, and what is there. Empty if that is unknown.
    std::string path;
    functions::FileStamp stamp;
    functions::FileStamp next_stamp;
  };
  // The files of one process that have been looked at.
  using SeenFiles = std::set<std::pair<ino_t, std::string>>;

  RequestList(SiteCatalog& sites, std::function<void(const std::string&)> notice)
      : sites_(sites), notice_(std::move(notice)) {}

  Entry& Add(Request request) { return entries_.emplace_back(Entry{std::move(request)}); }
  void Remove(const Request* request);
  // Null if it has been removed.
  Entry* Find(const Request* request);

  // In its file as `pid` would find it, if that can be found yet.
  Result<> PlanFor(Entry& entry, pid_t pid);
  Result<> PlanCallees(Entry& entry, const functions::Binary& binary, std::vector<uint32_t> keys);
  // Short names, in what a process has mapped since. One that `is_held` has run none of that yet.
  void PlanLibraries(pid_t pid, SeenFiles& seen, bool is_held);
  // In files that have been built again. `link` is called after each.
  void PlanNewBuilds(bool is_held, const std::function<Result<>()>& link);
  // Takes out the sets whose files have been written to.
  std::vector<std::shared_ptr<ProbeSet>> TakeRewritten();

  const std::list<Entry>& entries() const { return entries_; }
  bool has_selected_probes() const { return has_selected_probes_; }
  std::vector<std::string> UnfoundFiles() const;
  std::vector<std::string> FilesNotMappedBy(pid_t pid) const;

 private:
  Result<> Plan(Entry& entry, FoundFile file);

  SiteCatalog& sites_;
  std::function<void(const std::string&)> notice_;
  std::list<Entry> entries_;
  bool has_selected_probes_ = false;
};

// Whether the kernel would now raise the set's semaphores where the process reads them.
bool CanRaiseSemaphores(const ProbeSet& set, pid_t pid);

}  // namespace weft::attach
