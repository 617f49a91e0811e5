#include "follow/growing_trace.h"

#include <algorithm>

#include "ctf/trace.h"

namespace weft::follow {

Origin& GrowingTrace::AddMetadata(const ctf::Metadata& metadata) {
  const ctf::TraceNote& trace = metadata.trace;
  const bool is_first = origins_.empty();
  Origin& origin = origins_[trace.uuid];
  origin.time_shift = boot_offsets_.emplace(trace.boot_id, trace.epoch_offset).first->second;
  const uint64_t start = trace.start_time + origin.time_shift;
  if (!has_begun_) catalog_.start_time = is_first ? start : std::min(catalog_.start_time, start);

  for (const auto& declared : metadata.classes) {
    // Ids come in order, so this passes over only what is known, and what follows much damage.
    if (declared->id > origin.classes.size() + metadata.classes.size() + metadata.faults.size())
      continue;
    if (declared->id >= origin.classes.size())
      origin.classes.resize(declared->id + 1, ctf::kUndeclared);
    if (origin.classes[declared->id] != ctf::kUndeclared) continue;
    origin.classes[declared->id] = catalog_.classes.size();
    catalog_.classes.push_back(declared->event);
    shapes_.emplace_back(declared->event);
    has_changed_ = true;
  }
  for (const ctf::Note& note : metadata.notes) {
    const auto* process = std::get_if<ProcessInfo>(&note);
    if (process == nullptr ||
        !origin.processes.emplace(process->index, catalog_.processes.size()).second)
      continue;
    catalog_.processes.push_back(*process);
    catalog_.processes.back().index = catalog_.processes.size() - 1;
    has_changed_ = true;
  }
  return origin;
}

void GrowingTrace::AddPacket(const Origin& origin, const ctf::PacketHead& head,
                             std::vector<uint8_t> body) {
  const auto process = origin.processes.find(head.process);
  const uint32_t index = process != origin.processes.end() ? process->second : kAnyProcess;
  const uint64_t shift = origin.time_shift;
  if (head.is_gap()) {
    const auto gap = LoadUnchecked<ctf::GapTrailer>(body.data());
    AddGap({index, head.cpu, gap.begin_time + shift, gap.end_time + shift, gap.lost});
  } else if (head.event_count > 0 && index == kAnyProcess) {
    AddGap({index, head.cpu, head.begin_time + shift, head.end_time + shift, head.event_count});
  } else if (head.event_count > 0) {
    // An event that waited in a ring can be older than the trace.
    if (!has_begun_) catalog_.start_time = std::min(catalog_.start_time, head.begin_time + shift);
    Held held{&origin, head, std::move(body), 0, head.begin_time};
    held.head.process = index;
    held_.emplace(head.begin_time + shift, std::move(held));
  }
}

bool GrowingTrace::TakeEvents(Held& held, uint64_t limit) {
  const Origin& origin = *held.origin;
  const uint8_t* const end = held.body.data() + held.body.size();
  for (EventHeader header; held.head.event_count > 0; --held.head.event_count) {
    const uint8_t* const body =
        ReadEventHeader(held.body.data() + held.offset, end, held.time, header);
    if (body == nullptr || header.time < held.time || header.class_id >= origin.classes.size() ||
        origin.classes[header.class_id] == ctf::kUndeclared) {
      break;
    }
    held.time = header.time;
    if (held.time + origin.time_shift > limit) return true;
    const uint32_t index = origin.classes[header.class_id];
    const uint8_t* const next = shapes_[index].Skip(body, end);
    if (next == nullptr) break;
    events_.push_back({std::max(held.time + origin.time_shift, catalog_.start_time), body,
                       static_cast<uint32_t>(next - body), index, held.head.process,
                       static_cast<int32_t>(header.tid), header.frame, held.head.cpu});
    held.offset = next - held.body.data();
  }
  if (held.head.event_count > 0) {
    AddGap({held.head.process, held.head.cpu, held.time + origin.time_shift,
            held.head.end_time + origin.time_shift, held.head.event_count});
  }
  return false;
}

Gap GrowingTrace::WithinTrace(Gap gap) const {
  gap.begin_time = std::max(gap.begin_time, catalog_.start_time);
  gap.end_time = std::max(gap.begin_time, gap.end_time);
  return gap;
}

Result<bool> GrowingTrace::Release(uint64_t time) {
  for (;;) {
    const uint64_t gap_time = gaps_.empty() ? UINT64_MAX : gaps_.begin()->first;
    const uint64_t event_time = held_.empty() ? UINT64_MAX : held_.begin()->first;
    if ((gaps_.empty() && held_.empty()) || std::min(gap_time, event_time) > time) return true;
    if (std::exchange(has_changed_, false)) {
      timespec now{};
      clock_gettime(CLOCK_REALTIME, &now);
      catalog_.end_time =
          std::max<uint64_t>(catalog_.start_time, now.tv_sec * 1'000'000'000 + now.tv_nsec);
      WEFT_TRY(follower_.OnCatalog(catalog_));
    }
    has_begun_ = true;
    if (!gaps_.empty() && (held_.empty() || gap_time < event_time)) {
      if (!follower_.OnGap(WithinTrace(gaps_.extract(gaps_.begin()).mapped()))) return false;
      continue;
    }
    auto node = held_.extract(held_.begin());
    events_.clear();
    const bool has_more = TakeEvents(
        node.mapped(), std::min({time, gap_time, held_.empty() ? time : held_.begin()->first}));
    if (!follower_.OnEvents(events_)) return false;
    if (!has_more) continue;
    node.key() = node.mapped().time + node.mapped().origin->time_shift;
    held_.insert(std::move(node));
  }
}

}  // namespace weft::follow
