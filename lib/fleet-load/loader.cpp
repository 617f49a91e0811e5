#include "fleet-load/loader.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <random>
#include <set>

#include "analysis/call_text.h"
#include "base/file.h"
#include "ctf/folder_snapshot.h"

namespace weft::fleet {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr size_t kTracesAtOnce = 100;
constexpr size_t kMaxStateBytesWaiting = 8 << 20;
constexpr size_t kMaxLoadsWaiting = 200;
constexpr size_t kMaxDaysWaiting = 50;  // A server takes 100 partitions in one insert.
constexpr auto kLongestWait = 5s;       // Before what has been sent is made to count.
constexpr auto kOtherLoaderWait = 10s;
constexpr auto kBetweenScans = 250ms;
constexpr int kMaxMiscounts = 3;

// One trace's finished chunks, in order. Copies of one are side by side.
using Lineage = std::vector<ChunkFile*>;

bool Improves(const Load& read, const Load& stored) {
  return read.events > stored.events ||
         (read.is_whole() && (!stored.is_whole() ? read.events == stored.events
                                                 : read.finish_clock > stored.finish_clock));
}

bool IsNoWorse(const Load& read, const Load& stored) {
  return Improves(read, stored) ||
         (read.events == stored.events && read.is_whole() == stored.is_whole());
}

class Loader {
 public:
  Loader(const Database& database, const LoadOptions& options, LoadSummary& summary,
         const std::string& root)
      : database_(database),
        patience_(database.client().patience()),
        options_(options),
        summary_(summary),
        root_(root),
        finder_(root),
        uploader_(database),
        sender_(uploader_, patience_) {}

  Result<> Run() {
    for (;;) {
      WEFT_TRY(Expire());
      const Clock::time_point start = Clock::now();
      WEFT_TRY_VALUE(chunks, finder_.Scan());
      const Clock::duration scan_time = Clock::now() - start;
      Result<> loaded = LoadAll(*chunks);
      summary_.being_written = summary_.damaged = 0;
      for (const auto& [folder, file] : *chunks) {
        summary_.being_written += file.state == ChunkFile::State::kBeingWritten ? 1 : 0;
        summary_.damaged += file.is_damaged ? 1 : 0;
      }
      if (patience_.is_stopping()) return {};
      if (!loaded) return loaded;
      if (std::exchange(must_repeat_, false)) continue;
      const Clock::duration pause = std::max<Clock::duration>(kBetweenScans, 10 * scan_time);
      if (!options_.follows || !patience_.Sleep(std::chrono::nanoseconds(pause).count())) return {};
    }
  }

 private:
  Result<> Expire() {
    if (!options_.retention) return {};
    const uint64_t now = WallNow();
    const uint64_t first_day = (now - std::min(now, *options_.retention)) / kDay;
    if (first_day == first_day_) return {};
    first_day_ = first_day;
    WEFT_TRY_VALUE(days, database_.Expire(first_day));
    if (days > 0) {
      options_.on_message(fmt::format("dropped {} older than --retain from {}",
                                      analysis::Counted(days, "day"), database_.Title()));
    }
    return {};
  }

  // Only to save work: two loaders that go on together store some rows twice, and count them once.
  ScopedFd AwaitOtherLoader() const {
    ScopedFd folder = OpenFile(root_, O_RDONLY | O_DIRECTORY).value_or(ScopedFd());
    const Clock::time_point limit = Clock::now() + kOtherLoaderWait;
    while (folder && flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           Clock::now() < limit && patience_.Sleep(20'000'000)) {
    }
    return folder;
  }

