#include "ctf/trace.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>
#include <tuple>
#include <unordered_map>

#include "base/units.h"
#include "ctf/folder_snapshot.h"

namespace weft::ctf {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxGaps = 500'000;

// Adds chunks to a trace, giving what they have in common one index.
class TraceLoader {
 public:
  explicit TraceLoader(Trace& trace) : trace_(trace), catalog_(trace.catalog) {
    catalog_.start_time = UINT64_MAX;
  }

  // Takes only its classes, since each chunk repeats them. The rest waits for Finish.
  void Add(const std::string& folder, Snapshot snapshot) {
    const TraceNote& note = snapshot.metadata.trace;
    if (!seen_.emplace(note.uuid, note.start_time).second) {
      catalog_.notices.push_back(folder + " is a copy of another trace here, and is not read");
      return;
    }
    Chunk& chunk = trace_.chunks.emplace_back(
        Chunk{.folder = folder, .host = note.host, .is_being_written = snapshot.is_being_written});
    boot_offsets_.emplace(note.boot_id, note.epoch_offset);
    AddClasses(chunk, snapshot);
    snapshots_.push_back(std::move(snapshot));
  }

  void Finish() {
    // Times count from the earliest boot, so that none is negative.
    catalog_.epoch_offset = std::ranges::min(boot_offsets_ | std::views::values);
    for (size_t i = 0; i < snapshots_.size(); ++i) {
      Chunk& chunk = trace_.chunks[i];
      const TraceNote& note = snapshots_[i].metadata.trace;
      chunk.time_shift =
          static_cast<uint64_t>(boot_offsets_.at(note.boot_id)) - catalog_.epoch_offset;
      AddNotes(chunk, snapshots_[i]);
      const EndNote* end = EndOf(snapshots_[i]);
      spans_.push_back({&chunk, &note, end, end != nullptr ? end->time : UINT64_MAX});
    }
    AddGapsBetweenChunks();
    FitSnapshotsTogether();
    for (size_t i = 0; i < snapshots_.size(); ++i) AddContents(trace_.chunks[i], snapshots_[i]);
    std::ranges::sort(trace_.gaps, {}, &Gap::begin_time);
  }

 private:
  // In its own boot's time.
  struct Span {
    Chunk* chunk;
    const TraceNote* note;
    const EndNote* end;  // Null if it is not whole.
    uint64_t end_time;
  };

  // One recorder's snapshots so far.
  struct Run {
    const Span* last = nullptr;
    uint64_t start_time = 0;  // From which they follow each other without a break.
    bool has_events = false;
  };

  static const EndNote* EndOf(const Snapshot& snapshot) {
    return snapshot.is_being_written ? nullptr : snapshot.metadata.End();
  }

  void AddContents(Chunk& chunk, Snapshot& snapshot) {
    const TraceNote& note = snapshot.metadata.trace;
    const std::string metadata_path = fmt::format("{}/{}", chunk.folder, kMetadataName);
    Cover(note.start_time + chunk.time_shift);
    for (const MetadataFault& fault : snapshot.metadata.faults) {
      if (fault.is_cut && chunk.is_being_written) continue;
      trace_.damage.insert({metadata_path, fault.offset, fault.cause});
    }
    const EndNote* end = EndOf(snapshot);
    AddStreams(chunk, snapshot);
    if (snapshot.removed_until) AddRemoval(chunk, snapshot, end);
    trace_.bytes += snapshot.metadata_size;

    std::optional<uint64_t> cut_off_time;
    if (end != nullptr) {
      Cover(end->time + chunk.time_shift);
      if (!snapshot.metadata.faults.empty() || !TakeIndexedGaps(chunk, end->gaps))
        ScanHeads(chunk, snapshot);
      cut_off_time = end->cut_off_time;
    } else {
      cut_off_time = std::max(note.start_time, ScanHeads(chunk, snapshot));
      if (!chunk.is_being_written) {
        trace_.damage.insert(
            {metadata_path, snapshot.metadata_size, "the recorder did not finish this trace"});
      }
    }
    if (cut_off_time) {
      const uint64_t time = *cut_off_time + chunk.time_shift;
      trace_.gaps.push_back({kAnyProcess, kUnknownCpu, time, std::max(time, catalog_.end_time)});
      trace_.cut_off_time = std::min(time, trace_.cut_off_time.value_or(time));
    }
  }

  // Calls must not be paired across a time that no chunk has.
  void AddGapBetween(const Span& before, const Span& after) {
    if (before.end_time >= after.note->start_time) return;
    const uint64_t shift = before.chunk->time_shift;
    trace_.gaps.push_back(
        {kAnyProcess, kUnknownCpu, before.end_time + shift, after.note->start_time + shift});
  }

