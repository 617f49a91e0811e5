#include "relay/session_table.h"

#include <sys/stat.h>

#include <filesystem>

#include "relay/log.h"
#include "store/store.h"

namespace weft::relay {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMinIdSize = 16;
constexpr uint64_t kMinFreeSpace = 128 << 10;  // For a checkpoint, a reserve and the first notes.
constexpr time_t kRememberedSeconds = time_t{30} * 24 * 3600;

void AddSince(SinkTotals& sum, const SessionEntry& entry) {
  const SinkTotals now = entry.session->Totals();
  sum.events += now.events - entry.totals_at_load.events;
  sum.lost += now.lost - entry.totals_at_load.lost;
  sum.bytes += now.bytes - entry.totals_at_load.bytes;
}

}  // namespace

Checkpoint SessionTable::CheckpointOf(std::string_view key) const {
  return Checkpoint(fmt::format("{}/{}", folders_.StateFolder(), key));
}

void SessionTable::Tidy() {
  std::map<std::string, time_t> changed;
  std::error_code error;
  for (fs::directory_iterator it(folders_.StateFolder(), error);
       !error && it != fs::directory_iterator(); it.increment(error)) {
    if (struct stat status{};
        it->path().has_extension() && stat(it->path().c_str(), &status) == 0) {
      time_t& time = changed[it->path().stem()];
      time = std::max(time, status.st_mtime);
    }
  }
  for (const auto& [key, change_time] : changed) {
    if (entries_.contains(key)) continue;
    Checkpoint checkpoint = CheckpointOf(key);
    std::optional<SessionRecord> record = LoadRecord(checkpoint);
    if (record && !record->is_put_away) {
      const std::string folder = record->folder;
      const auto session = Session::Open(settings_, folders_, checkpoint, std::move(*record));
      if (session) (*session)->PutAway();
      Log(fmt::format("{}: {}", folder,
                      session ? "mended, back to what was acknowledged" : session.error().message));
      if (session) continue;
    }
    if (time(nullptr) - change_time > kRememberedSeconds) checkpoint.Remove();
  }
}

Result<> SessionTable::Check(const wire::Hello& hello) {
  WEFT_TRY(store::CheckName(hello.host, "host"));
  WEFT_TRY(store::CheckName(hello.name, "session"));
  if (!hello.path.empty()) WEFT_TRY(store::CheckSubfolder(hello.path));
  if (hello.session_id.size() < kMinIdSize) return Fail("its session's id is too short");
  if (!hello.is_check) return {};
  if (std::error_code error;
      fs::space(settings_.output, error).available < kMinFreeSpace && !error) {
    return Fail("the relay's disk is full; make room in {}", settings_.output);
  }
  return folders_.CheckQuota(hello.host);
}

SessionEntry* SessionTable::Find(const wire::Hello& hello) {
  const auto found = entries_.find(net::Digest(hello.session_id));
  return found != entries_.end() ? &found->second : nullptr;
}

Result<SessionEntry*> SessionTable::Load(const wire::Hello& hello, bool& is_fresh) {
  const std::string key = net::Digest(hello.session_id);
  std::error_code ignored;
  fs::create_directories(settings_.output, ignored);
  Checkpoint checkpoint = CheckpointOf(key);
  const std::optional<SessionRecord> old = LoadRecord(checkpoint);
  std::unique_ptr<Session> session;
  if (old && old->steps >= hello.acknowledged) {
    Result<std::unique_ptr<Session>> opened = Session::Open(settings_, folders_, checkpoint, *old);
    // Unless the files are gone, the next try may work.
    if (!opened && opened.error().system_code != ENOENT) return tl::unexpected(opened.error());
    if (opened) session = std::move(*opened);
  }
  is_fresh = session == nullptr;
  if (is_fresh) {
    WEFT_TRY(folders_.CheckQuota(hello.host));
    WEFT_TRY_VALUE(folder, folders_.Claim(hello));
    const uint64_t steps = std::max(hello.acknowledged, old ? old->steps : 0);
    Result<std::unique_ptr<Session>> opened = Session::Open(
        settings_, folders_, checkpoint,
        {hello.host, hello.name, folder, Folders::OwnerOf(hello), hello.live_timer_us, steps});
    if (!opened) {
      folders_.GiveBack(folder);
      return tl::unexpected(opened.error());
    }
    session = std::move(*opened);
  }
  const SinkTotals totals = session->Totals();
  return &(entries_[key] = {.key = key,
                            .number = next_number_++,
                            .session = std::move(session),
                            .totals_at_load = totals});
}

void SessionTable::Remove(SessionEntry& entry, bool forget) {
  AddSince(removed_totals_, entry);
  if (!forget) entry.session->PutAway();
  if (forget || entry.session->has_lost_folder()) entry.session->Forget();
  entries_.erase(std::string(entry.key));
}

SinkTotals SessionTable::Totals() const {
  SinkTotals sum = removed_totals_;
  for (const auto& [key, entry] : entries_) AddSince(sum, entry);
  return sum;
}

}  // namespace weft::relay
