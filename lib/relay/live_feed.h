// One viewer's way through one trace, which it reads from the relay's files at its own pace.
//
// babeltrace2 shows an event once every stream has passed its time, and stops for good if time goes
// back. But streams appear at any moment, with packets that are older than those of the others. So
// there is one more stream, the pacer, which has no events and never passes the time up to which
// the sender has delivered. A rare event that comes even later is shown with the earliest time that
// the viewer can still take.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "store/chunked_trace.h"
#include "wire/viewer_protocol.h"

namespace weft::relay {

class LiveFeed final : public ctf::WriterObserver {
 public:
  // What the feeds of one attachment to a session share.
  struct Context {
    uint64_t* next_id;
    bool wants_notes = false;
    std::string path;
    bool has_new_streams = false;
    uint64_t paced_time = 0;  // The viewer has not been let past this.
  };

  // With `from_start`, it begins with what the open chunks hold.
  LiveFeed(std::shared_ptr<Context> context, const store::ChunkedTrace& trace, bool from_start);

  void OnMetadata(std::string_view blocks) override;
  void OnPacket(const std::string& folder, const ctf::StoredFile& file, const ctf::PacketHead& head,
                uint64_t lost) override;
  void OnMoved(const std::string& from, const std::string& to) override;
  // Nothing earlier is to come.
  void OnDelivered(uint64_t time) { delivered_time_ = std::max(delivered_time_, time); }
  // The session is about to end here, though its sender has not ended it.
  void OnCutOff();
  void OnEnd() { has_ended_ = true; }

  void AnnounceStreams(std::vector<wire::viewer::StreamRecord>& records);
  bool Has(uint64_t stream) const { return stream == metadata_id_ || streams_.contains(stream); }
  // The next packet of it, or nothing.
  std::string TakeMetadata();
  wire::viewer::Index NextIndex(uint64_t id);
  // Of the packet that the last index described. Empty if they are not in it.
  std::string_view PacketBytes(uint64_t id, uint64_t offset, uint32_t size) const;

  bool is_drained() const { return segments_ == 0; }
  // It would take too much memory to wait any longer for this viewer.
  bool is_overrun() const { return is_overrun_; }

 private:
  // A part of a file that is still to be read.
  struct Segment {
    std::string folder;
    std::string name;
    uint64_t end_time = 0;  // After a clear, another file has the same name and numbers.
    uint64_t offset = 0;
    uint64_t end = 0;
    uint64_t sequence = 0;  // Of the packet at `offset`.
    uint64_t unread = 0;    // Events, and those that its gaps count.
  };

  struct Stream {
    uint64_t source = 0;  // The id in the files.
    std::string name;
    std::deque<Segment> segments;
    bool is_announced = false;
    uint64_t successor = 0;
    uint64_t classes_known = 0;
    uint64_t floor = 0;  // The latest time that the viewer has been told.
    uint64_t sequence = 0;
    uint64_t discarded = 0;
    uint64_t missed = 0;  // In files that went before they were read.
    bool has_begun_gap = false;
    uint64_t offset = 0;  // Of `packet`, as if all were in one file.
    std::string packet;
  };

  uint64_t AddStream(uint64_t source, std::string name);
  Stream& StreamOf(uint64_t source, std::string_view file_name);
  bool ReadPacket(Stream& stream, ctf::PacketHead& head, std::string& body);
  void Delay(ctf::PacketHead& head, std::string& body, uint64_t time) const;
  wire::viewer::Index Serve(uint64_t id, ctf::PacketHead head, std::string_view body);
  wire::viewer::Index ServeEmpty(uint64_t id);
  wire::viewer::Index Replace(uint64_t id);
  wire::viewer::Index Idle(uint64_t id);

  std::shared_ptr<Context> context_;
  std::shared_ptr<const ctf::Lineage> lineage_;
  std::string path_;
  uint64_t metadata_id_;
  uint64_t pacer_id_ = 0;
  bool is_announced_ = false;
  std::map<uint64_t, Stream> streams_;
  std::map<uint64_t, uint64_t> ids_by_source_;
  size_t segments_ = 0;

  std::string metadata_;
  size_t metadata_sent_ = 0;
  size_t metadata_limit_ = SIZE_MAX;
  std::unordered_set<uint64_t> class_checksums_;
  // Counts of the classes with sequences: all, and those that the viewer has fetched.
  uint64_t classes_ = 0;
  uint64_t classes_sent_ = 0;
  bool has_sent_metadata_ = false;

  uint64_t delivered_time_ = 0;
  bool has_ended_ = false;
  bool is_overrun_ = false;
};

}  // namespace weft::relay