  // A chunk may have been moved away or cleared.
  void AddGapsBetweenChunks() {
    std::ranges::sort(spans_, {}, [](const Span& span) {
      return std::tie(span.note->uuid, span.note->start_time);
    });
    for (size_t i = 1; i < spans_.size(); ++i) {
      if (spans_[i - 1].note->uuid == spans_[i].note->uuid) AddGapBetween(spans_[i - 1], spans_[i]);
    }
  }

  // Snapshots of one flight recorder repeat events, so each is given a time of its own.
  void FitSnapshotsTogether() {
    std::ranges::sort(spans_, {}, [](const Span& span) {
      return std::pair(span.end_time, span.note->snapshot_time);
    });
    std::unordered_map<uint64_t, Run> by_recorder;
    std::unordered_map<uint32_t, const Span*> by_process;
    for (const Span& span : spans_) {
      if (span.note->snapshot_of != 0) {
        Extend(by_recorder[span.note->snapshot_of], span);
      } else if (IsInSnapshot(span.chunk->folder)) {
        // Without a key, those of one recorder are known by sharing a process.
        for (const auto& [own, process] : span.chunk->process_indexes) {
          const Span* before = std::exchange(by_process[process], &span);
          if (before != nullptr && before->note->uuid != span.note->uuid) ShareTime(*before, span);
        }
      }
    }
    if (std::ranges::any_of(trace_.chunks, [](const Chunk& chunk) { return chunk.since != 0; })) {
      catalog_.notices.push_back(fmt::format(
          "snapshots in {} overlap; what they share is read from the first", trace_.folder));
    }
  }

  void Extend(Run& run, const Span& span) {
    const Span* before = std::exchange(run.last, &span);
    if (before != nullptr) {
      ShareTime(*before, span);
      if (before->end != nullptr && before->end->events > 0) {
        AddGapBetween(*before, span);
        run.has_events = true;
      }
    }
    if (run.has_events)
      recounted_until_[span.chunk] = span.note->start_time + span.chunk->time_shift;
    if (span.chunk->since == 0) {
      run.start_time = span.note->start_time;
    } else if (span.note->start_time < run.start_time) {
      catalog_.notices.push_back(fmt::format(
          "{} reaches further back than the snapshot before it; to see that part, read it alone",
          span.chunk->folder));
    }
  }

  // The earlier is read for as long as it is whole, and the later from there on.
  static void ShareTime(const Span& before, const Span& after) {
    if (before.end_time < after.note->start_time) return;
    if (before.end == nullptr && before.note->snapshot_time == 0) return;
    uint64_t whole_until = before.end_time;
    if (before.end != nullptr) whole_until = before.end->cut_off_time.value_or(whole_until);
    if (before.note->snapshot_time != 0)
      whole_until = std::min(whole_until, before.note->snapshot_time);
    const uint64_t since =
        std::max(before.chunk->since,
                 std::max(whole_until + 1, after.note->start_time) + before.chunk->time_shift);
    before.chunk->until = since - 1;
    after.chunk->since = std::max(after.chunk->since, since);
  }

  void Cover(uint64_t time) {
    catalog_.start_time = std::min(catalog_.start_time, time);
    catalog_.end_time = std::max(catalog_.end_time, time);
  }

  void AddClasses(Chunk& chunk, Snapshot& snapshot) {
    for (const std::shared_ptr<ClassNote>& declared :
         std::exchange(snapshot.metadata.classes, {})) {
      // Metadata of this size cannot have declared so many.
      if (declared->id > snapshot.metadata_size / 32) continue;
      if (declared->id >= chunk.class_indexes.size())
        chunk.class_indexes.resize(size_t{declared->id} + 1, kUndeclared);
      const auto [known, is_new] = class_notes_.try_emplace(declared);
      if (is_new) known->second = AddClass(std::move(declared->event));
      chunk.class_indexes[declared->id] = known->second;
    }
  }

  void AddNotes(Chunk& chunk, Snapshot& snapshot) {
    std::vector<ThreadNote*> threads;
    for (Note& note : snapshot.metadata.notes) {
      if (auto* process = std::get_if<ProcessInfo>(&note)) {
        AddProcess(std::move(*process), chunk, snapshot);
      } else if (auto* thread = std::get_if<ThreadNote>(&note)) {
        threads.push_back(thread);
      } else if (auto* notice = std::get_if<NoticeNote>(&note)) {
        if (notices_.insert(notice->text).second) catalog_.notices.push_back(notice->text);
      }
    }
    for (ThreadNote* thread : threads) {
      const uint32_t process = chunk.ProcessIndex(thread->process);
      if (process != kUndeclared)
        catalog_.thread_names[{process, thread->tid}] = std::move(thread->name);
    }
  }

