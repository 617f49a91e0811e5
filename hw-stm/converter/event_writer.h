// Turns the events that a RecordParser has found into a trace, by their modules' schemas.
#pragma once

#include <memory>
#include <set>
#include <unordered_map>

#include "capture/notes.h"
#include "capture/packing.h"
#include "converter/block_judge.h"
#include "probes/payload_encoder.h"
#include "schema/declarations.h"

namespace weft::stm {

struct Output {
  TraceSink& sink;
  uint64_t start_time = 0;
};

class EventWriter final : public EventHandler {
 public:
  // With `counts_are_exact`, a break needs no gap of its own: the counts will show what it cost.
  EventWriter(const Notes& notes, Output output, bool counts_are_exact);

  void OnModule(const abi::stm::ModuleRecord& module) override;
  void OnMark(const Mark& mark) override;
  void OnEvents(const Mark& owner, std::span<const HeldEvent> events,
                const uint32_t* words) override;
  void OnGap(uint64_t image, uint64_t begin, uint64_t end, uint64_t lost) override;
  void OnBreak(uint64_t begin, uint64_t end) override;
  // `all_processes` says to declare those of the notes that have left no record, too. Returns the
  // time of the last thing in the trace.
  uint64_t Finish(bool all_processes);

  bool has_failed() const { return has_failed_; }
  bool has_met_model() const { return has_met_model_; }
  // What the user should know.
  std::vector<std::string> Notices() const;

 private:
  struct Codec {
    uint32_t class_id = 0;
    uint32_t frame_shift = 0;
    bool is_tail_return = false;
    bool has_marks = false;
    ContextSet contexts;
    PayloadShape shape;
    probes::EventFormat format;
  };
  struct Schema {
    probes::ProbeTable table;
    std::vector<probes::ModuleImage::Entry> entries;
    // By Mark::capture and flag. Null for one that makes no events.
    std::unordered_map<uint64_t, std::unique_ptr<Codec>> codecs;
  };
  struct Module {
    uint64_t key = 0;
    uint64_t flags_address = 0;
    Schema* schema = nullptr;
  };
  struct Image {
    std::optional<uint32_t> index;
    std::map<uint32_t, Module> modules;  // By first id.
    // The latest first id of each that has a schema, by its flags' address and its key.
    std::map<std::pair<uint64_t, uint64_t>, uint32_t> by_address;
    uint32_t unplaced = 0;
    uint64_t start_time = 0;
    uint64_t mark_time = 0;
  };
  // A lane's events that are not yet written.
  struct Pending {
    uint32_t tid = 0;
    Packet packet;
    std::vector<uint8_t> bytes;
  };

  static uint32_t KeyOfFunction(const Image& image, uint64_t address);
  void AddModule(Image& image, uint32_t first_id, uint64_t schema, uint64_t flags_address);
  Image& ImageOf(uint64_t key);
  Image& Declare(uint64_t key, int32_t pid, uint64_t time);
  Schema* SchemaOf(uint64_t key);
  const Codec* FindCodec(const Image& image, uint32_t id, uint32_t capture);
  std::unique_ptr<Codec> MakeCodec(const Schema& schema, uint32_t flag, uint32_t capture);
  uint8_t* EncodeFields(const Image& image, const Codec& codec, uint32_t id, Bytes packed,
                        uint8_t* out);
  void CountUnplaced(Image& image, uint64_t lost, uint64_t time);
  void Flush(Pending& pending);
  void FlushAll();

  const Notes& notes_;
  Output output_;
  bool counts_are_exact_;
  Declarations declarations_;
  probes::PayloadEncoder encoder_;
  std::map<uint64_t, std::optional<Schema>> schemas_;
  std::map<uint64_t, Image> images_;
  std::map<std::pair<uint64_t, uint16_t>, Pending> pending_;
  std::vector<uint8_t> scratch_;
  size_t unflushed_size_ = 0;
  uint64_t spare_flags_;  // How many more there may be than descriptors account for.
  uint32_t process_count_ = 0;
  uint64_t last_time_ = 0;
  std::map<uint64_t, uint64_t> without_schema_;  // Counts of events.
  uint64_t misfits_ = 0;
  std::set<std::string> notices_;
  bool has_failed_ = false;
  bool has_met_model_ = false;
};

}  // namespace weft::stm
