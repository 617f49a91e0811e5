#include "probes/probe_table.h"

#include <xxhash.h>

#include <algorithm>
#include <optional>

#include "abi/descriptor_encoding.h"
#include "abi/module.h"
#include "base/bytes.h"

namespace weft::probes {
namespace {

constexpr size_t kMaxArguments = 4096;
constexpr EventRole kRoles[] = {EventRole::kPlain,      EventRole::kEntry,  EventRole::kReturn,
                                EventRole::kTailReturn, EventRole::kUnwind, EventRole::kSuspend,
                                EventRole::kResume};
constexpr SpanKind kSpans[] = {SpanKind::kNone,  SpanKind::kFunction, SpanKind::kInlinable,
                               SpanKind::kScope, SpanKind::kCall,     SpanKind::kCoroutine};

bool IsValid(const abi::ProbeGroup& group) {
  return static_cast<size_t>(group.kind) < std::size(kSpans) &&
         std::ranges::all_of(
             group.probes,
             [&](const abi::Probe& probe) {
               return static_cast<size_t>(probe.role) < std::size(kRoles) &&
                      (probe.role == abi::ProbeRole::kPlain) ==
                          (group.kind == abi::GroupKind::kEvent) &&
                      probe.word_count <= abi::kMaxPayloadWords &&
                      probe.arguments.size() <= kMaxArguments;
             });
}

// From the bytes of lea OFFSET(%rsp), %rax. The call that enters the runtime has pushed one word.
std::optional<uint32_t> FrameShift(std::string_view code) {
  if (code.size() < 8 || !code.starts_with("\x48\x8d") || code[3] != '\x24') return std::nullopt;
  const auto* offset = reinterpret_cast<const uint8_t*>(&code[4]);
  if (code[2] == '\x04') return 1;
  if (code[2] == '\x44') return *offset / 8 + 1;
  if (code[2] == '\x84') return LoadUnchecked<uint32_t>(offset) / 8 + 1;
  return std::nullopt;
}

}  // namespace

Result<ProbeTable> ProbeTable::Parse(const ModuleImage& image) {
  ProbeTable table;
  table.module_ = image.path;
  table.build_ = image.build;
  std::vector<uint64_t> first_flags;
  std::unordered_map<uint64_t, uint32_t> frame_shifts;
  const std::string_view bytes = image.descriptors;
  for (size_t offset = 0; offset + sizeof(abi::EntryHeader) <= bytes.size();) {
    const auto header =
        LoadUnchecked<abi::EntryHeader>(reinterpret_cast<const uint8_t*>(&bytes[offset]));
    if (header.size == 0) {
      offset += 4;
      continue;
    }
    if (header.version > abi::kDescriptorVersion) {
      return Fail("{} has probes of version {}, and this tracectl reads up to {}; update Weft",
                  image.path, header.version, abi::kDescriptorVersion);
    }
    bool ok = header.size >= sizeof header && header.size <= bytes.size() - offset;
    const std::string_view body = bytes.substr(offset + sizeof header, header.size - sizeof header);
    const uint64_t first = (image.descriptors_address + offset + header.flags) / sizeof(abi::Flag);
    if (ok && header.kind == abi::EntryKind::kFrame) {
      ok = FrameShift(body).has_value();
      frame_shifts[first] = FrameShift(body).value_or(0);
    } else if (ok && header.kind == abi::EntryKind::kTarget) {
      ok = abi::Decoder::Decode(body, table.target_) &&
           (table.pointer_size() == 4 || table.pointer_size() == 8);
    } else if (ok && header.kind == abi::EntryKind::kType) {
      abi::Type type;
      ok = abi::Decoder::Decode(body, type);
      table.types_.emplace(type.key, std::move(type));
    } else if (ok && header.kind == abi::EntryKind::kProbeGroup) {
      abi::ProbeGroup& group = table.groups_.emplace_back();
      ok = abi::Decoder::Decode(body, group) && IsValid(group) &&
           first + group.probes.size() <= image.flag_count;
      first_flags.push_back(first);
    }
    if (!ok)
      return Fail("the probe descriptors of {} are damaged at offset {}", image.path, offset);
    offset += header.size;
  }

  table.probes_.resize(image.flag_count);
  for (size_t i = 0; i < table.groups_.size(); ++i) {
    const abi::ProbeGroup& group = table.groups_[i];
    for (size_t j = 0; j < group.probes.size(); ++j)
      table.probes_[first_flags[i] + j] = {&group, &group.probes[j], frame_shifts[first_flags[i]]};
  }
  return table;
}

const abi::Type& ProbeTable::TypeOf(abi::TypeKey key) const {
  static const abi::Type kOpaque;
  const auto found = types_.find(key);
  return found != types_.end() ? found->second : kOpaque;
}

abi::TypeKey ProbeTable::AddType(abi::Type type) {
  type.key = 0;
  const std::string bytes = abi::Encoder::Encode(type);
  const abi::TypeKey key = type.key = XXH3_64bits(bytes.data(), bytes.size()) | 1;
  types_.try_emplace(key, std::move(type));
  return key;
}

EventClass ProbeTable::Describe(const ProbeRef& probe) const {
  const abi::ProbeGroup& group = *probe.group;
  EventClass event{.provider = group.provider,
                   .subject = group.name,
                   .role = kRoles[static_cast<size_t>(probe.probe->role)],
                   .span = kSpans[static_cast<size_t>(group.kind)],
                   .symbol_key = abi::SymbolKey(group.Stem()),
                   .signature = group.signature,
                   .module = module_,
                   .file = group.file,
                   .line = group.line,
                   .log_level = group.log_level,
                   .format = group.format,
                   .is_unmarked = group.is_lttng};
  if (event.span != SpanKind::kCall) event.build = build_;
  if (event.span != SpanKind::kNone) {
    // An outside function is the same one, whoever calls it.
    if (event.span == SpanKind::kCall) event.module.clear();
    const std::string identity = event.span == SpanKind::kCall
                                     ? "call:" + group.Stem()
                                     : fmt::format("{}\n{}\n{}\n{}\n{}", module_, group.provider,
                                                   group.Stem(), group.file, group.line);
    event.span_id = XXH3_64bits(identity.data(), identity.size());
  }
  return event;
}

}  // namespace weft::probes