  uint32_t AddClass(EventClass event) {
    std::vector<uint32_t>& alike =
        classes_by_hash_[Checksum(TextBytes(EncodeNote(ClassNote{0, event})))];
    for (const uint32_t index : alike) {
      if (catalog_.classes[index] == event) return index;
    }
    alike.push_back(catalog_.classes.size());
    trace_.shapes.emplace_back(event);
    catalog_.classes.push_back(std::move(event));
    return alike.back();
  }

  void AddProcess(ProcessInfo process, Chunk& chunk, const Snapshot& snapshot) {
    uint32_t& index = chunk.process_indexes.emplace(process.index, kUndeclared).first->second;
    if (index == kUndeclared) {
      // Within one chunk, two indexes are always two processes.
      auto& [known, known_in] =
          processes_[{snapshot.metadata.trace.boot_id, process.pid, process.start_time}];
      if (known_in == nullptr || known_in == &chunk) {
        known = catalog_.processes.size();
        catalog_.processes.emplace_back();
      }
      known_in = &chunk;
      index = known;
    }
    // Chunks come in any order, and only the last knows how a process ended.
    if (catalog_.processes[index].LastTime() != UINT64_MAX && process.LastTime() == UINT64_MAX)
      return;
    process.index = index;
    process.start_time += chunk.time_shift;
    if (process.end_time) *process.end_time += chunk.time_shift;
    if (process.untraced_time) *process.untraced_time += chunk.time_shift;
    catalog_.processes[index] = std::move(process);
  }

  void AddStreams(Chunk& chunk, Snapshot& snapshot) {
    chunk.streams = std::move(snapshot.streams);
    for (const StreamFile& file : chunk.streams) {
      std::error_code no_index;
      const uint64_t index_size = fs::file_size(file.index_path, no_index);
      trace_.stream_bytes += file.size;
      trace_.bytes += file.size + (no_index ? 0 : index_size);
    }
    // An event that waited in a ring can be older than the trace.
    if (snapshot.first_time) {
      catalog_.start_time = std::min(catalog_.start_time, *snapshot.first_time + chunk.time_shift);
    }
  }

  // An idle stream keeps events that are older than those which a busy one has had to give up.
  void AddRemoval(const Chunk& chunk, const Snapshot& snapshot, const EndNote* end) {
    const uint64_t until = *snapshot.removed_until;
    const uint64_t begin =
        std::min({snapshot.metadata.trace.start_time, snapshot.first_time.value_or(until), until});
    trace_.gaps.push_back(
        {kAnyProcess, kUnknownCpu, begin + chunk.time_shift, until + chunk.time_shift});
    std::string counts;
    if (end != nullptr) {
      counts = fmt::format(" ({}", end->removed_events);
      if (end->removed_lost > 0)
        counts += fmt::format(", and the record of {} lost", end->removed_lost);
      counts += ')';
    }
    catalog_.notices.push_back(
        fmt::format("older events were removed{} to keep within the limit on files; {} is whole "
                    "after its first {}",
                    counts, chunk.folder, FormatDuration(until - begin)));
  }

  // Damage is reported when the events are read.
  static StreamCursor QuietCursor(const StreamFile& file) {
    return {file, [](const Damage&, const Gap&) {}};
  }

  void AddGap(const Chunk& chunk, StreamCursor& cursor, const PacketAt& packet) {
    const std::optional<GapTrailer> gap = cursor.ReadGap(packet);
    if (!gap) return;
    Gap found = ToCatalogGap(
        trace_, chunk,
        {packet.head.process, packet.head.cpu, gap->begin_time, gap->end_time, gap->lost});
    if (found.end_time < chunk.since || found.begin_time > chunk.until) return;
    // Some of what it counts may have been read from an earlier snapshot.
    if (found.begin_time < chunk.since)
      found = {found.process, found.cpu, chunk.since, found.end_time};
    const auto recounted = recounted_until_.find(&chunk);
    if (recounted != recounted_until_.end() && found.begin_time <= recounted->second)
      found.lost = 0;
    trace_.gaps.push_back(found);
  }

