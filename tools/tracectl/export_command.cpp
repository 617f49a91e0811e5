#include <unistd.h>

#include <cstdio>

#include "analysis/call_text.h"
#include "base/units.h"
#include "export/export.h"
#include "schema/value_json.h"
#include "tracectl/reading_command.h"

namespace weft::tracectl {
namespace {

constexpr std::pair<std::string_view, std::string_view> kFormatsByEnding[] = {
    {".html", "html"},
    {".htm", "html"},
    {".json", "chrome"},
    {".folded", "folded"},
    {".pftrace", "perfetto"},
    {".perfetto", "perfetto"},
    {".perfetto-trace", "perfetto"},
};

class ExportCommand final : public ReadingCommand {
 public:
  ExportCommand()
      : ReadingCommand("export", "Write a trace as a web page, or for Perfetto and other tools") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {
        ChoiceOption("--format", exporting::FormatNames(),
                     "Default: from the name, as in .html, .pftrace, .json or .folded",
                     request_.format),
        TextOption("-o,--output", "FILE", "Where to write; - is standard output", request_.output),
        DurationOption("--min-duration", "Leave out shorter calls", min_duration_), JsonOption()};
  }

  Result<> CompleteRequest() {
    const std::string& output = request_.output;
    if (output.empty()) return Fail("say where to write with -o, as in -o trace.html");
    for (const auto& [ending, format] : kFormatsByEnding) {
      if (request_.format.empty() && output.ends_with(ending)) request_.format = format;
    }
    if (request_.format.empty()) {
      return Fail("the name '{}' implies no format; choose one with --format", output);
    }
    if (output == "-" && json()) return Fail("--json and -o - cannot share standard output");
    if (output == "-" && request_.format == "perfetto" && isatty(STDOUT_FILENO) != 0) {
      return Fail("perfetto is a binary format; give -o a file, or redirect the output");
    }
    request_.min_duration = min_duration_.value_or(0);
    request_.on_progress = Progress();
    return {};
  }

  Result<> Read(ctf::Trace& trace, const analysis::Selection& selection) override {
    WEFT_TRY(CompleteRequest());
    const Result<exporting::Summary> summary = exporting::Export(trace, selection, request_);
    EndProgress();
    if (!summary && summary.error().system_code == EPIPE) return {};
    if (!summary) return tl::unexpected(summary.error());

    if (summary->calls + summary->events == 0) ReportNothing(trace, "events");
    if (json()) {
      std::string output;
      AppendJsonString(output, request_.output);
      fmt::print(R"({{"format":"{}","output":{},"calls":{},"events":{},"lost":{},"bytes":{}}})"
                 "\n",
                 request_.format, output, summary->calls, summary->events, summary->lost,
                 summary->bytes);
    } else {
      PrintMessage(fmt::format("{}, {}, {} lost, {} in {}",
                               analysis::Counted(summary->calls, "call"),
                               analysis::Counted(summary->events, "other event"), summary->lost,
                               FormatSize(summary->bytes),
                               request_.output == "-" ? "standard output" : request_.output));
    }
    return {};
  }

  exporting::Request request_;
  std::optional<uint64_t> min_duration_;
};

}  // namespace

std::unique_ptr<Command> MakeExportCommand() { return std::make_unique<ExportCommand>(); }

}  // namespace weft::tracectl
