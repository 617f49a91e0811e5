// A CTF trace shaped like one of LTTng-UST's function tracer, as Trace Compass's flame chart needs.
#include <filesystem>

#include "base/file.h"
#include "base/terminal_text.h"
#include "export/formats.h"
#include "export/staged_output.h"
#include "export/symbol_files.h"
#include "export/ust_streams.h"
#include "schema/value_text.h"

namespace weft::exporting {
namespace {

namespace fs = std::filesystem;

// Readers take stray files beside the metadata for streams, but leave folders alone.
constexpr std::string_view kSymbolElf = "symbols/functions.elf";
constexpr std::string_view kSymbolList = "symbols/functions.txt";
constexpr std::string_view kSignature = "exported_by = \"weft\";";

enum class EventId : uint16_t { kDumpStart, kBinary, kDumpEnd, kEntry, kExit, kMessage };

// By EventId. Readers know these names and fields, and babeltrace2 crashes if one is missing.
constexpr std::pair<std::string_view, std::string_view> kEvents[] = {
    {"lttng_ust_statedump:start", ""},
    {"lttng_ust_statedump:bin_info",
     "address_t _baddr; uint64_t _memsz; string _path; uint8_t _is_pic; uint8_t _has_build_id; "
     "uint8_t _has_debug_link;"},
    {"lttng_ust_statedump:end", ""},
    {"lttng_ust_cyg_profile:func_entry", "address_t _addr; address_t _call_site; string _args;"},
    {"lttng_ust_cyg_profile:func_exit",
     "address_t _addr; address_t _call_site; string _retval; string _note;"},
    {"lttng_ust_tracef:event", "string _msg;"},
};

// Trace Compass goes by `env`: only with this tracer and version does it look for symbols.
constexpr std::string_view kMetadata = R"(/* CTF 1.8 */

typealias integer {{ size = 8; align = 8; signed = false; }} := uint8_t;
typealias integer {{ size = 16; align = 8; signed = false; }} := uint16_t;
typealias integer {{ size = 32; align = 8; signed = false; }} := uint32_t;
typealias integer {{ size = 64; align = 8; signed = false; }} := uint64_t;
typealias integer {{ size = 32; align = 8; signed = true; }} := int32_t;
typealias integer {{ size = 64; align = 8; signed = false; base = 16; }} := address_t;

trace {{
  major = 1;
  minor = 8;
  byte_order = le;
  packet.header := struct {{ {header} }};
}};

env {{
  domain = "ust";
  tracer_name = "lttng-ust";
  tracer_major = 2;
  tracer_minor = 13;
  {signature}
}};

clock {{
  name = "monotonic";
  freq = 1000000000;
  offset_s = {seconds};
  offset = {nanos};
  absolute = true;
}};

typealias integer {{
  size = 64; align = 8; signed = false; map = clock.monotonic.value;
}} := clock_time_t;

stream {{
  id = 0;
  packet.context := struct {{ {context} }};
  event.header := struct {{ uint16_t id; clock_time_t timestamp; }};
  event.context := struct {{ int32_t _vpid; int32_t _vtid; string _procname; address_t _ip; }};
}};
)";

std::string Metadata(int64_t epoch_offset) {
  constexpr int64_t kSecond = 1'000'000'000;
  const int64_t nanos = (epoch_offset % kSecond + kSecond) % kSecond;
  std::string text = fmt::format(kMetadata, fmt::arg("header", kUstPacketHeader),
                                 fmt::arg("signature", kSignature),
                                 fmt::arg("seconds", (epoch_offset - nanos) / kSecond),
                                 fmt::arg("nanos", nanos), fmt::arg("context", kUstPacketContext));
  for (size_t id = 0; id < std::size(kEvents); ++id) {
    text += fmt::format(
        "\nevent {{\n  name = \"{}\";\n  id = {};\n  stream_id = 0;\n  fields := struct {{ {} "
        "}};\n}};\n",
        kEvents[id].first, id, kEvents[id].second);
  }
  return text;
}

// Whether `folder` holds an earlier export, and nothing that would be lost with it.
bool IsOnlyAnExport(const std::string& folder) {
  const Result<std::string> metadata = ReadFile(folder + "/metadata", 1 << 16);
  if (!metadata || metadata->find(kSignature) == std::string::npos) return false;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error), end; !error && at != end;
       at.increment(error)) {
    const std::string name = at->path().lexically_relative(folder);
    if (name != "metadata" && name != "symbols" && name != kSymbolElf && name != kSymbolList &&
        !(name.starts_with("channel0_") && name.find_first_not_of("0123456789", 9) == name.npos)) {
      return false;
    }
  }
  return !error;
}

class UstExporter final : public Exporter {
 public:
  UstExporter(const Job& job, StagedFolder folder)
      : Exporter(job),
        folder_(std::move(folder)),
        streams_(folder_.staging_path()),
        dumped_(catalog().processes.size()) {}

