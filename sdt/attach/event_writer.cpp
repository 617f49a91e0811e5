#include "attach/event_writer.h"

#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "base/file.h"
#include "functions/function_sites.h"
#include "recording/clock_map.h"
#include "recording/proc_files.h"
#include "schema/context.h"
#include "schema/event_layout.h"

namespace weft::attach {
namespace {

using enum ContextType;

constexpr size_t kPacketSize = 256 << 10;
constexpr size_t kMaxRemembered = 1 << 20;  // Threads' names, and calls that have not returned.
constexpr size_t kMaxCallees = 4096;
constexpr ContextSet kSupplied = {kProcname, kPthreadId, kIp,       kVuid,  kVeuid, kVsuid, kVgid,
                                  kVegid,    kVsgid,     kCgroupNs, kIpcNs, kMntNs, kNetNs, kPidNs,
                                  kTimeNs,   kUserNs,    kUtsNs,    kPid,   kTid};

const uint8_t* PayloadOf(const WeftRecord& record) {
  return reinterpret_cast<const uint8_t*>(&record + 1);
}

std::string_view NameIn(const WeftRecord& record) {
  return {record.name, strnlen(record.name, sizeof record.name)};
}

}  // namespace

WeftSettings SettingsFor(const SourceOptions& options) {
  const ContextSet numbers =
      StoredContexts(options.contexts).Without({kProcname, kCallstackUser, kCallstackKernel});
  return {.wants_user_stack = options.contexts.Has(kCallstackUser),
          .wants_kernel_stack = options.contexts.Has(kCallstackKernel),
          .wants_extras = options.needs_all_contexts || !numbers.empty()};
}

const WeftExtras* ExtrasOf(const WeftRecord& record, const WeftSettings& settings) {
  return settings.wants_extras
             ? reinterpret_cast<const WeftExtras*>(PayloadOf(record) + record.payload_size)
             : nullptr;
}

EventWriter::EventWriter(const SourceOptions& options, const SiteCatalog& sites,
                         Declarations& declarations)
    : options_(options),
      settings_(SettingsFor(options)),
      stored_(StoredContexts(options.contexts)),
      sites_(sites),
      declarations_(declarations),
      body_(kMaxContextsSize + probes::kMaxEventSize + 8) {
  if (settings_.wants_kernel_stack) kernel_symbols_.emplace();
}

void EventWriter::ReadOwners(Image& image) const {
  if (!settings_.wants_extras) return;
  const std::string status = ReadFile(fmt::format("/proc/{}/status", image.pid)).value_or("");
  for (const auto& [key, effective, saved] :
       {std::tuple("\nUid:", kVeuid, kVsuid), {"\nGid:", kVegid, kVsgid}}) {
    const size_t at = status.find(key);
    if (uint64_t real = 0; at != std::string::npos)
      std::istringstream(status.substr(at + 5, 64)) >> real >> image.contexts[effective] >>
          image.contexts[saved];
  }
}

EventWriter::Image EventWriter::Begin(pid_t pid, ProcessInfo::Origin origin, std::string_view name,
                                      uint64_t time) {
  const recording::ProcessStatus status = recording::ReadStatus(pid).value_or(
      recording::ProcessStatus{.name = std::string(name), .own_pid = pid});
  // A process that is found by its events has them with the ids that this one sees.
  Image image{.pid = pid,
              .info = {.pid = name.empty() ? status.own_pid : pid,
                       .parent_pid = status.parent,
                       .origin = origin,
                       .name = name.empty() ? status.name : std::string(name),
                       .command = recording::ReadCommandLine(pid),
                       .start_time = time}};
  image.info.index = declarations_.BeginProcess(pid, image.info);
  if (settings_.wants_user_stack) {
    image.stacks = unwinder_.Watch(pid);
    image.stacks->Refresh();
  }
  if (!settings_.wants_extras) return image;
  for (const ContextType type : {kVeuid, kVsuid, kVegid, kVsgid}) image.contexts[type] = kUnknownId;
  ReadOwners(image);
  for (const ContextType type :
       {kCgroupNs, kIpcNs, kMntNs, kNetNs, kPidNs, kTimeNs, kUserNs, kUtsNs}) {
    const std::string_view kind = ContextName(type);
    if (struct stat space{};
        stat(fmt::format("/proc/{}/ns/{}", pid, kind.substr(0, kind.size() - 3)).c_str(), &space) ==
        0)
      image.contexts[type] = space.st_ino;
  }
  return image;
}

EventWriter::Codec& EventWriter::CodecOf(const SiteInfo& site, const WeftRecord& record) {
  const auto [found, is_new] = codecs_.try_emplace(uint64_t{record.failed} << 32 | record.site);
  Codec& codec = found->second;
  if (!is_new) return codec;
  const auto describe = [&](const functions::Site& one, probes::EventFormat& format) {
    EventClass event = site.Describe(one);
    format = site.Format(one, options_.deref);
    event.fields = std::move(format.fields);
    event.contexts = stored_;
    return event;
  };
  codec.event =
      describe(functions::WithoutFetches(*site.site, record.failed, *site.table), codec.format);
  codec.has_marks = codec.event.HasMarks();
  const bool is_exit =
      codec.event.role == EventRole::kReturn || codec.event.role == EventRole::kTailReturn;
  for (const EventRule& rule : *site.rules) {
    const auto expression = filter::Expression::Parse(rule.filter);
    if (expression && codec.event.role == EventRole::kEntry && site.FiltersExits(rule))
      codec.exit_filters.push_back(filter::EventFilter::Bind(*expression, codec.event, kSupplied));
    if (!rule.Matches(codec.event)) continue;
    codec.takes_all |= rule.filter.empty();
    if (!expression) continue;
    // A filter that can test a call's entry decides for its exit too.
    probes::EventFormat unused;
    const EventClass entry = is_exit ? describe(site.target->sites[0], unused) : EventClass();
    if (is_exit && filter::EventFilter::Bind(*expression, entry, kSupplied).CanMatch()) {
      codec.follows_entry = true;
    } else {
      codec.filters.push_back(filter::EventFilter::Bind(*expression, codec.event, kSupplied));
    }
  }
  return codec;
}

void EventWriter::FillContexts(Image& image, const WeftRecord& record) const {
  ContextValues& values = image.contexts;
  values.procname = NameIn(record);
  const WeftExtras* extras = ExtrasOf(record, settings_);
  if (extras == nullptr) return;
  values[kPid] = extras->ids >> 32;
  values[kTid] = static_cast<uint32_t>(extras->ids);
  values[kVuid] = static_cast<uint32_t>(extras->owners);
  values[kVgid] = extras->owners >> 32;
  values[kIp] = extras->ip;
  values[kPthreadId] = extras->thread_pointer;
}

uint8_t* EventWriter::WriteStacks(Image& image, const WeftRecord& record, uint8_t* out) {
  const uint8_t* kernel =
      PayloadOf(record) + record.payload_size + (settings_.wants_extras ? sizeof(WeftExtras) : 0);
  if (settings_.wants_user_stack) {
    const isa::Machine& machine = isa::kMachine;
    const uint8_t* saved = kernel + record.kernel_stack_size;
    const std::vector<uint8_t>& stack = image.stack_parts[record.tid];
    const auto value = [&](isa::Register one) {
      return one < machine.saved_registers ? LoadUnchecked<uint64_t>(saved + 8 * one) : 0;
    };
    out = image.stacks->Write(
        {.ip = value(machine.program_counter),
         .sp = value(machine.stack_pointer),
         .fp = value(machine.frame_pointer),
         .link = value(machine.link_register),
         .stack = Bytes(stack).first(std::min<size_t>(stack.size(), record.user_stack_size))},
        out);
    image.stack_parts.erase(record.tid);
  }
  return kernel_symbols_ ? kernel_symbols_->WriteStack({kernel, record.kernel_stack_size}, out)
                         : out;
}

bool EventWriter::Keeps(const Codec& codec, Image& image, const WeftRecord& record,
                        Bytes body) const {
  const filter::EventContext context{image.info.pid, static_cast<int32_t>(record.tid), record.cpu,
                                     NameIn(record), &image.contexts};
  const auto passes = [&](const filter::EventFilter& one) {
    return one.CanMatch() && one.Matches(body, context);
  };
  const bool matches = codec.takes_all || std::ranges::any_of(codec.filters, passes);
  const uint64_t call = codec.event.span_id ^ (uint64_t{record.tid} << 32 | record.frame);
  if (codec.event.role != EventRole::kEntry)
    return (codec.follows_entry && image.kept_calls.erase(call) != 0) || matches;
  // Only calls that were left by an exception or a jump can add up to so many.
  if (image.kept_calls.size() > kMaxRemembered) image.kept_calls.clear();
  std::ranges::any_of(codec.exit_filters, passes) ? void(image.kept_calls.insert(call))
                                                  : void(image.kept_calls.erase(call));
  return matches;
}

void EventWriter::NameThread(Image& image, const WeftRecord& record) {
  if (image.thread_names.size() > kMaxRemembered) image.thread_names.clear();
  const auto [known, is_new] = image.thread_names.try_emplace(record.tid);
  if (std::memcmp(known->second.data(), record.name, sizeof record.name) == 0) return;
  std::ranges::copy(record.name, known->second.begin());
  if (!is_new || NameIn(record) != image.info.name)
    (void)declarations_.sink().NameThread(image.info.index, static_cast<int32_t>(record.tid),
                                          std::string(NameIn(record)));
}

void EventWriter::Write(Image& image, const WeftRecord& record) {
  if (record.site == 0) {
    std::vector<uint8_t>& stack = image.stack_parts[record.tid];
    stack.resize(record.frame);
    stack.insert(stack.end(), PayloadOf(record), PayloadOf(record) + record.payload_size);
    return;
  }
  const SiteInfo& site = *sites_.Find(record.site);
  if (site.IsShadowed()) return void(image.stack_parts.erase(record.tid));
  Codec& codec = CodecOf(site, record);
  ++record_count_;
  uint8_t* out = body_.data();
  const bool is_tested = !codec.takes_all || !codec.exit_filters.empty();
  if (!stored_.empty() || is_tested) {
    FillContexts(image, record);
    out = WriteStacks(image, record, WriteContexts(stored_, image.contexts, out));
  }
  if (codec.event.role == EventRole::kTailReturn) {
    uint32_t callee = site.site->callee.value_or(0);
    if (!site.site->callee && record.failed == 0) {
      const uint64_t address = site.site->address + LoadUnchecked<uint64_t>(PayloadOf(record));
      if (codec.callees.size() == kMaxCallees) codec.callees.clear();
      const auto [known, is_new] = codec.callees.try_emplace(address);
      if (is_new && !site.file->binary().IsRewritten())
        known->second = functions::CalleeKey(site.file->binary(), address);
      callee = known->second;
      if (is_new && callee != 0 && !options_.callee_provider.empty())
        new_callees_.emplace_back(record.site, callee);
    }
    out = StoreUnchecked(StoreUnchecked(out, true), callee);
  } else {
    // The encoder reads a little past the payload, and the ring is mapped twice over.
    out = encoder_.Encode(codec.format, codec.has_marks, {PayloadOf(record), record.payload_size},
                          out);
    if (out == nullptr) return WriteGap(image.info.index, record.time, record.time, 1);
  }
  const Bytes body(body_.data(), out);
  if (is_tested && !Keeps(codec, image, record, body)) return;
  if (!codec.class_id) codec.class_id = declarations_.ClassId(codec.event);
  NameThread(image, record);
  ++event_count_;

  // A thread can be preempted between reading the clock and writing its record.
  Image::OpenPacket& open = image.packets[record.cpu];
  Packet& packet = open.packet;
  const size_t limit = options_.keeps_newest
                           ? std::min<size_t>(kPacketSize, options_.buffer_size / 16)
                           : kPacketSize;
  if (record.time <= packet.end_time || open.content.size() > limit) Close(open);
  if (packet.event_count++ == 0)
    packet = {image.info.index, record.cpu, record.time, record.time, 1, {}, options_.channel};
  uint8_t header[kLongEventHeaderSize];
  open.content.insert(open.content.end(), header,
                      WriteEventHeader(header, *codec.class_id, record.time, packet.end_time,
                                       record.tid, record.frame));
  open.content.insert(open.content.end(), body.begin(), body.end());
  packet.end_time = record.time;
}

// Here and below, a sink that fails goes on failing, so its owner hears of it.
void EventWriter::Close(Image::OpenPacket& open) {
  if (open.packet.event_count == 0) return;
  open.packet.content = open.content;
  if (options_.keeps_newest) {
    held_bytes_ +=
        held_.emplace_back(Held{open.packet, open.content}).content.size() + sizeof(Held);
  } else {
    (void)declarations_.sink().WritePacket(open.packet);
  }
  open.packet = {};
  open.content.clear();
  for (; held_bytes_ > options_.buffer_size && held_.size() > 1; held_.pop_front()) {
    const Packet& oldest = held_.front().packet;
    held_bytes_ -= held_.front().content.size() + sizeof(Held);
    Gap& gap = overwritten_
                   .try_emplace(oldest.process, Gap{oldest.process, kUnknownCpu, oldest.begin_time})
                   .first->second;
    gap = {gap.process,
           gap.cpu,
           std::min(gap.begin_time, oldest.begin_time),
           std::max(gap.end_time, oldest.end_time),
           gap.lost + oldest.event_count,
           options_.channel};
  }
}

void EventWriter::WriteGap(uint32_t process, uint64_t begin_time, uint64_t end_time,
                           uint64_t lost) {
  (void)declarations_.sink().WriteGap(
      {process, kUnknownCpu, begin_time, end_time, lost, options_.channel});
}

void EventWriter::Flush(Image& image) {
  const bool is_active = std::ranges::any_of(
      image.packets, [](const auto& open) { return open.second.packet.event_count != 0; });
  if (is_active) ReadOwners(image);
  // An idle process keeps no memory.
  std::erase_if(image.packets,
                [](const auto& open) { return open.second.packet.event_count == 0; });
  for (auto& [cpu, open] : image.packets) Close(open);
}

void EventWriter::End(Image& image, bool has_ended, std::optional<int> wait_status) {
  Flush(image);
  if (has_ended) declarations_.EndProcess(image.info.index, recording::MonotonicNow(), wait_status);
  if (!has_ended) declarations_.LeaveProcess(image.info.index, recording::MonotonicNow());
  options_.keeps_newest ? unreleased_.push_back(image.info.index)
                        : declarations_.ReleaseProcess(image.info.index);
}

void EventWriter::Finish() {
  for (const auto& [process, gap] : std::exchange(overwritten_, {}))
    (void)declarations_.sink().WriteGap(gap);
  for (Held& held : std::exchange(held_, {})) {
    held.packet.content = held.content;
    (void)declarations_.sink().WritePacket(held.packet);
  }
  for (const uint32_t process : std::exchange(unreleased_, {}))
    declarations_.ReleaseProcess(process);
}

}  // namespace weft::attach
