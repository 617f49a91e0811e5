#include "sessions/flight_memory.h"

#include <algorithm>
#include <random>

#include "schema/event.h"

namespace weft::sessions {
namespace {

constexpr size_t kMaxNotices = 100;
constexpr size_t kMaxThreadNames = 4096;
// On disk, with its head and its entry in the index. A gap takes two packets.
constexpr uint64_t kPacketOverhead = 200;
constexpr uint64_t kGapSize = 2 * kPacketOverhead + 24;
// The rings that belong to no CPU come under one key.
constexpr uint64_t kRingsWithoutCpu = 8;

template <typename Item>
void AddToGap(Item& gap, uint64_t count, uint64_t end_time) {
  gap.count += count;
  gap.end_time = std::max(gap.end_time, end_time);
}

}  // namespace

uint64_t FlightMemory::Item::size() const {
  return content.empty() ? kGapSize : content.size() + kPacketOverhead;
}

uint64_t FlightMemory::Process::bytes() const {
  uint64_t total = 0;
  for (const auto& [key, ring] : rings) total += ring.bytes;
  return total;
}

uint64_t FlightMemory::NewKey() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>(1)(random);
}

uint64_t FlightMemory::bytes() const { return BytesFrom(0); }

Result<> FlightMemory::DeclareChannel(const ChannelInfo& channel) {
  channels_.push_back({{channel.index, channel.name}});
  return {};
}

void FlightMemory::SetLimit(uint32_t channel, uint64_t bytes_per_ring, bool overwrites) {
  channels_[channel].limit = bytes_per_ring;
  channels_[channel].overwrites = overwrites;
}

Result<> FlightMemory::DeclareClass(uint32_t /*id*/, const EventClass& event) {
  // Ids stay in step even if this one is refused.
  const Result<> checked = CheckEventClass(event);
  shapes_.emplace_back(
      classes_.emplace_back(checked ? event : EventClass{event.provider, event.subject}));
  return checked;
}

Result<> FlightMemory::DeclareProcess(const ProcessInfo& process) {
  processes_[process.index].info = process;
  return {};
}

void FlightMemory::ReleaseProcess(uint32_t index) {
  Process& process = processes_.at(index);
  process.is_released = true;
  if (process.rings.empty()) {
    processes_.erase(index);
  } else if (process.info.end_time) {
    Age(process);
  }
}

void FlightMemory::AgeReleased() {
  std::vector<uint32_t> released;
  for (const auto& [index, process] : processes_) {
    if (process.is_released && !process.is_aged) released.push_back(index);
  }
  for (const uint32_t index : released) Age(processes_.at(index));
}

void FlightMemory::Age(Process& process) {
  process.is_aged = true;
  ended_.push_back(process.info.index);
  ended_bytes_ += process.bytes();
  while (ended_.size() > kMaxEndedProcesses ||
         (ended_bytes_ > kMaxEndedBytes && ended_.size() > 1)) {
    const auto oldest = processes_.extract(ended_.front());
    ended_.pop_front();
    ended_bytes_ -= oldest.mapped().bytes();
    for (const auto& [key, ring] : oldest.mapped().rings) {
      Item& gone = channels_[key.first].gone;
      AddToGap(gone, ring.gone.count, ring.gone.end_time);
      for (const Item& item : ring.items) AddToGap(gone, item.count, item.end_time);
    }
  }
}

void FlightMemory::Clear() {
  std::erase_if(processes_, [](const auto& entry) { return entry.second.is_released; });
  for (auto& [index, process] : processes_) process.rings.clear();
  for (Channel& channel : channels_) channel.gone = {};
  ended_.clear();
  ended_bytes_ = 0;
  notices_.clear();
}

Result<> FlightMemory::NameThread(uint32_t process, int32_t tid, const std::string& name) {
  std::map<int32_t, std::string>& names = processes_.at(process).thread_names;
  if (names.size() >= kMaxThreadNames) names.erase(names.begin());
  names[tid] = name;
  return {};
}

Result<> FlightMemory::AddNotice(const std::string& text) {
  if (notices_.size() >= kMaxNotices) notices_.pop_front();
  notices_.push_back(text);
  return {};
}

Result<> FlightMemory::WritePacket(const Packet& packet) {
  Add(packet.process, packet.channel, packet.cpu,
      {packet.begin_time,
       packet.end_time,
       packet.event_count,
       {packet.content.begin(), packet.content.end()}});
  return {};
}

Result<> FlightMemory::WriteGap(const Gap& gap) {
  Add(gap.process, gap.channel, gap.cpu, {gap.begin_time, gap.end_time, gap.lost});
  return {};
}

