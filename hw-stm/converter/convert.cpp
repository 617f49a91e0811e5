#include "converter/convert.h"

#include <algorithm>

#include <fmt/format.h>

#include "converter/packet_writer.h"
#include "converter/record_parser.h"
#include "ctf/chunk_writer.h"
#include "ctf/output_folder.h"

namespace weft::stm {
namespace {

// Without a drain's notes, only records show the start. The earliest may be delivered late: a quiet
// thread's wait for its next mark, and the model sends one process's stretch after another's.
constexpr uint64_t kRecordsToFindStart = 1 << 20;

// Reads as far as it takes to know the counter's rate, and that the schema fits.
class Survey final : public EventHandler {
 public:
  Survey(const Notes& notes, const ParserOptions& options)
      : notes_(notes), parser_(*this, options) {}

  void OnModule(const abi::stm::ModuleRecord& module) override {
    has_schema |= notes_.modules.contains(module.schema);
    wanted_schema = module.schema;
  }
  void OnMark(const Mark& mark) override {
    Meet(mark.time);
    const auto note = notes_.processes.find(mark.image);
    if (note == notes_.processes.end()) return;
    Meet(note->second.start_time);
    for (const ProcessNote::Module& module : note->second.modules)
      OnModule({.schema = module.schema});
  }
  void OnEvents(const Mark&, std::span<const HeldEvent> events, const uint32_t*) override {
    if (!seeks_start_) return;
    records_ = std::max(records_, events.back().stamp.ordinal);
    Meet(events[0].time);
  }
  void OnGap(uint64_t, uint64_t, uint64_t, uint64_t) override {}
  void OnBreak(uint64_t, uint64_t) override {}

  // Makes it read on for the earliest event. That takes what an earlier survey has learned, since
  // only then do events get the very times that they will have in the trace.
  void SeekStart(const Timeline& learned) {
    seeks_start_ = true;
    parser_.timeline().LearnFrom(learned);
  }
  RecordParser& parser() { return parser_; }

  std::optional<uint64_t> start_time;
  bool has_schema = false;
  std::optional<uint64_t> wanted_schema;

 private:
  struct Parser final : RecordParser {
    Parser(Survey& survey, const ParserOptions& options)
        : RecordParser(survey, options), survey(survey) {}
    bool WantsMore() const override {
      if (survey.seeks_start_) return survey.records_ < kRecordsToFindStart;
      return !survey.has_schema || (timeline().rate_error() > 1e-3 && !timeline().has_stopped());
    }
    Survey& survey;
  };

  void Meet(uint64_t time) { start_time = std::min(start_time.value_or(time), time); }

