#include "ctf/event_merger.h"

#include <algorithm>

namespace weft::ctf {
namespace {

constexpr size_t kMaxOpenFiles = 32;
constexpr uint64_t kMaxBytesLoadedPerBatch = 2 << 20;
constexpr size_t kMaxSpareBuffers = 16;

}  // namespace

EventMerger::EventMerger(const Trace& trace, const ReadOptions& options)
    : trace_(trace), options_(options), classes_(trace.chunks.size()) {
  for (size_t i = 0; i < trace.chunks.size(); ++i) {
    const Chunk& chunk = trace.chunks[i];
    for (const uint32_t index : chunk.class_indexes) {
      const bool is_fixed = index != kUndeclared && trace.shapes[index].is_fixed();
      classes_[i].push_back(
          {index, is_fixed ? trace.shapes[index].fixed_size() : ClassEntry::kVaries});
    }
    const auto on_damage = [this, &chunk](const Damage& damage, Gap gap) {
      gap.lost = 0;
      if (!damage.cause.empty()) damage_.push_back(damage);
      damage_gaps_.push(ToCatalogGap(trace_, chunk, gap));
    };
    for (const StreamFile& file : chunk.streams) {
      sources_.push_back({&chunk, &classes_[i], StreamCursor(file, on_damage)});
    }
  }
  for (Source& source : sources_) {
    if (Since(source) > std::max(source.chunk->time_shift, trace.catalog.start_time)) {
      source.cursor.Seek(Since(source) - source.chunk->time_shift);
    }
    if (FindPacket(source)) heap_.push_back(&source);
  }
  std::ranges::sort(heap_, {}, &Source::time);
}

bool EventMerger::Wants(uint32_t process) const {
  return process >= options_.processes.size() || options_.processes[process];
}

// Moves to the next packet with events that are wanted, without loading it.
bool EventMerger::FindPacket(Source& source) {
  source.buffer.reset();
  const Chunk& chunk = *source.chunk;
  while (const std::optional<PacketAt> packet = source.cursor.Next()) {
    const PacketHead& head = packet->head;
    if (head.begin_time + chunk.time_shift > Until(source)) break;
    if (head.is_gap()) source.cursor.ReadGap(*packet);  // The trace has it, unless it is damaged.
    if (head.event_count == 0 || head.end_time + chunk.time_shift < Since(source)) continue;
    source.process = chunk.ProcessIndex(head.process);
    if (source.process == kUndeclared) {
      source.cursor.ReportPacket(
          *packet, packet->offset, head.begin_time,
          fmt::format("the metadata lacks a packet's process; its {} events are skipped",
                      head.event_count));
    } else if (Wants(source.process)) {
      source.packet = *packet;
      source.time = head.begin_time + chunk.time_shift;
      if (!source.keeps_file_open) source.cursor.Rest();
      return true;
    }
  }
  source.cursor.Rest();
  if (std::exchange(source.keeps_file_open, false)) --open_files_;
  return false;
}

bool EventMerger::LoadPacket(Source& source) {
  if (spare_buffers_.empty()) {
    source.buffer = std::make_shared<std::vector<uint8_t>>();
  } else {
    source.buffer = std::move(spare_buffers_.back());
    spare_buffers_.pop_back();
  }
  const size_t size = source.packet.head.content_size();
  if (source.buffer->size() < size || source.buffer->size() / 4 > size) {
    *source.buffer = std::vector<uint8_t>(size + size / 16);
  }
  loaded_bytes_ += source.buffer->size();
  const bool whole = source.cursor.ReadBody(source.packet, source.buffer->data());
  if (!source.keeps_file_open && open_files_ < kMaxOpenFiles) {
    source.keeps_file_open = true;
    ++open_files_;
  }
  if (!source.keeps_file_open) source.cursor.Rest();
  source.next = source.buffer->data();
  source.end = source.next + size;
  source.events_left = source.packet.head.event_count;
  source.pinned_by = 0;
  return whole;
}

bool EventMerger::TakeEvents(Source& source, uint64_t limit, EventBatch& batch) {
  if (source.pinned_by != batch_number_) {
    source.pinned_by = batch_number_;
    batch.buffers.push_back(source.buffer);
  }
  // Locals, since each store to an event could otherwise alias them.
  const PacketHead& head = source.packet.head;
  const uint64_t shift = source.chunk->time_shift;
  const uint32_t process = source.process;
  const uint32_t cpu = head.cpu;
  const std::span<const ClassEntry> classes = *source.classes;
  const uint8_t* const end = source.end;
  const uint8_t* next = source.next;
  const uint64_t last_time = std::min(limit - shift, head.end_time);
  uint64_t time = source.time - shift;
  Event* const first = batch.events.data() + batch.count;
  Event* const full =
      first + std::min<size_t>(EventBatch::kCapacity - batch.count, source.events_left);
  Event* out = first;

  const char* fault = "a packet's events do not match its header";
  bool paused = false;
  while (next != end) {
    EventHeader header;
    const uint8_t* const body = ReadEventHeader(next, end, time, header);
    if (body == nullptr || header.time < time) [[unlikely]] {
      break;
    }
    if (header.time > last_time || out == full) [[unlikely]] {
      paused = header.time <= head.end_time && out - first < source.events_left;
      if (paused) time = header.time;
      break;
    }
    const ClassEntry entry = header.class_id < classes.size()
                                 ? classes[header.class_id]
                                 : ClassEntry{kUndeclared, ClassEntry::kVaries};
    size_t size = entry.size;
    if (size > static_cast<size_t>(end - body)) [[unlikely]] {
      if (entry.index == kUndeclared) {
        fault = "the metadata lacks an event's class";
        break;
      }
      const uint8_t* const body_end = trace_.shapes[entry.index].Skip(body, end);
      if (body_end == nullptr) break;
      size = body_end - body;
    }
    time = header.time;
    next = body + size;
    *out++ = {time + shift, body,    static_cast<uint32_t>(size),
              entry.index,  process, static_cast<int32_t>(header.tid),
              header.frame, cpu};
  }

  source.events_left -= out - first;
  source.next = next;
  source.time = time + shift;
  if (first != out && first->time < Since(source)) {
    out = std::remove_if(first, out, [&](const Event& e) { return e.time < Since(source); });
  }
  batch.count += out - first;
  if (!paused && (next != end || source.events_left != 0)) {
    const uint64_t offset = source.packet.offset + sizeof head + (next - source.buffer->data());
    source.cursor.ReportPacket(source.packet, offset, time,
                               fmt::format("{}; {} events are skipped", fault, source.events_left));
  }
  return paused;
}

const Gap* EventMerger::NextGap() const {
  const Gap* known = next_gap_ < trace_.gaps.size() ? &trace_.gaps[next_gap_] : nullptr;
  if (damage_gaps_.empty()) return known;
  const Gap* found = &damage_gaps_.top();
  return known != nullptr && known->begin_time <= found->begin_time ? known : found;
}

void EventMerger::TakeGap(EventBatch& batch) {
  const Gap& gap = *NextGap();
  if (gap.end_time >= options_.since && gap.begin_time <= options_.until && Wants(gap.process)) {
    batch.gaps.emplace_back(batch.count, gap);
  }
  if (!damage_gaps_.empty() && &gap == &damage_gaps_.top()) {
    damage_gaps_.pop();
  } else {
    ++next_gap_;
  }
}

void EventMerger::SiftDown() {
  for (size_t parent = 0, child = 1; child < heap_.size(); parent = child, child = 2 * child + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1]->time < heap_[child]->time) ++child;
    if (heap_[parent]->time <= heap_[child]->time) return;
    std::swap(heap_[parent], heap_[child]);
  }
}

