// Perfetto's protobuf: track events on one packet sequence, with interned names.
#include <unordered_map>
#include <unordered_set>

#include <protozero/pbf_builder.hpp>

#include "base/terminal_text.h"
#include "export/formats.h"
#include "export/perfetto_fields.h"
#include "export/staged_output.h"
#include "schema/log_message.h"
#include "schema/value_text.h"

namespace weft::exporting {
namespace {

namespace pf = perfetto;
template <typename Fields>
using Message = protozero::pbf_builder<Fields>;
using Annotation = Message<pf::DebugAnnotation>;
using TrackEvent = Message<pf::TrackEvent>;

constexpr uint32_t kSequence = 1;

// Tracks of different kinds differ in their two low bits.
uint64_t ThreadTrack(uint32_t thread) { return uint64_t{thread} << 2 | 1; }
uint64_t ProcessTrack(uint32_t process) { return uint64_t{process} << 2 | 2; }
uint64_t GapTrack(uint32_t process) { return uint64_t{process} << 2 | 3; }
constexpr uint64_t kNoticeTrack = 4;

class PerfettoExporter final : public Exporter {
 public:
  PerfettoExporter(const Job& job, StagedFile file)
      : Exporter(job), file_(std::move(file)), labels_(catalog().classes.size()) {
    WritePacket(pf::kIncrementalStateCleared, [](auto&) {});
  }

  bool IsSatisfied() const override { return !file_.status(); }

 private:
  struct Label {
    uint64_t name = 0;
    uint64_t category = 0;
    uint64_t location = 0;
  };

  template <typename Fill>
  void WritePacket(uint32_t flags, Fill fill) {
    {
      Message<pf::Trace> trace(file_.buffer());
      Message<pf::TracePacket> packet(trace, pf::Trace::kPacket);
      packet.add_uint32(pf::TracePacket::kTrustedPacketSequenceId, kSequence);
      if (flags != 0) packet.add_uint32(pf::TracePacket::kSequenceFlags, flags);
      fill(packet);
      if (!newly_interned_.empty()) {
        packet.add_message(pf::TracePacket::kInternedData, newly_interned_);
        newly_interned_.clear();
      }
    }
    file_.Drain();
  }

  template <typename Fill>
  void WriteTrack(uint64_t uuid, Fill fill) {
    WritePacket(0, [&](Message<pf::TracePacket>& packet) {
      Message<pf::TrackDescriptor> track(packet, pf::TracePacket::kTrackDescriptor);
      track.add_uint64(pf::TrackDescriptor::kUuid, uuid);
      fill(track);
    });
  }

  template <typename Fill>
  void WriteTrackEvent(uint64_t track, pf::EventType type, uint64_t time, Fill fill) {
    WritePacket(pf::kNeedsIncrementalState, [&](Message<pf::TracePacket>& packet) {
      packet.add_uint64(pf::TracePacket::kTimestamp, SinceStart(time));
      TrackEvent event(packet, pf::TracePacket::kTrackEvent);
      event.add_enum(pf::TrackEvent::kType, static_cast<int32_t>(type));
      event.add_uint64(pf::TrackEvent::kTrackUuid, track);
      fill(event);
    });
  }

  uint64_t TrackOfProcess(uint32_t index) {
    if (!described_.insert(ProcessTrack(index)).second) return ProcessTrack(index);
    const ProcessInfo& info = catalog().processes[index];
    WriteTrack(ProcessTrack(index), [&](Message<pf::TrackDescriptor>& track) {
      Message<pf::ProcessDescriptor> process(track, pf::TrackDescriptor::kProcess);
      process.add_int32(pf::ProcessDescriptor::kPid, info.pid);
      process.add_string(pf::ProcessDescriptor::kProcessName, Printable(info.name));
      for (const std::string& word : info.command) {
        process.add_string(pf::ProcessDescriptor::kCmdline, Printable(word));
      }
    });
    return ProcessTrack(index);
  }