  bool IsSatisfied() const override { return streams_.failed(); }

  void OnGap(const Gap& gap) override {
    Exporter::OnGap(gap);
    if (gap.lost != 0) streams_.AddLoss(gap.begin_time, gap.end_time, gap.lost);
  }

 private:
  template <typename... Numbers>
  void Put(Numbers... numbers) {
    (event_.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  }

  void Start(EventId id, uint64_t time, const Thread& thread, uint64_t ip) {
    if (thread.index >= names_.size()) names_.resize(thread.index + 1);
    std::string& name = names_[thread.index];
    if (name.empty()) name = Printable(NameOf(thread)) + '\0';
    event_.clear();
    Put(id, time, catalog().processes[thread.process].pid, thread.tid);
    event_ += name;
    Put(ip);
  }

  // Says, before the process's first event, which file has its symbols.
  void DumpState(const Thread& thread) {
    if (dumped_[thread.process]) return;
    dumped_[thread.process] = true;
    const uint64_t time = std::max(catalog().start_time, job().selection.read_options().since);
    for (const EventId id : {EventId::kDumpStart, EventId::kBinary, EventId::kDumpEnd}) {
      Start(id, time, thread, 0);
      if (id == EventId::kBinary) {
        Put(AddressOfFunction(0), AddressOfFunction(functions().size()) - AddressOfFunction(0));
        event_.append(folder_.final_path()).append("/").append(kSymbolElf);
        Put('\0', uint8_t{0}, uint8_t{0}, uint8_t{0});
      }
      streams_.Add(time, static_cast<uint64_t>(id), event_);
    }
  }

  void Queue(uint64_t time, uint64_t order) {
    event_ += '\0';
    streams_.Add(time, order + static_cast<uint64_t>(EventId::kEntry), event_);
  }

  void StartCall(EventId id, uint64_t time, const Thread& thread, const Call& call) {
    DumpState(thread);
    const uint64_t address = AddressOfFunction(call.function);
    Start(id, time, thread, address);
    Put(address, uint64_t{0});
  }

  void WriteBegin(const Thread& thread, const Call& call, uint64_t order) override {
    StartCall(EventId::kEntry, call.begin, thread, call);
    if (call.has_entry()) {
      AppendFieldsText(event_, catalog().classes[call.entry_class], Arguments(call));
    }
    Queue(call.begin, order);
  }

  void WriteEnd(const EndedCall& ended) override {
    const Call& call = ended.call();
    StartCall(EventId::kExit, call.end, ended.thread, call);
    if (const Value* result = ResultOf(call)) AppendValueText(event_, *result);
    event_.append(1, '\0').append(RemarkOn(call));
    Queue(call.end, ended.order);
  }

  void WriteEvent(const Thread& thread, const Event& event, uint64_t order) override {
    const EventClass& kind = catalog().classes[event.class_index];
    DumpState(thread);
    Start(EventId::kMessage, event.time, thread, 0);
    AppendPrintable(event_, kind.Name());
    if (!kind.fields.empty() || !kind.format.empty()) event_ += ' ';
    AppendFieldsText(event_, kind, Fields(event));
    Queue(event.time, order);
  }

  Result<uint64_t> Finish() override {
    WEFT_TRY_VALUE(size, streams_.Close());
    std::vector<std::string> names;
    names.reserve(functions().size());
    for (uint32_t i = 0; i < functions().size(); ++i) {
      names.push_back(Printable(functions()[i].name));
    }
    std::error_code error;  // Creating the files reports it.
    fs::create_directory(folder_.staging_path() + "/symbols", error);
    const std::pair<std::string_view, std::string> files[] = {
        {"metadata", Metadata(catalog().epoch_offset)},
        {kSymbolElf, SymbolElf(names)},
        {kSymbolList, SymbolList(names)}};
    for (const auto& [name, content] : files) {
      WEFT_TRY_VALUE(file, StagedFile::Create(fmt::format("{}/{}", folder_.staging_path(), name)));
      file.buffer() = content;
      WEFT_TRY(file.Commit());
      size += content.size();
    }
    WEFT_TRY(folder_.Commit());
    return size;
  }

  StagedFolder folder_;
  UstStreams streams_;
  std::vector<bool> dumped_;        // By process.
  std::vector<std::string> names_;  // By thread, with the NUL.
  std::string event_;
};

}  // namespace

Result<std::unique_ptr<Exporter>> CreateUstExporter(const Job& job) {
  if (job.output == "-") return Fail("lttng-ust is a folder of files; give -o its name");
  WEFT_TRY_VALUE(folder, StagedFolder::Create(job.output, IsOnlyAnExport));
  return std::make_unique<UstExporter>(job, std::move(folder));
}

}  // namespace weft::exporting