void FlightMemory::Add(uint32_t process, uint32_t channel, uint32_t cpu, Item item) {
  const auto found = processes_.find(process);
  if (found == processes_.end())
    return AddToGap(channels_[channel].gone, item.count, item.end_time);
  Ring& ring = found->second.rings[{channel, cpu}];
  const bool has_come_round =
      item.content.empty() && channels_[channel].overwrites && cpu != kUnknownCpu;
  const uint64_t limit = channels_[channel].limit * (cpu == kUnknownCpu ? kRingsWithoutCpu : 1);
  ring.bytes += item.size();
  ring.items.push_back(std::move(item));
  while (has_come_round ? !ring.items.empty() : ring.bytes > limit && ring.items.size() > 1) {
    AddToGap(ring.gone, ring.items.front().count, ring.items.front().end_time);
    ring.bytes -= ring.items.front().size();
    ring.items.pop_front();
  }
}

Packet FlightMemory::From(const Item& item, uint64_t time) const {
  Packet packet{.begin_time = item.begin_time,
                .end_time = item.end_time,
                .event_count = static_cast<uint32_t>(item.count),
                .content = item.content};
  if (item.end_time < time) return {};
  const uint8_t* const end = item.content.data() + item.content.size();
  while (packet.begin_time < time) {
    EventHeader header;
    const uint8_t* body = ReadEventHeader(packet.content.data(), end, packet.begin_time, header);
    if (body == nullptr || header.class_id >= shapes_.size()) return {};
    packet.begin_time = header.time;
    if (header.time >= time) break;
    const uint8_t* next = shapes_[header.class_id].Skip(body, end);
    if (next == nullptr) return {};
    packet.content = {next, end};
    --packet.event_count;
  }
  return packet;
}

uint64_t FlightMemory::BytesFrom(uint64_t time) const {
  uint64_t total = (channels_.size() + 1) * kGapSize;
  for (const auto& [index, process] : processes_) {
    for (const auto& [key, ring] : process.rings) {
      total += kGapSize;
      for (const Item& item : ring.items) {
        if (item.end_time < time) continue;
        total +=
            item.content.empty() ? kGapSize : From(item, time).content.size() + kPacketOverhead;
      }
    }
  }
  return total;
}

uint64_t FlightMemory::StartTime(uint64_t max_bytes, uint64_t now) const {
  uint64_t first = now;
  uint64_t last = now;
  for (const auto& [index, process] : processes_) {
    for (const auto& [key, ring] : process.rings) {
      for (const Item& item : ring.items) {
        first = std::min(first, item.begin_time);
        last = std::max(last, item.end_time + 1);
      }
    }
  }
  if (max_bytes == 0 || BytesFrom(first) <= max_bytes) return first;
  while (first < last) {
    const uint64_t middle = first + (last - first) / 2;
    if (BytesFrom(middle) <= max_bytes) {
      last = middle;
    } else {
      first = middle + 1;
    }
  }
  return first;
}

void FlightMemory::Replay(TraceSink& sink, uint64_t start_time) const {
  // A sink that fails says so again when it is closed.
  const auto write_gap = [&](const Item& gap, uint32_t process, uint32_t channel, uint32_t cpu) {
    if (gap.count == 0 && gap.end_time < start_time) return;  // It is empty, or too old to matter.
    (void)sink.WriteGap({process, cpu, std::max(gap.begin_time, start_time),
                         std::max(gap.end_time, start_time), gap.count, channel});
  };
  for (const Channel& channel : channels_) (void)sink.DeclareChannel(channel.info);
  for (uint32_t id = 0; id < classes_.size(); ++id) (void)sink.DeclareClass(id, classes_[id]);
  for (const std::string& notice : notices_) (void)sink.AddNotice(notice);
  for (const Channel& channel : channels_)
    write_gap(channel.gone, kAnyProcess, channel.info.index, kUnknownCpu);

  std::vector<Packet> packets;
  uint32_t next_index = 0;
  for (const auto& [index, process] : processes_) {
    ProcessInfo info = process.info;
    info.index = next_index++;
    (void)sink.DeclareProcess(info);
    for (const auto& [tid, name] : process.thread_names)
      (void)sink.NameThread(info.index, tid, name);
    for (const auto& [key, ring] : process.rings) {
      const auto [channel, cpu] = key;
      Item gone = ring.gone;
      for (const Item& item : ring.items) {
        if (item.content.empty() && item.end_time >= start_time) {
          write_gap(item, info.index, channel, cpu);
          continue;
        }
        Packet packet = From(item, start_time);
        gone.count += item.count - packet.event_count;
        packet.process = info.index;
        packet.channel = channel;
        packet.cpu = cpu;
        if (packet.event_count != 0) packets.push_back(packet);
      }
      write_gap(gone, info.index, channel, cpu);
    }
  }
  std::ranges::sort(packets, {}, &Packet::begin_time);
  for (const Packet& packet : packets) (void)sink.WritePacket(packet);
}

}  // namespace weft::sessions