  uint64_t TrackOf(const Thread& thread) {
    if (thread.index >= described_threads_.size()) described_threads_.resize(thread.index + 1);
    if (described_threads_[thread.index]) return ThreadTrack(thread.index);
    described_threads_[thread.index] = true;
    const uint64_t parent = TrackOfProcess(thread.process);
    WriteTrack(ThreadTrack(thread.index), [&](Message<pf::TrackDescriptor>& track) {
      track.add_uint64(pf::TrackDescriptor::kParentUuid, parent);
      Message<pf::ThreadDescriptor> descriptor(track, pf::TrackDescriptor::kThread);
      descriptor.add_int32(pf::ThreadDescriptor::kPid, catalog().processes[thread.process].pid);
      descriptor.add_int64(pf::ThreadDescriptor::kTid, thread.tid);
      descriptor.add_string(pf::ThreadDescriptor::kThreadName, Printable(NameOf(thread)));
    });
    return ThreadTrack(thread.index);
  }

  uint64_t Intern(pf::InternedData table, std::string_view name) {
    auto& known = interned_[static_cast<size_t>(table)];
    const auto [found, is_new] = known.try_emplace(std::string(name), known.size() + 1);
    if (is_new) {
      Message<pf::InternedData> data(newly_interned_);
      Message<pf::InternedName> entry(data, table);
      entry.add_uint64(pf::InternedName::kIid, found->second);
      entry.add_string(pf::InternedName::kName, Printable(name));
    }
    return found->second;
  }

  // `function` is kNone for a plain event.
  void AddLabel(TrackEvent& event, uint32_t class_index, uint32_t function) {
    Label& label = labels_[class_index];
    if (label.name == 0) {
      const EventClass& kind = catalog().classes[class_index];
      label.name = Intern(pf::InternedData::kEventNames,
                          function != analysis::kNone ? functions()[function].name : kind.Name());
      label.category = Intern(pf::InternedData::kEventCategories, kind.provider);
      if (!kind.file.empty()) label.location = InternLocation(class_index + 1, kind);
    }
    event.add_uint64(pf::TrackEvent::kNameIid, label.name);
    event.add_uint64(pf::TrackEvent::kCategoryIids, label.category);
    if (label.location != 0) event.add_uint64(pf::TrackEvent::kSourceLocationIid, label.location);
  }

  uint64_t InternLocation(uint64_t id, const EventClass& kind) {
    Message<pf::InternedData> data(newly_interned_);
    Message<pf::SourceLocation> location(data, pf::InternedData::kSourceLocations);
    location.add_uint64(pf::SourceLocation::kIid, id);
    location.add_string(pf::SourceLocation::kFileName, Printable(kind.file));
    location.add_string(pf::SourceLocation::kFunctionName, Printable(kind.signature));
    location.add_uint32(pf::SourceLocation::kLineNumber, kind.line);
    return id;
  }

  void AddText(TrackEvent& event, std::string_view name, std::string_view text) {
    Annotation annotation(event, pf::TrackEvent::kDebugAnnotations);
    annotation.add_uint64(pf::DebugAnnotation::kNameIid,
                          Intern(pf::InternedData::kDebugAnnotationNames, name));
    annotation.add_string(pf::DebugAnnotation::kStringValue, Printable(text));
  }

  // `name` lives as long as the catalog, so its address identifies it.
  void AddValue(Annotation annotation, std::string_view name, const Value& field) {
    uint64_t& name_id = names_by_address_[name.data()];
    if (name_id == 0) name_id = Intern(pf::InternedData::kDebugAnnotationNames, name);
    annotation.add_uint64(pf::DebugAnnotation::kNameIid, name_id);

    const Value& value = field.Resolved();
    const ValueKind kind = value.kind();
    if (kind == ValueKind::kInteger && value.type().size <= 8) {
      annotation.add_uint64(
          value.type().is_signed ? pf::DebugAnnotation::kIntValue : pf::DebugAnnotation::kUintValue,
          value.Word());
    } else if (kind == ValueKind::kBool) {
      annotation.add_bool(pf::DebugAnnotation::kBoolValue, value.Word() != 0);
    } else if (kind == ValueKind::kFloat && value.type().size <= 8) {
      annotation.add_double(pf::DebugAnnotation::kDoubleValue, value.Real());
    } else if (kind == ValueKind::kAddress) {
      annotation.add_uint64(pf::DebugAnnotation::kPointerValue, value.Word());
    } else if (kind == ValueKind::kStruct && !value.children().empty()) {
      for (const Value& member : value.children()) {
        AddValue({annotation, pf::DebugAnnotation::kDictEntries}, member.field->name, member);
      }
    } else {
      text_.clear();
      if (kind == ValueKind::kText && !value.is_absent()) {
        AppendPrintable(text_, value.text);
        if (value.mark == Mark::kCut) text_ += "…";
      } else {
        AppendValueText(text_, value);
      }
      annotation.add_string(pf::DebugAnnotation::kStringValue, text_);
    }
  }