  std::vector<Lineage> FindWork(std::map<std::string, ChunkFile>& chunks) {
    std::map<uint64_t, Lineage> traces;
    for (auto& [folder, file] : chunks) {
      if (file.state == ChunkFile::State::kBeingWritten) continue;
      const bool is_readable = file.state == ChunkFile::State::kFinished;
      if (is_readable && file.day >= first_day_) {
        traces[file.trace].push_back(&file);
      } else if (!std::exchange(file.is_handled, true)) {
        if (is_readable) ++summary_.expired;
        if (!is_readable) ReportUnreadable(file, file.fault);
      }
    }
    std::vector<Lineage> work;
    for (auto& [trace, files] : traces) {
      std::ranges::sort(files, {}, [](const ChunkFile* f) {
        return std::pair(PlaceOf(*f, f->is_snapshot), std::string_view(f->folder));
      });
      // Those after a new one may have to go on from it.
      files.erase(files.begin(), std::ranges::find(files, false, &ChunkFile::is_handled));
      if (!files.empty()) work.push_back(std::move(files));
    }
    // So that two loaders mostly work on different traces.
    std::ranges::shuffle(work, std::mt19937_64(RandomWord()));
    return work;
  }

  Result<> LoadAll(std::map<std::string, ChunkFile>& chunks) {
    const std::vector<Lineage> work = FindWork(chunks);
    if (work.empty()) return {};
    const ScopedFd lock = AwaitOtherLoader();
    for (size_t first = 0; first < work.size() && !must_repeat_; first += kTracesAtOnce) {
      WEFT_TRY(
          LoadTraces(std::span(work).subspan(first, std::min(kTracesAtOnce, work.size() - first))));
    }
    return {};
  }

  Result<> LoadTraces(std::span<const Lineage> traces) {
    WEFT_TRY(database_.CheckVersion());
    std::vector<ChunkFile*> all;
    for (const Lineage& files : traces) all.insert(all.end(), files.begin(), files.end());
    WEFT_TRY_VALUE(chains, FetchLoads(database_, all));
    for (const Lineage& files : traces) {
      LoadChain& chain = chains[files[0]->trace];
      for (ChunkFile* file : files) {
        if (waiting_files_.empty()) commit_time_ = Clock::now() + kLongestWait;
        WEFT_TRY(Handle(*file, files, chain));
        waiting_files_.push_back(file);
        if (waiting_.size() < kMaxLoadsWaiting && state_bytes_ < kMaxStateBytesWaiting &&
            waiting_days_.size() < kMaxDaysWaiting && Clock::now() < commit_time_) {
          continue;
        }
        WEFT_TRY(Commit());
        if (must_repeat_) return {};
      }
      chain.clear();
    }
    WEFT_TRY(Commit());
    return must_repeat_ ? Result<>() : ReportOverlaps(std::move(all));
  }

  // Two loaders can each take a snapshot of one recorder, at once and unaware of the other.
  Result<> ReportOverlaps(std::vector<ChunkFile*> files) {
    std::erase_if(files, [](const ChunkFile* file) { return !file->is_snapshot; });
    if (files.empty()) return {};
    WEFT_TRY_VALUE(chains, FetchLoads(database_, files));
    for (const ChunkFile* file : files) {
      if (!HasOverlap(std::exchange(chains[file->trace], {}), *file)) continue;
      options_.on_message(fmt::format(
          "loads of the snapshots of {}'s session overlap, so some calls count twice; load them "
          "again, from one folder",
          file->folder));
    }
    return {};
  }

  Result<> Handle(ChunkFile& file, const Lineage& files, LoadChain& chain) {
    const LoadPlan plan = PlanLoad(file, files, chain);
    const Load* const stored = plan.stored;
    if (plan.window && plan.window->until < file.finish_clock && !file.is_handled) {
      options_.on_message(
          fmt::format("{} comes after a later snapshot that is not here, so the time that they "
                      "share is left to "
                      "that; it is kept, to be loaded together with it",
                      file.folder));
    }
    if (plan.has_no_time()) return {};
    if (plan.is_due || options_.min_duration < stored->min_duration) return Send(file, chain, plan);
    if (file.is_handled) return {};
    if (!stored->is_whole() || file.finish_clock == 0 || file.events > stored->events) {
      std::optional<ctf::Trace> trace = Open(file);
      if (!trace) return {};
      const Load read = Inspect(*trace, plan);
      if (Improves(read, *stored)) return Send(file, chain, plan);
      if (!read.is_whole()) ReportDamage(file, read);
    }
    ++summary_.already_loaded;
    return {};
  }