  // Makes room by joining the half of each process's gaps that are nearest to the one before. The
  // counts stay exact, and more calls are marked as spanning a gap.
  void JoinGaps() {
    std::vector<Gap>& gaps = trace_.gaps;
    std::ranges::sort(gaps, {},
                      [](const Gap& gap) { return std::pair(gap.process, gap.begin_time); });
    const auto distance = [](const Gap& a, const Gap& b) {
      return a.process != b.process ? UINT64_MAX
                                    : b.begin_time - std::min(a.end_time, b.begin_time);
    };
    std::vector<uint64_t> distances(gaps.size() - 1);
    std::transform(gaps.begin(), gaps.end() - 1, gaps.begin() + 1, distances.begin(), distance);
    const auto median = distances.begin() + distances.size() / 2;
    std::ranges::nth_element(distances, median);
    size_t last = 0;
    for (const Gap& gap : std::span(gaps).subspan(1)) {
      if (distance(gaps[last], gap) > std::min(*median, UINT64_MAX - 1)) {
        gaps[++last] = gap;
        continue;
      }
      gaps[last].end_time = std::max(gaps[last].end_time, gap.end_time);
      gaps[last].lost += gap.lost;
    }
    gaps.resize(last + 1);
    gap_limit_ = std::max(kMaxGaps, gaps.size() + gaps.size() / 2);
  }

  // Returns whether the files are as they were closed, and their indexes lead to all `count` gaps.
  bool TakeIndexedGaps(const Chunk& chunk, uint64_t count) {
    const auto changed = [](const StreamFile& file) { return file.written_size != file.size; };
    if (std::ranges::any_of(chunk.streams, changed)) return false;
    if (count == 0) return true;
    if (count > kMaxGaps / 4 || trace_.gaps.size() + count > kMaxGaps) return false;
    const size_t before = trace_.gaps.size();
    for (const StreamFile& file : chunk.streams) {
      StreamCursor cursor = QuietCursor(file);
      for (const PacketAt& packet : cursor.IndexedGaps()) AddGap(chunk, cursor, packet);
    }
    if (trace_.gaps.size() == before + count) return true;
    trace_.gaps.resize(before);
    return false;
  }

  // Finds the gaps and the end without the indexes, and any process whose note is damaged. Returns
  // the time up to which nothing is missing.
  uint64_t ScanHeads(Chunk& chunk, const Snapshot& snapshot) {
    uint64_t settled_time = 0;
    for (const StreamFile& file : chunk.streams) {
      StreamCursor cursor = QuietCursor(file);
      while (const std::optional<PacketAt> packet = cursor.Next()) {
        const PacketHead& head = packet->head;
        Cover(head.end_time + chunk.time_shift);
        settled_time = std::max(settled_time, head.settled_time);
        if (head.process != kAnyProcess && chunk.ProcessIndex(head.process) == kUndeclared) {
          AddProcess({.index = head.process, .pid = head.pid, .start_time = head.begin_time}, chunk,
                     snapshot);
        }
        if (head.is_gap()) AddGap(chunk, cursor, *packet);
        if (trace_.gaps.size() > gap_limit_) JoinGaps();
      }
    }
    return settled_time;
  }

  Trace& trace_;
  Catalog& catalog_;
  std::vector<Snapshot> snapshots_;  // By chunk.
  std::vector<Span> spans_;
  // The gaps that open a snapshot count all since its session began, an earlier one's events too.
  std::unordered_map<const Chunk*, uint64_t> recounted_until_;
  std::map<Uuid, int64_t> boot_offsets_;
  std::unordered_map<std::shared_ptr<ClassNote>, uint32_t> class_notes_;
  std::unordered_map<uint64_t, std::vector<uint32_t>> classes_by_hash_;
  // The index, and the chunk that declared it last.
  std::map<std::tuple<Uuid, int32_t, uint64_t>, std::pair<uint32_t, const Chunk*>> processes_;
  std::set<std::pair<Uuid, uint64_t>> seen_;
  std::set<std::string> notices_;
  size_t gap_limit_ = kMaxGaps;
};

}  // namespace

Gap ToCatalogGap(const Trace& trace, const Chunk& chunk, Gap gap) {
  static_assert(kUndeclared == kAnyProcess);
  gap.process = chunk.ProcessIndex(gap.process);
  gap.begin_time = std::max(gap.begin_time + chunk.time_shift, trace.catalog.start_time);
  gap.end_time =
      std::max(gap.begin_time, gap.end_time == UINT64_MAX ? trace.catalog.end_time
                                                          : gap.end_time + chunk.time_shift);
  return gap;
}

Result<Trace> OpenTrace(const std::string& folder) {
  WEFT_TRY_VALUE(folders, FindTraceFolders(folder));
  Trace trace{.folder = folder};
  TraceLoader loader(trace);
  KnownClasses known_classes;
  std::optional<Error> first_error;
  for (const std::string& path : folders) {
    Result<Snapshot> snapshot = TakeSnapshot(path, &known_classes);
    if (snapshot) {
      loader.Add(path, std::move(*snapshot));
      continue;
    }
    trace.damage.insert({path, 0, snapshot.error().message + "; this folder is skipped"});
    if (!first_error) first_error = snapshot.error();
  }
  if (trace.chunks.empty()) return tl::unexpected(*first_error);
  loader.Finish();
  return trace;
}

}  // namespace weft::ctf