  void AddValues(TrackEvent& event, std::span<const Value> values) {
    for (const Value& value : values) {
      AddValue({event, pf::TrackEvent::kDebugAnnotations}, value.field->name, value);
    }
  }

  void WriteBegin(const Thread& thread, const Call& call, uint64_t) override {
    WriteTrackEvent(TrackOf(thread), pf::EventType::kSliceBegin, call.begin, [&](auto& event) {
      AddLabel(event, functions()[call.function].class_index, call.function);
      AddValues(event, Arguments(call));
    });
  }

  void WriteEnd(const EndedCall& ended) override {
    const Call& call = ended.call();
    WriteTrackEvent(TrackOf(ended.thread), pf::EventType::kSliceEnd, call.end, [&](auto& event) {
      if (const Value* result = ResultOf(call)) {
        AddValue({event, pf::TrackEvent::kDebugAnnotations}, ResultName(call), *result);
      }
      if (const std::string remark = RemarkOn(call); !remark.empty()) {
        AddText(event, "(note)", remark);
      }
    });
  }

  void WriteEvent(const Thread& thread, const Event& plain, uint64_t) override {
    const EventClass& kind = catalog().classes[plain.class_index];
    WriteTrackEvent(TrackOf(thread), pf::EventType::kInstant, plain.time, [&](auto& event) {
      AddLabel(event, plain.class_index, analysis::kNone);
      const std::span<const Value> fields = Fields(plain);
      if (!kind.format.empty()) AddText(event, MessageKey(kind), LogMessage(kind.format, fields));
      AddValues(event, fields);
    });
  }

  // `parent` is 0 for a track that belongs to no process.
  void DescribeNamedTrack(uint64_t uuid, uint64_t parent, const char* name) {
    if (!described_.insert(uuid).second) return;
    WriteTrack(uuid, [&](Message<pf::TrackDescriptor>& track) {
      track.add_string(pf::TrackDescriptor::kName, name);
      if (parent != 0) track.add_uint64(pf::TrackDescriptor::kParentUuid, parent);
    });
  }

  void WriteGap(const Gap& gap) override {
    const uint64_t track = GapTrack(gap.process);
    DescribeNamedTrack(track, gap.process == kAnyProcess ? 0 : TrackOfProcess(gap.process),
                       "Lost events");
    WriteTrackEvent(track, pf::EventType::kSliceBegin, gap.begin_time, [&](TrackEvent& event) {
      event.add_string(pf::TrackEvent::kName, DescribeGap(gap));
    });
    WriteTrackEvent(track, pf::EventType::kSliceEnd, gap.end_time, [](TrackEvent&) {});
  }

  Result<uint64_t> Finish() override {
    const uint64_t start = job().selection.read_options().since;
    for (const std::string& notice : TraceNotices(job().trace)) {
      DescribeNamedTrack(kNoticeTrack, 0, "Notices");
      WriteTrackEvent(kNoticeTrack, pf::EventType::kInstant, start, [&](TrackEvent& event) {
        event.add_string(pf::TrackEvent::kName, Printable(notice));
      });
    }
    return file_.Commit();
  }

  StagedFile file_;
  std::vector<Label> labels_;  // By class.
  std::vector<bool> described_threads_;
  std::unordered_set<uint64_t> described_;                 // The other tracks.
  std::unordered_map<std::string, uint64_t> interned_[4];  // By field of InternedData.
  std::unordered_map<const char*, uint64_t> names_by_address_;
  std::string newly_interned_;  // An InternedData, for the packet being written.
  std::string text_;
};

}  // namespace

Result<std::unique_ptr<Exporter>> CreatePerfettoExporter(const Job& job) {
  WEFT_TRY_VALUE(file, StagedFile::Create(job.output));
  return std::make_unique<PerfettoExporter>(job, std::move(file));
}

}  // namespace weft::exporting