  std::optional<ctf::Trace> Open(ChunkFile& file) {
    Result<ctf::Trace> trace = ctf::OpenTrace(file.folder);
    if (!trace) ReportUnreadable(file, trace.error().message);
    if (!trace || HasMovedOn(file)) return std::nullopt;
    return std::move(*trace);
  }

  // It has been archived, resumed, repaired or deleted since it was found.
  bool HasMovedOn(const ChunkFile& file) {
    const bool has_changed = HasChanged(file);
    has_missed_ = has_missed_ || has_changed;
    return has_changed;
  }

  Result<> Send(ChunkFile& file, LoadChain& chain, const LoadPlan& plan) {
    Load* const before = plan.before;
    const Load* const stored = plan.stored;
    if (before != nullptr && before->state.empty()) {
      WEFT_TRY_VALUE(state, FetchState(database_, *before));
      before->state = std::move(state);
    }
    std::optional<ctf::Trace> trace = Open(file);
    if (!trace) return {};
    if (!file.is_snapshot && ctf::IsInSnapshot(file.folder) &&
        !std::exchange(has_met_keyless_snapshot_, true)) {
      options_.on_message(fmt::format(
          "{} is a snapshot from an older Weft, and each is loaded whole, so calls that "
          "two of them share count twice",
          file.folder));
    }
    // Rows that are there are never given up.
    const uint64_t min_duration =
        std::min(options_.min_duration, stored != nullptr ? stored->min_duration : UINT64_MAX);
    SentChunk sent = sender_.Send(file, *trace, plan, min_duration);
    waiting_days_.insert(sent.load.day);
    if (before != nullptr) before->state = std::string();
    if (patience_.is_stopping()) return Fail("stopped");
    if (uploader_.failure()) return tl::unexpected(*uploader_.failure());
    if (HasMovedOn(file)) return {};
    if (!sent.load.is_whole()) ReportDamage(file, sent.load);
    if (stored != nullptr && !IsNoWorse(sent.load, *stored)) return {};
    sent.load.Outrank(stored);
    if (stored != nullptr) chain.erase(PlaceOf(*stored, file.is_snapshot));
    Load& known = chain[PlaceOf(sent.load, file.is_snapshot)] = sent.load;
    known.batches.clear();
    state_bytes_ += sent.load.state.size();
    waiting_.push_back(std::move(sent.load));
    waiting_counts_.push_back(sent.counts);
    return {};
  }

  void ReportUnreadable(ChunkFile& file, const std::string& fault) {
    if (HasMovedOn(file) || std::exchange(file.is_damaged, true)) return;
    options_.on_message(fmt::format("{}; {} cannot be loaded, and is kept", fault, file.folder));
  }

  void ReportDamage(ChunkFile& file, const Load& read) {
    if (HasMovedOn(file) || std::exchange(file.is_damaged, true)) return;
    if (read.damage == kSnapshotCutOff) {
      return options_.on_message(
          fmt::format("{} was cut off; what it has is loaded, and it is kept, as are later "
                      "snapshots that may hold the rest",
                      file.folder));
    }
    options_.on_message(read.damage);
    options_.on_message(fmt::format(
        "that chunk is damaged; what is whole is loaded, and it is kept. Put a good copy in its "
        "place and load again, or run: tracectl repair {}",
        file.folder));
  }

