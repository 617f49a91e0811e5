#include "attach/request_list.h"

#include <algorithm>
#include <filesystem>

namespace weft::attach {
namespace {

using sdt::MappedRange;

bool IsFileOf(const ProbeSet& set, const MappedRange& file) {
  return file.path == set.path ||
         file.inode == functions::FileStamp::Of(set.binary->OpenPath()).inode;
}

}  // namespace

bool CanRaiseSemaphores(const ProbeSet& set, pid_t pid) {
  if (set.shadowed_semaphore == 0 || pid == 0) return true;
  return std::ranges::count_if(ReadMaps(pid), [&](const MappedRange& file) {
           return file.is_writable &&
                  set.shadowed_semaphore - file.offset < file.end - file.begin &&
                  IsFileOf(set, file);
         }) == 1;
}

void RequestList::Remove(const Request* request) {
  sites_.Forget(*request);
  entries_.remove_if([&](const Entry& one) { return &one.request == request; });
}

RequestList::Entry* RequestList::Find(const Request* request) {
  const auto found =
      std::ranges::find(entries_, request, [](const Entry& one) { return &one.request; });
  return found != entries_.end() ? &*found : nullptr;
}

Result<> RequestList::Plan(Entry& entry, FoundFile file) {
  std::vector<std::string> remarks;
  WEFT_TRY_VALUE(set, sites_.Plan(entry.request, std::move(file), remarks));
  if (!set) return {};
  has_selected_probes_ |= !set->probes.empty() && !entry.request.is_hold;
  for (const std::string& remark : remarks) {
    if (!set->probes.empty()) notice_(remark);
  }
  // First, so that they are linked before anything is seen to jump to them.
  if (!set->callees.empty()) WEFT_TRY(PlanCallees(entry, *set->binary, set->callees));
  entry.sets.push_back(set);
  if (set->shadowed_semaphore == 0) return {};
  WEFT_TRY_VALUE(hold, sites_.PlanRelocationHold(*set));
  entry.sets.push_back(std::move(hold));
  return {};
}

Result<> RequestList::PlanCallees(Entry& entry, const functions::Binary& binary,
                                  std::vector<uint32_t> keys) {
  WEFT_TRY_VALUE(set, sites_.PlanCallees(entry.request, binary, std::move(keys)));
  if (!set->probes.empty()) entry.sets.push_back(std::move(set));
  return {};
}

Result<> RequestList::PlanFor(Entry& entry, pid_t pid) {
  WEFT_TRY_VALUE(file, FindFile(entry.request.spec, pid));
  if (file && file->root.empty()) {
    std::error_code ignored;
    const ProbeSpec& spec = entry.request.spec;
    entry.path =
        spec.has_short_name() ? file->path : std::filesystem::absolute(spec.file, ignored).string();
    entry.stamp = functions::FileStamp::Of(entry.path);
  }
  if (file) WEFT_TRY(Plan(entry, std::move(*file)));
  return {};
}

void RequestList::PlanLibraries(pid_t pid, SeenFiles& seen, bool is_held) {
  if (std::ranges::none_of(entries_,
                           [](const Entry& entry) { return entry.request.spec.has_short_name(); }))
    return;
  for (const MappedRange& mapped : ReadMappedFiles(pid)) {
    if (!seen.emplace(mapped.inode, mapped.path).second) continue;
    for (Entry& entry : entries_) {
      const ProbeSpec& spec = entry.request.spec;
      const bool is_loader = mapped.path.substr(mapped.path.rfind('/')).starts_with("/ld-");
      if (entry.request.is_hold ? !is_loader : !spec.has_short_name() || !spec.Names(mapped.path))
        continue;
      std::optional<FoundFile> file = OpenMappedFile(pid, mapped);
      const size_t before = entry.sets.size();
      if (const Result<> planned = file ? Plan(entry, std::move(*file)) : Result<>(); !planned)
        notice_(planned.error().message);
      if (!is_held && entry.sets.size() != before)
        notice_(
            fmt::format("{} was probed a moment after it was loaded, so its first calls may be "
                        "missing; name it by its path to avoid that",
                        mapped.path));
    }
  }
}

void RequestList::PlanNewBuilds(bool is_held, const std::function<Result<>()>& link) {
  for (Entry& entry : entries_) {
    if (entry.path.empty()) continue;
    const auto stamp = functions::FileStamp::Of(entry.path);
    // Unless it may be about to run, it is given time to be written to its end.
    const bool is_settled = std::exchange(entry.next_stamp, stamp) == stamp || is_held;
    if (stamp == entry.stamp || stamp.size == 0 || !is_settled) continue;
    entry.stamp = stamp;
    const size_t before = entry.sets.size();
    const Result<> followed = [&]() -> Result<> {
      WEFT_TRY_VALUE(file, FindFile({entry.path}, 0));
      if (file) WEFT_TRY(Plan(entry, std::move(*file)));
      return link();
    }();
    if (!followed) {
      notice_(fmt::format("the new {} is not probed: {}", entry.path, followed.error().message));
    } else if (!is_held && entry.sets.size() != before) {
      notice_(fmt::format("the new {} is probed, from a moment after it was made", entry.path));
    }
  }
}

std::vector<std::shared_ptr<ProbeSet>> RequestList::TakeRewritten() {
  std::vector<std::shared_ptr<ProbeSet>> taken;
  for (Entry& entry : entries_) {
    std::erase_if(entry.sets, [&](const std::shared_ptr<ProbeSet>& set) {
      if (!set->binary->IsRewritten()) return false;
      taken.push_back(set);
      return true;
    });
  }
  return taken;
}

std::vector<std::string> RequestList::FilesNotMappedBy(pid_t pid) const {
  const std::vector<MappedRange> mapped = ReadMappedFiles(pid);
  std::set<std::string> paths;
  for (const Entry& entry : entries_) {
    const auto is_mapped = [&](const std::shared_ptr<ProbeSet>& set) {
      return std::ranges::any_of(mapped,
                                 [&](const MappedRange& file) { return IsFileOf(*set, file); });
    };
    if (!entry.sets.empty() && std::ranges::none_of(entry.sets, is_mapped))
      paths.insert(entry.sets[0]->path);
  }
  return {paths.begin(), paths.end()};
}

std::vector<std::string> RequestList::UnfoundFiles() const {
  std::vector<std::string> names;
  for (const Entry& entry : entries_) {
    if (entry.sets.empty() && entry.path.empty() && !entry.request.is_hold)
      names.push_back(entry.request.spec.file);
  }
  return names;
}

}  // namespace weft::attach
