#include "converter/event_writer.h"

#include <sys/wait.h>

#include <algorithm>

#include "abi/record_contexts.h"
#include "converter/record_parser.h"
#include "recording/probe_directory.h"
#include "recording/record_contexts.h"
#include "schema/context_layout.h"
#include "schema/event.h"
#include "schema/event_layout.h"

namespace weft::stm {
namespace {

constexpr size_t kPacketSize = 128 << 10;
constexpr size_t kPassSize = 4 << 20;
constexpr size_t kMaxNotices = 100;
constexpr int kNearModules = 32;

// Call stacks are never sent.
ContextSet ContextsOf(uint32_t capture) {
  ContextSet contexts;
  for (int i = 0; i < kContextTypeCount; ++i) {
    const auto type = static_cast<ContextType>(i);
    if (type != ContextType::kCallstackUser && (probes::ContextBits({type}) & capture) != 0)
      contexts.Add(type);
  }
  return recording::CapturedContexts(contexts);
}

ProcessInfo InfoOf(const ProcessNote& note) {
  using Origin = ProcessInfo::Origin;
  ProcessInfo info{.pid = note.pid,
                   .parent_pid = note.parent_pid,
                   .origin = std::min(static_cast<Origin>(note.origin), Origin::kAttach),
                   .name = note.name,
                   .command = note.command,
                   .start_time = note.start_time};
  if (!note.is_final() || !note.has_ended) return info;
  info.end_time = note.stop_time;
  const int status = note.wait_status;
  if (status >= 0 && WIFEXITED(status)) info.exit_code = WEXITSTATUS(status);
  if (status >= 0 && WIFSIGNALED(status)) info.signal = WTERMSIG(status);
  return info;
}

}  // namespace

EventWriter::EventWriter(const Notes& notes, Output output, bool counts_are_exact)
    : notes_(notes),
      output_(output),
      counts_are_exact_(counts_are_exact),
      declarations_(output_.sink),
      scratch_(kPacketSize + probes::kMaxEventSize + kMaxContextsSize + 64),
      spare_flags_(kMaxFlags),
      last_time_(output_.start_time) {}

EventWriter::Schema* EventWriter::SchemaOf(uint64_t key) {
  const auto note = notes_.modules.find(key);
  if (note == notes_.modules.end()) return nullptr;
  const auto [known, is_new] = schemas_.try_emplace(key);
  if (is_new) {
    probes::ModuleImage image = note->second.Image();
    // Each takes memory, and a note can claim millions in three bytes.
    spare_flags_ += image.descriptors.size();
    if (image.flag_count > spare_flags_) {
      notices_.insert(
          "some modules are left out, since their notes claim more probes than they describe");
      return nullptr;
    }
    spare_flags_ -= image.flag_count;
    Result<probes::ProbeTable> table = probes::ProbeTable::Parse(image);
    if (table) known->second.emplace(Schema{std::move(*table), std::move(image.entries)});
    if (!table && notices_.size() < kMaxNotices) notices_.insert(table.error().message);
  }
  return known->second ? &*known->second : nullptr;
}

void EventWriter::AddModule(Image& image, uint32_t first_id, uint64_t schema,
                            uint64_t flags_address) {
  const auto [module, is_new] =
      image.modules.try_emplace(first_id, Module{schema, flags_address, SchemaOf(schema)});
  if (!is_new || module->second.schema == nullptr) return;
  uint32_t& latest = image.by_address[{flags_address, schema}];
  latest = std::max(latest, first_id);
}

// A module's flags are beside its code, so only modules that were unloaded can lie between. Of
// those that have a function there, the latest is taken.
uint32_t EventWriter::KeyOfFunction(const Image& image, uint64_t address) {
  const auto above = image.by_address.lower_bound({address, 0});
  auto first = above, last = above;
  std::ranges::advance(first, -kNearModules, image.by_address.begin());
  std::ranges::advance(last, kNearModules, image.by_address.end());
  std::pair<uint32_t, uint32_t> best;  // A first id, and a key.
  for (; first != last; ++first) {
    const Module& module = image.modules.at(first->second);
    const uint32_t key = recording::SymbolKeyAt(
        module.schema->entries, static_cast<int64_t>(address - module.flags_address));
    if (key != 0) best = std::max(best, {first->second, key});
  }
  return best.second;
}

EventWriter::Image& EventWriter::ImageOf(uint64_t key) {
  const auto [image, is_new] = images_.try_emplace(key);
  if (const auto note = notes_.processes.find(key); is_new && note != notes_.processes.end()) {
    for (const auto& [schema, flags_address, first_id] : note->second.modules)
      AddModule(image->second, first_id, schema, flags_address);
  }
  return image->second;
}

EventWriter::Image& EventWriter::Declare(uint64_t key, int32_t pid, uint64_t time) {
  Image& image = ImageOf(key);
  if (image.index) return image;
  const auto note = notes_.processes.find(key);
  ProcessInfo info{.pid = pid, .origin = ProcessInfo::Origin::kAttach, .start_time = time};
  if (note != notes_.processes.end()) {
    info = InfoOf(note->second);
  } else if (const auto first = image.modules.find(abi::kIdsPerPage);
             first != image.modules.end() && first->second.schema != nullptr) {
    const std::string& path = notes_.modules.at(first->second.key).path;
    info.name = path.substr(path.rfind('/') + 1);
  }
  image.index = info.index = process_count_++;
  image.start_time = image.mark_time = info.start_time =
      std::max(info.start_time, output_.start_time);
  last_time_ = std::max(last_time_, info.end_time.value_or(0));
  (void)output_.sink.DeclareProcess(info);
  if (note == notes_.processes.end()) return image;
  for (const auto& [tid, name] : note->second.threads)
    (void)output_.sink.NameThread(info.index, tid, name);
  for (const std::string& text : note->second.notices) {
    if (notices_.size() < kMaxNotices)
      notices_.insert(fmt::format("{} ({}): {}", info.name, info.pid, text));
  }
  return image;
}

void EventWriter::OnModule(const abi::stm::ModuleRecord& module) {
  AddModule(ImageOf(module.image), module.first_id, module.schema, module.flags_address);
}

void EventWriter::CountUnplaced(Image& image, uint64_t lost, uint64_t time) {
  time = std::max(time, image.mark_time);
  if (lost != 0)
    (void)output_.sink.WriteGap({*image.index, kUnknownCpu, image.mark_time, time, lost});
  image.unplaced += lost;
  image.mark_time = time;
}

void EventWriter::OnMark(const Mark& mark) {
  has_met_model_ |= (mark.flags & abi::stm::kModelled) != 0;
  // Without a note, a process takes its name from its first module, which follows its first mark.
  if ((mark.flags & abi::stm::kOpens) != 0 && !ImageOf(mark.image).index) {
    uint64_t& start_time = ImageOf(mark.image).start_time;
    if (start_time == 0) start_time = mark.time;
    return;
  }
  Image& image = Declare(mark.image, mark.pid, ImageOf(mark.image).start_time);
  // Marks of different lanes may overtake each other.
  const auto lost = static_cast<int32_t>(mark.unplaced - image.unplaced);
  if (lost >= 0) CountUnplaced(image, lost, mark.time);
}

std::unique_ptr<EventWriter::Codec> EventWriter::MakeCodec(const Schema& schema, uint32_t flag,
                                                           uint32_t capture) {
  const probes::ProbeRef& probe = schema.table.probes()[flag];
  const auto deref = static_cast<probes::Deref>(capture >> abi::stm::kDerefShift);
  if (probe.probe == nullptr || deref > probes::Deref::kAll) return nullptr;
  auto codec = std::make_unique<Codec>();
  codec->format = probes::MakeEventFormat(schema.table, probe, deref);
  EventClass event = schema.table.Describe(probe);
  event.fields = std::move(codec->format.fields);
  event.contexts = codec->contexts = ContextsOf(capture);
  codec->class_id = declarations_.ClassId(event);
  codec->frame_shift = probe.frame_shift;
  codec->is_tail_return = event.role == EventRole::kTailReturn;
  codec->has_marks = event.HasMarks();
  codec->shape = {PackingOf(schema.table, probe),
                  abi::ContextsSize(probes::ContextBits(event.contexts)), probe.probe->word_count,
                  static_cast<uint32_t>(codec->format.steps.size())};
  return codec;
}

const EventWriter::Codec* EventWriter::FindCodec(const Image& image, uint32_t id,
                                                 uint32_t capture) {
  const auto next = image.modules.upper_bound(id);
  if (next != image.modules.begin()) [[likely]] {
    const auto& [first_id, module] = *std::prev(next);
    if (module.schema == nullptr) {
      ++without_schema_[module.key];
      --misfits_;  // The caller counts it as one.
    } else if (const uint32_t flag = id - first_id; flag < module.schema->table.probes().size()) {
      const auto [known, is_new] =
          module.schema->codecs.try_emplace(uint64_t{capture} << 32 | flag);
      if (is_new) known->second = MakeCodec(*module.schema, flag, capture);
      return known->second.get();
    }
  }
  return nullptr;
}

uint8_t* EventWriter::EncodeFields(const Image& image, const Codec& codec, uint32_t id,
                                   Bytes packed, uint8_t* out) {
  alignas(8) uint8_t bytes[kMaxUnpackedSize + 8];
  PayloadShape shape = codec.shape;
  if (id >= abi::stm::kPackedIds) shape.packing = 0;
  const std::optional<size_t> size = Unpack(shape, packed, bytes);
  if (!size) return nullptr;
  Bytes payload(bytes, *size);
  if (!codec.contexts.empty())
    out = recording::EncodeContexts(codec.contexts, payload, nullptr, out);
  if (out == nullptr) return nullptr;
  if (!codec.is_tail_return) {
    out = encoder_.Encode(codec.format, codec.has_marks, payload, out);
    if (out != nullptr && encoder_.has_cut_value()) notices_.insert(codec.format.cut_notice);
    return out;
  }
  if (payload.size() != 8) return nullptr;
  const auto callee = LoadUnchecked<uint64_t>(payload.data());
  const uint32_t key = static_cast<int64_t>(callee) < 0 ? static_cast<uint32_t>(callee)
                                                        : KeyOfFunction(image, callee);
  return StoreUnchecked(StoreUnchecked(out, true), key);
}

void EventWriter::OnEvents(const Mark& owner, std::span<const HeldEvent> events,
                           const uint32_t* words) {
  const Image& image = Declare(owner.image, owner.pid, ImageOf(owner.image).start_time);
  Pending& pending = pending_[{owner.image, owner.lane}];
  Packet& packet = pending.packet;
  packet.process = *image.index;
  // A wrong time of the lane's last thread must not push this one's events past its other lane's.
  if (std::exchange(pending.tid, owner.tid) != owner.tid && events[0].time <= packet.end_time) {
    Flush(pending);
    packet.end_time = 0;
  }
  uint8_t* out = scratch_.data();
  const auto keep = [&] {
    pending.bytes.insert(pending.bytes.end(), scratch_.data(), out);
    unflushed_size_ += out - scratch_.data();
    out = scratch_.data();
    if (pending.bytes.size() >= kPacketSize) Flush(pending);
  };
  if (events[0].time + kMaxMapError < output_.start_time) {
    notices_.insert(
        "some events were found to be earlier than the trace's start, and are shown at that, "
        "perhaps out of order");
  }
  Gap gap{.process = packet.process};
  for (const HeldEvent& event : events) {
    const EventRecord record =
        EventRecord::Of({words + event.offset, event.size}, owner.frame_base);
    const uint64_t time = std::max({event.time, output_.start_time, packet.end_time + 1});
    uint8_t* next = nullptr;
    if (const Codec* codec = FindCodec(image, record.id, owner.capture)) {
      next = WriteEventHeader(out, codec->class_id, time,
                              packet.event_count == 0 ? time : packet.end_time, owner.tid,
                              record.frame ? *record.frame + codec->frame_shift : 0);
      next = EncodeFields(
          image, *codec, record.id,
          {reinterpret_cast<const uint8_t*>(record.payload.data()), record.payload.size_bytes()},
          next);
    }
    if (next == nullptr) [[unlikely]] {
      if (gap.lost++ == 0) gap.begin_time = time;
      gap.end_time = time;
      ++misfits_;
      continue;
    }
    if (packet.event_count++ == 0) packet.begin_time = time;
    packet.end_time = time;
    out = next;
    if (static_cast<size_t>(out - scratch_.data()) >= kPacketSize) keep();
  }
  keep();
  if (gap.lost != 0) (void)output_.sink.WriteGap(gap);
  last_time_ = std::max(last_time_, packet.end_time);
  if (unflushed_size_ >= kPassSize) FlushAll();
}

void EventWriter::Flush(Pending& pending) {
  pending.packet.content = pending.bytes;
  (void)output_.sink.WritePacket(pending.packet);
  pending.packet.event_count = 0;
  pending.bytes.clear();
}

void EventWriter::FlushAll() {
  std::vector<Pending*> ordered;
  ordered.reserve(pending_.size());
  for (auto& [lane, pending] : pending_) ordered.push_back(&pending);
  std::ranges::sort(ordered, {}, [](const Pending* one) { return one->packet.begin_time; });
  for (Pending* pending : ordered) Flush(*pending);
  pending_.clear();
  unflushed_size_ = 0;
  has_failed_ = !output_.sink.Advance(0);
}

void EventWriter::OnGap(uint64_t image, uint64_t begin, uint64_t end, uint64_t lost) {
  const Image& known = ImageOf(image);
  begin = std::max({begin, known.start_time, output_.start_time});
  (void)output_.sink.WriteGap(
      {known.index.value_or(kAnyProcess), kUnknownCpu, begin, std::max(begin, end), lost});
}

void EventWriter::OnBreak(uint64_t begin, uint64_t end) {
  begin = std::max(begin, output_.start_time);
  if (!counts_are_exact_)
    (void)output_.sink.WriteGap({kAnyProcess, kUnknownCpu, begin, std::max(begin, end), 0});
}

uint64_t EventWriter::Finish(bool all_processes) {
  for (const auto& [key, note] : notes_.processes) {
    if (!all_processes && !images_.contains(key)) continue;
    Image& image = Declare(key, note.pid, note.start_time);
    if (note.is_final() && note.unplaced > image.unplaced)
      CountUnplaced(image, note.unplaced - image.unplaced, note.stop_time);
  }
  FlushAll();
  return last_time_;
}

std::vector<std::string> EventWriter::Notices() const {
  std::vector<std::string> notices(notices_.begin(), notices_.end());
  for (const auto& [key, count] : without_schema_) {
    if (notices.size() > kMaxNotices) break;
    notices.push_back(
        fmt::format("{} events are counted as lost, for want of the schema {:016x}; give the "
                    "program or library that made them, as it was built then, with --binary",
                    count, key));
  }
  if (misfits_ != 0) {
    notices.push_back(fmt::format(
        "{} events are counted as lost, since they fit no probe of a module that is known",
        misfits_));
  }
  return notices;
}

}  // namespace weft::stm
