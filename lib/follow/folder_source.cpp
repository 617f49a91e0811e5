// Follows a folder by looking at it again and again. Chunks move, and files are removed, at any
// moment, so a stream is known by its trace and its id, and its place by the number of a packet.

#include <algorithm>
#include <filesystem>
#include <thread>

#include "ctf/folder_snapshot.h"
#include "ctf/trace.h"
#include "follow/growing_trace.h"
#include "net/connection.h"

namespace weft::follow {
namespace {

constexpr uint64_t kMinPause = 20'000'000;
// A clear leaves the folder without a recorder for a moment.
constexpr uint64_t kQuietTime = 300'000'000;

// Hidden files aside.
bool HasOnlyFolders(const std::string& folder) {
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator it(folder, error), end; !error && it != end;
       it.increment(error)) {
    if (!it->is_directory(error) && !it->path().filename().string().starts_with('.')) return false;
  }
  return true;
}

bool IsArchived(const std::string& folder) {
  return folder.find("/archives/") != std::string::npos;
}

// A chunk is closed first, and moved to the archives a moment later.
bool HasMoved(const std::string& folder) {
  std::error_code error;
  return !IsArchived(folder) && !std::filesystem::exists(folder, error) && !error;
}

class FolderSource {
 public:
  FolderSource(std::string folder, Follower& follower)
      : folder_(std::move(folder)), follower_(follower), trace_(follower) {}

  Result<> Run() {
    if (std::error_code error; !std::filesystem::is_directory(folder_, error)) {
      WEFT_TRY(ctf::FindTraceFolders(folder_));
    }
    for (uint64_t busy_time = 0;;) {
      const uint64_t start = net::Now();
      WEFT_TRY(Look());
      const uint64_t cost = net::Now() - start;
      WEFT_TRY_VALUE(goes_on, Read());
      if (!goes_on || !follower_.OnPause(horizon_ == UINT64_MAX ? 0 : horizon_)) return {};
      if (is_busy_) busy_time = net::Now();
      if (!is_busy_ && start > busy_time + kQuietTime) {
        for (const ctf::Damage& damage : unfinished_) follower_.OnDamage(damage);
        if (is_cut_off_) follower_.OnCutOff();
        return {};
      }
      std::this_thread::sleep_for(std::chrono::nanoseconds(std::max(kMinPause, 3 * cost)));
    }
  }

 private:
  using ChunkKey = std::pair<ctf::Uuid, uint64_t>;  // With its start time.

  struct Place {
    std::optional<ctf::PacketAt> last;
    uint64_t file = 0;  // The number of its first packet.
  };

  struct Chunk {
    std::string folder;
    const Origin* origin;
    std::vector<ctf::StreamFile> files;
    std::map<uint64_t, Place>* places;
    bool is_owned;
    bool is_disturbed = false;
  };

  struct Cursor {
    Chunk* chunk;
    const ctf::StreamFile* file;
    ctf::StreamCursor cursor;
    ctf::PacketAt next;
  };

  Result<> Look() {
    chunks_.clear();
    unfinished_.clear();
    is_cut_off_ = false;
    horizon_ = UINT64_MAX;
    const auto folders = ctf::FindTraceFolders(folder_);
    // It may be a session that has not started.
    std::error_code error;
    is_busy_ = !folders && std::filesystem::is_directory(folder_, error) && HasOnlyFolders(folder_);
    if (!folders && !is_busy_ && places_.empty()) return tl::unexpected(folders.error());
    for (const std::string& folder : folders.value_or(std::vector<std::string>())) {
      if (finished_.contains(folder)) continue;
      const bool is_owned = ctf::IsBeingWritten(folder);
      const uint64_t settled = ctf::ReadSettledTime(folder);
      Result<ctf::Snapshot> snapshot = ctf::TakeSnapshot(folder, &known_classes_);
      is_busy_ = is_busy_ || is_owned;
      if (!snapshot) {
        // It is being made or moved, unless it stays so.
        if (++failures_[folder] < kMaxFailures || is_owned) {
          is_busy_ = is_unsure_ = true;
        } else if (finished_.insert(folder).second) {
          follower_.OnDamage({folder, 0, snapshot.error().message + "; this folder is skipped"});
        }
        continue;
      }
      failures_.erase(folder);
      const ctf::TraceNote& note = snapshot->metadata.trace;
      const Origin& origin = trace_.AddMetadata(snapshot->metadata);
      if (snapshot->is_being_written) {
        horizon_ = std::min(horizon_, std::max(settled, note.start_time) + origin.time_shift);
      } else if (!is_owned && snapshot->metadata.End() == nullptr) {
        unfinished_.push_back(
            {folder, snapshot->metadata_size, "the recorder did not finish this trace"});
      } else if (!is_owned && snapshot->metadata.End()->cut_off_time) {
        is_cut_off_ = true;
      }
      chunks_.push_back({folder, &origin, std::move(snapshot->streams),
                         &places_[{note.uuid, note.start_time}], is_owned});
    }
    return {};
  }

