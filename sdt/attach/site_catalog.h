// Enters sites into the program's tables, and knows how to turn their records into events.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "attach/probe_spec.h"
#include "attach/program.h"
#include "functions/probe_file.h"
#include "schema/event_rule.h"

namespace weft::attach {

// One --probe, or one rule of a channel.
struct Request {
  ProbeSpec spec;
  // If set, it makes one plain event of this name, on entry, as LTTng's probes do.
  std::string event_name;
  std::vector<EventRule> rules;
  bool is_hold = false;  // It makes no events, but holds its thread at the gate.
  // Its rules are those of all such requests, so a function that two of them name is probed once.
  bool is_shared = false;
};

// What one request comes to in one file.
struct ProbeSet {
  std::string path;
  const functions::Binary* binary;
  std::vector<Probe> probes;
  // The kernel raises a semaphore in the first writable mapping of its page. While a file is being
  // relocated, that can be another segment's copy. This is the offset of such a one, or 0.
  uint64_t shadowed_semaphore = 0;
  std::vector<uint32_t> callees;  // If tail calls are followed: the keys that its jumps name.
};

// If tail calls are followed, those who have probed one function. Requests that name it come first.
using Claims = std::vector<std::pair<const Request*, const functions::Target*>>;

struct SiteInfo {
  functions::ProbeFile* file = nullptr;  // Null for a system call.
  probes::ProbeTable* table = nullptr;
  std::shared_ptr<const functions::Target> target;
  const functions::Site* site = nullptr;
  std::shared_ptr<const std::vector<EventRule>> rules;
  const Request* request = nullptr;  // It may have been destroyed since.
  const Claims* rivals = nullptr;    // If it is probed only as a callee.

  // Whether another probe of the function makes the same events.
  bool IsShadowed() const {
    return rivals != nullptr && !rivals->empty() && rivals->front().second != target.get();
  }
  // Whether a rule takes exits of the function by a filter, which may be about its arguments.
  bool FiltersExits(const EventRule& rule) const;
  // The class and format of `site`, or of a variant of it or of its entry.
  EventClass Describe(const functions::Site& one) const;
  probes::EventFormat Format(const functions::Site& one, probes::Deref deref) const;
};

class SiteCatalog {
 public:
  // `callee_provider` is as in SourceOptions.
  SiteCatalog(Program& program, probes::Deref deref, std::string callee_provider)
      : program_(program), deref_(deref), callee_provider_(std::move(callee_provider)) {}

  // Null if the request has been planned for that file already. `remarks` gets what the user should
  // know.
  Result<std::shared_ptr<ProbeSet>> Plan(const Request& request, FoundFile found,
                                         std::vector<std::string>& remarks);
  // The functions with these keys in a file that has been planned, and those that they jump to in
  // turn, but for any that the request has already. It may be empty.
  Result<std::shared_ptr<ProbeSet>> PlanCallees(const Request& request,
                                                const functions::Binary& binary,
                                                std::vector<uint32_t> keys);
  // A set that holds gated threads once the file of another is relocated. It may be empty.
  Result<std::shared_ptr<ProbeSet>> PlanRelocationHold(const ProbeSet& waiting);
  // Before a request is destroyed.
  void Forget(const Request& request);

  Result<uint32_t> Enter(SiteInfo info, WeftSite site);
  const SiteInfo* Find(uint32_t number) const {
    return number - 1 < sites_.size() ? &sites_[number - 1] : nullptr;
  }

 private:
  struct File {
    std::unique_ptr<functions::ProbeFile> probes;
    std::set<const Request*> planned;
    std::set<std::pair<uint64_t, std::string>> taken;  // By shared requests.
    std::map<uint64_t, Claims> claims;                 // By address.
  };

  // A set that is being made.
  struct Draft {
    const Request& request;
    File& file;
    std::shared_ptr<ProbeSet> set;
    std::map<uint64_t, size_t> by_offset;  // The last of its probes there.
  };

  Result<> EnterTarget(SiteInfo info, Draft& draft);
  // With all its sites, and notes what they jump to.
  Result<> EnterFollowed(SiteInfo info, bool is_callee, Draft& draft);
  std::shared_ptr<ProbeSet> Finish(Draft draft) const;

  Program& program_;
  probes::Deref deref_;
  std::string callee_provider_;
  std::map<functions::FileStamp, File> files_;
  std::deque<SiteInfo> sites_;
};

// The targets of a spec in a file, at least one of which can be probed, and lines on the rest.
Result<std::vector<functions::Target>> FindTargets(functions::ProbeFile& file,
                                                   const ProbeSpec& spec, bool entry_only,
                                                   std::vector<std::string>& remarks);

}  // namespace weft::attach