  const Notes& notes_;
  bool seeks_start_ = false;
  uint64_t records_ = 0;
  Parser parser_;
};

// Stops reading once the trace cannot be written.
struct WritingParser final : RecordParser {
  WritingParser(EventWriter& writer, const ParserOptions& options)
      : RecordParser(writer, options), writer(writer) {}
  bool WantsMore() const override { return !writer.has_failed(); }
  const EventWriter& writer;
};

Result<> ReadAll(const std::vector<Capture>& captures, PacketHandler& handler) {
  for (const Capture& capture : captures) {
    if (handler.WantsMore()) WEFT_TRY(capture.Read(handler));
  }
  return {};
}

std::vector<LastMark> LastMarksOf(const Notes& notes, bool are_of_capture) {
  struct Use {
    uint64_t last_stop = 0;
    uint64_t stop_before = 0;
  };
  std::map<uint32_t, Use> uses;
  bool are_complete = are_of_capture;  // A process that runs on may have any channel.
  for (const auto& [image, process] : notes.processes) {
    are_complete = are_complete && process.is_final();
    for (const ProcessNote::Lane& lane : process.lanes) {
      if (lane.tenure == 0) continue;
      Use& use = uses[lane.channel];
      use = {std::max(use.last_stop, process.stop_time),
             std::max(use.stop_before, std::min(use.last_stop, process.stop_time))};
    }
  }
  std::vector<LastMark> marks;
  for (const auto& [image, process] : notes.processes) {
    for (size_t i = 0; i < process.lanes.size(); ++i) {
      const ProcessNote::Lane& lane = process.lanes[i];
      if (lane.tenure == 0) continue;
      const Use& use = uses[lane.channel];
      const bool is_last = are_complete && lane.tid != 0 && use.stop_before <= process.start_time;
      marks.push_back({.mark = {.flags = lane.flags,
                                .lane = static_cast<uint16_t>(i),
                                .tenure = lane.tenure,
                                .image = image,
                                .count = lane.count,
                                .time = std::min(process.stop_time, uint64_t{1} << 62),
                                .pid = process.pid,
                                .tid = lane.tid,
                                .frame_base = lane.frame_base,
                                .sum = lane.sum,
                                .unplaced = static_cast<uint32_t>(process.unplaced),
                                .capture = process.capture},
                       .channel = lane.channel,
                       .is_last_owner = is_last,
                       .is_only_owner = is_last && use.stop_before == 0,
                       .is_certain = are_of_capture});
    }
  }
  return marks;
}

Result<> CheckSurvey(Survey& survey, const Conversion& conversion) {
  const std::string& path = conversion.files[0].path;
  if (const uint32_t version = survey.parser().newer_version();
      version != 0 && !survey.start_time) {
    return Fail("{} has records of version {}, and this tracectl reads up to {}; update Weft", path,
                version, abi::stm::kRecordVersion);
  }
  if (!survey.start_time) {
    return Fail("{} is STP, but has no record of Weft's{}; --packets converts anybody's", path,
                conversion.ignored_masters.any() ? " from those masters" : "");
  }
  if (survey.has_schema || !survey.wanted_schema) return {};
  constexpr size_t kMaxNamed = 8;
  std::vector<std::string> given;
  for (const auto& [key, module] : conversion.notes.modules) {
    given.push_back(given.size() < kMaxNamed ? module.path.substr(0, 256) : "any other");
    if (given.size() > kMaxNamed) break;
  }
  if (given.empty()) {
    return Fail(
        "{} has no schema; give the programs and libraries that made it with --binary, or "
        "what `tracectl stm schema` has saved with --schema",
        path);
  }
  return Fail(
      "the schema is wrong: {} was made by a program or library with the schema {:016x}, and "
      "not by {}; give the very build that ran",
      path, *survey.wanted_schema, fmt::join(given, " or "));
}

std::vector<std::string> NoticesOf(const RecordParser& parser, bool counts_are_exact) {
  constexpr std::pair<Break, const char*> kCauses[] = {
      {Break::kWrap, "the buffer wrapped"},
      {Break::kOverflow, "the STM's FIFO overflowed"},
      {Break::kGarbage, "the stream lost its sync"},
      {Break::kDamage, "the file is damaged or cut"},
      {Break::kDump, "the sink was drained while it captured"}};
  std::vector<std::string> causes;
  for (const auto& [kind, text] : kCauses) {
    const uint64_t count = parser.break_count(kind);
    const uint64_t times = kind == Break::kDump && count > 0 ? count - 1 : count;
    if (times != 0) causes.push_back(times == 1 ? text : fmt::format("{} {} times", text, times));
  }
  std::vector<std::string> notices;
  if (!causes.empty()) {
    notices.push_back(fmt::format("{}{}", fmt::join(causes, ", and "),
                                  counts_are_exact ? "" : "; more may be lost than is counted"));
  }
  if (parser.timeline().has_stopped()) {
    notices.emplace_back(
        "the STM's counter was stopped, so events are in order, but their times are only spread "
        "evenly between marks");
  } else if (parser.timeline().nanos_per_tick() == 0) {
    notices.emplace_back(
        "the rate of the STM's counter is unknown, so times only show the events' order; give "
        "--frequency");
  }
  if (parser.newer_version() != 0)
    notices.emplace_back("some records are of a newer version, and are left out; update Weft");
  return notices;
}

Result<SinkTotals> Close(const Output& output, uint64_t time,
                         const std::vector<std::string>& notices, const Conversion& conversion) {
  for (const std::string& text : notices) {
    (void)output.sink.AddNotice(text);
    conversion.on_notice(text);
  }
  WEFT_TRY(output.sink.Close(time));
  return output.sink.Totals();
}

constexpr char kModelNotice[] = "this comes from the software model of an STM, not from hardware";

Result<SinkTotals> ConvertPackets(const Conversion& conversion,
                                  const std::vector<Capture>& captures, const OpenOutput& open) {
  WEFT_TRY_VALUE(output, open(0, Notes()));
  PacketWriter writer(output, conversion.ignored_masters, conversion.hertz);
  WEFT_TRY(ReadAll(captures, writer));
  const uint64_t end_time = writer.Finish();
  std::vector<std::string> notices = writer.Notices();
  if (conversion.notes.source && conversion.notes.source->is_model)
    notices.emplace_back(kModelNotice);
  return Close(output, end_time, notices, conversion);
}

}  // namespace

Result<SinkTotals> Convert(Conversion conversion, const OpenOutput& open) {
  Notes own;
  std::vector<Capture> captures;
  for (const CaptureFile& file : conversion.files) {
    WEFT_TRY_VALUE(capture, Capture::Open(file, own));
    captures.push_back(std::move(capture));
  }
  // Only a drain knows that each process of its notes wrote to this very buffer.
  const bool is_drained = !own.processes.empty();
  Notes& notes = conversion.notes;
  if (own.source) notes.source = own.source;
  if (is_drained) notes.processes = std::move(own.processes);
  notes.modules.merge(own.modules);
  if (conversion.wants_packets) return ConvertPackets(conversion, captures, open);

  const ParserOptions options{
      conversion.ignored_masters, notes.source && notes.source->masters_differ,
      LastMarksOf(notes, is_drained), std::ranges::all_of(captures, &Capture::is_checked)};
  Survey survey(notes, options);
  Timeline& guess = survey.parser().timeline();
  if (conversion.hertz != 0) guess.AssumeRate(1e9 / static_cast<double>(conversion.hertz), 1e-4);
  WEFT_TRY(ReadAll(captures, survey.parser()));
  WEFT_TRY(CheckSurvey(survey, conversion));
  survey.parser().Finish();
  uint64_t start_time = *survey.start_time;
  if (is_drained) {
    for (const auto& [image, process] : notes.processes)
      start_time = std::min(start_time, process.start_time);
  } else {
    Survey rehearsal(notes, options);
    rehearsal.SeekStart(guess);
    WEFT_TRY(ReadAll(captures, rehearsal.parser()));
    rehearsal.parser().Finish();
    start_time = std::min(start_time, rehearsal.start_time.value_or(start_time));
  }

  const bool counts_are_exact = is_drained && std::ranges::all_of(notes.processes, [](auto& one) {
                                  return one.second.is_final();
                                });
  WEFT_TRY_VALUE(output, open(start_time, notes));
  EventWriter writer(notes, output, counts_are_exact);
  WritingParser parser(writer, options);
  parser.timeline().LearnFrom(guess);
  WEFT_TRY(ReadAll(captures, parser));
  parser.Finish();
  const uint64_t end_time = writer.Finish(is_drained);

  if (parser.timeline().has_stopped() || parser.timeline().nanos_per_tick() == 0)
    conversion.on_rough_times();
  std::vector<std::string> notices = NoticesOf(parser, counts_are_exact);
  if (writer.has_met_model() || (notes.source && notes.source->is_model))
    notices.insert(notices.begin(), kModelNotice);
  std::ranges::move(writer.Notices(), std::back_inserter(notices));
  return Close(output, end_time, notices, conversion);
}

Result<SinkTotals> ConvertToFolder(Conversion conversion, const std::string& folder) {
  std::unique_ptr<ctf::ChunkWriter> writer;
  return Convert(
      std::move(conversion), [&](uint64_t start_time, const Notes& notes) -> Result<Output> {
        // Its times are another machine's, or another boot's.
        ctf::TraceNote trace{
            .uuid = ctf::DescribeTrace(0).uuid, .host = "unknown", .start_time = start_time};
        trace.boot_id = trace.uuid;
        if (const std::optional<SourceNote>& source = notes.source) {
          trace.host = source->host;
          trace.epoch_offset = source->epoch_offset;
          if (source->boot_id.size() == trace.boot_id.size())
            std::ranges::copy(source->boot_id, trace.boot_id.begin());
        }
        WEFT_TRY(ctf::PrepareOutputFolder(folder));
        writer = std::make_unique<ctf::ChunkWriter>(
            folder, std::make_shared<ctf::Lineage>(ctf::Lineage{trace}), start_time);
        WEFT_TRY(writer->Start());
        return Output{*writer, start_time};
      });
}

}  // namespace weft::stm