  // Keeps the cursor, unless its file has no more.
  void Step(Cursor cursor) {
    const std::optional<ctf::PacketAt> next = cursor.cursor.Next();
    cursor.cursor.Rest();
    if (!next) return;
    cursor.next = *next;
    cursors_.emplace(next->head.begin_time + cursor.chunk->origin->time_shift, std::move(cursor));
  }

  void Begin(Chunk& chunk, const ctf::StreamFile& file) {
    const Place& place = (*chunk.places)[file.number];
    const uint64_t first = file.first_sequence.value_or(0);
    if (place.last && first < place.file) return;
    Cursor cursor{&chunk, &file, {file, [this, &chunk](const ctf::Damage& damage, Gap gap) {
                                    const bool has_moved = HasMoved(chunk.folder);
                                    is_busy_ = is_busy_ || has_moved;
                                    // A file of a chunk that is in use is looked for again.
                                    chunk.is_disturbed =
                                        chunk.is_disturbed || has_moved ||
                                        (chunk.is_owned && (damage.cause.empty() ||
                                                            !std::filesystem::exists(damage.path)));
                                    if (chunk.is_disturbed || !damage_.insert(damage).second)
                                      return;
                                    follower_.OnDamage(damage);
                                    const uint64_t time = gap.begin_time + chunk.origin->time_shift;
                                    trace_.AddGap({kAnyProcess, kUnknownCpu, time, time});
                                  }}};
    if (place.last && first == place.file) cursor.cursor.ResumeAfter(*place.last);
    Step(std::move(cursor));
  }

  Result<bool> Read() {
    if (std::exchange(is_unsure_, false)) return true;
    cursors_.clear();
    for (Chunk& chunk : chunks_) {
      for (const ctf::StreamFile& file : chunk.files) Begin(chunk, file);
    }
    if (std::ranges::any_of(chunks_, &Chunk::is_disturbed)) return true;
    while (!cursors_.empty() && cursors_.begin()->first <= horizon_) {
      WEFT_TRY_VALUE(goes_on, trace_.Release(cursors_.begin()->first));
      if (!goes_on) return false;
      Cursor cursor = std::move(cursors_.extract(cursors_.begin()).mapped());
      const Chunk& chunk = *cursor.chunk;
      const ctf::PacketHead head = cursor.next.head;
      std::vector<uint8_t> body(head.size() - sizeof head);
      const bool is_whole = cursor.cursor.ReadBody(cursor.next, body.data());
      if (chunk.is_disturbed) return true;
      Place& place = (*chunk.places)[cursor.file->number];
      if (place.last && head.sequence > place.last->head.sequence + 1) {
        const uint64_t shift = chunk.origin->time_shift;
        trace_.AddGap(
            {kAnyProcess, kUnknownCpu, place.last->head.end_time + shift, head.begin_time + shift});
      }
      place = {cursor.next, cursor.file->first_sequence.value_or(0)};
      if (is_whole) trace_.AddPacket(*chunk.origin, head, std::move(body));
      Step(std::move(cursor));
      if (chunk.is_disturbed) return true;
    }
    for (const Chunk& chunk : chunks_) {
      const auto is_here = [&](const auto& cursor) { return cursor.second.chunk == &chunk; };
      if (chunk.is_owned || std::ranges::any_of(cursors_, is_here)) continue;
      if (IsArchived(chunk.folder)) finished_.insert(chunk.folder);
    }
    return trace_.Release(horizon_);
  }

  static constexpr int kMaxFailures = 10;

  std::string folder_;
  Follower& follower_;
  GrowingTrace trace_;
  ctf::KnownClasses known_classes_;
  std::map<ChunkKey, std::map<uint64_t, Place>> places_;  // By stream.
  std::set<std::string> finished_;
  std::map<std::string, int> failures_;
  std::set<ctf::Damage> damage_;

  // Of one look.
  std::vector<Chunk> chunks_;
  std::vector<ctf::Damage> unfinished_;
  std::multimap<uint64_t, Cursor> cursors_;
  uint64_t horizon_ = 0;  // All events up to here are in the files.
  bool is_busy_ = false;
  bool is_cut_off_ = false;
  bool is_unsure_ = false;
};

}  // namespace

Result<> FollowFolder(const std::string& folder, Follower& follower) {
  return FolderSource(folder, follower).Run();
}

}  // namespace weft::follow