bool EventMerger::Fill(EventBatch& batch) {
  for (PacketBuffer& buffer : batch.buffers) {
    if (buffer.use_count() == 1 && spare_buffers_.size() < kMaxSpareBuffers) {
      spare_buffers_.push_back(std::move(buffer));
    }
  }
  batch.buffers.clear();
  batch.gaps.clear();
  batch.count = 0;
  batch.events.resize(EventBatch::kCapacity);
  ++batch_number_;
  loaded_bytes_ = 0;

  while (batch.count < EventBatch::kCapacity && batch.gaps.size() < EventBatch::kCapacity &&
         loaded_bytes_ < kMaxBytesLoadedPerBatch) {
    const Gap* gap = NextGap();
    if (gap != nullptr && (heap_.empty() || gap->begin_time < heap_[0]->time)) {
      TakeGap(batch);
      continue;
    }
    if (heap_.empty()) return false;
    Source& source = *heap_[0];
    uint64_t limit = std::min(Until(source), gap != nullptr ? gap->begin_time : UINT64_MAX);
    for (size_t child = 1; child <= 2 && child < heap_.size(); ++child) {
      limit = std::min(limit, heap_[child]->time);
    }
    const bool has_more = source.time <= Until(source) && (source.buffer || LoadPacket(source)) &&
                          TakeEvents(source, limit, batch);
    if (!has_more && !FindPacket(source)) {
      heap_[0] = heap_.back();
      heap_.pop_back();
    }
    SiftDown();
  }

  const Catalog& catalog = trace_.catalog;
  const auto from = static_cast<double>(std::max(options_.since, catalog.start_time));
  const auto to = static_cast<double>(std::min(options_.until, catalog.end_time));
  const double now = heap_.empty() ? to : static_cast<double>(heap_[0]->time);
  batch.progress = to > from ? std::clamp((now - from) / (to - from), 0.0, 1.0) : 1;
  return true;
}

}  // namespace weft::ctf