  // Makes all that has been sent count.
  Result<> Commit() {
    WEFT_TRY(uploader_.Flush());
    std::vector<Load> loads = std::exchange(waiting_, {});
    const std::vector<ChunkCounts> counts = std::exchange(waiting_counts_, {});
    const std::vector<ChunkFile*> files = std::exchange(waiting_files_, {});
    waiting_days_.clear();
    state_bytes_ = 0;
    WEFT_TRY_VALUE(is_exact, HasExactly(database_, loads));
    WEFT_TRY_VALUE(has_classes, sender_.ConfirmClasses(database_));
    if (!is_exact || !has_classes) {
      const std::string message = fmt::format(
          "{} does not hold exactly the rows that it took; a proxy may repeat requests, or "
          "replicas may differ",
          database_.Title());
      if (++miscounts_ == kMaxMiscounts) return Fail("{}", message);
      options_.on_message(message + "; sending them again");
      must_repeat_ = true;
      return {};
    }
    miscounts_ = 0;
    if (!loads.empty()) WEFT_TRY(InsertLoads(database_, loads));
    for (size_t i = 0; i < loads.size(); ++i) {
      ++summary_.loaded;
      summary_.counts.calls += counts[i].calls;
      summary_.counts.call_rows += counts[i].call_rows;
      summary_.counts.plain_events += counts[i].plain_events;
      summary_.counts.lost += counts[i].lost;
      options_.on_stored({std::move(loads[i]), counts[i]});
    }
    for (ChunkFile* file : files) file->is_handled = true;
    // The next scan finds where they went.
    if (std::exchange(has_missed_, false)) must_repeat_ = true;
    return options_.deletes ? Delete(files) : Result<>();
  }

  // A snapshot's first part is left to the loads before it, which may not have all of that.
  bool IsStillNeeded(const ChunkFile& file, const Load& load, const LoadChain& chain) const {
    if (HasOverlap(chain, file)) return true;
    const uint64_t since = LoadedSince(chain, load);
    const bool rest_has_expired =
        first_day_ != 0 && file.day <= first_day_ + (file.finish_clock - since) / kDay;
    if (since <= file.start_clock || rest_has_expired) return false;
    options_.on_message(fmt::format(
        "{} is kept: it reaches further back than what is loaded of the snapshots before it",
        file.folder));
    return true;
  }

  // On the server's word alone.
  Result<> Delete(std::span<ChunkFile* const> files) {
    WEFT_TRY_VALUE(chains, FetchLoads(database_, files));
    for (const ChunkFile* file : files) {
      const Load* const load = FindLoad(chains[file->trace], *file);
      if (file->can_grow || file->is_damaged || load == nullptr || HasChanged(*file)) continue;
      if (!load->is_whole() || load->finish_clock < file->finish_clock) continue;
      if (file->is_snapshot && IsStillNeeded(*file, *load, chains[file->trace])) continue;
      WEFT_TRY(DeleteChunk(*file));
      ++summary_.deleted;
    }
    return {};
  }

  const Database& database_;
  const clickhouse::Patience& patience_;
  const LoadOptions& options_;
  LoadSummary& summary_;
  std::string root_;
  ChunkFinder finder_;
  Uploader uploader_;
  ChunkSender sender_;
  uint64_t first_day_ = 0;

  // Since the last commit.
  std::vector<Load> waiting_;
  std::vector<ChunkCounts> waiting_counts_;
  std::vector<ChunkFile*> waiting_files_;
  std::set<uint16_t> waiting_days_;
  size_t state_bytes_ = 0;
  Clock::time_point commit_time_;
  bool has_missed_ = false;

  bool must_repeat_ = false;
  int miscounts_ = 0;
  bool has_met_keyless_snapshot_ = false;
};

}  // namespace

Result<> LoadFolder(const Database& database, const LoadOptions& options, LoadSummary& summary) {
  std::error_code error;
  const std::filesystem::path root = std::filesystem::canonical(options.folder, error);
  if (error) return Fail("cannot read {}: {}", options.folder, error.message());
  return Loader(database, options, summary, root).Run();
}

}  // namespace weft::fleet
