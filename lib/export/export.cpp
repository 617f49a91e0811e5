#include "export/export.h"

#include <array>
#include <filesystem>

#include "analysis/call_builder.h"
#include "export/exporter.h"
#include "export/formats.h"

namespace weft::exporting {
namespace {

namespace fs = std::filesystem;

struct Format {
  std::string_view name;
  Result<std::unique_ptr<Exporter>> (*create)(const Job& job);
};

constexpr std::array<Format, 5> kFormats = {{
    {"perfetto", CreatePerfettoExporter},
    {"chrome", CreateChromeExporter},
    {"folded", CreateFoldedExporter},
    {"html", CreatePageExporter},
    {"lttng-ust", CreateUstExporter},
}};

// A stray file there makes babeltrace2 refuse the trace, and a careless name would replace its
// data.
Result<> CheckOutsideTrace(const ctf::Trace& trace, const std::string& output) {
  if (output == "-") return {};
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(output, error), error);
  for (const ctf::Chunk& chunk : trace.chunks) {
    const fs::path folder = fs::canonical(chunk.folder, error);
    if (!error && std::ranges::mismatch(folder, target).in1 == folder.end()) {
      return Fail("'{}' is inside the trace; give -o a name outside '{}'", output, chunk.folder);
    }
  }
  return {};
}

}  // namespace

std::vector<std::string> FormatNames() {
  std::vector<std::string> names;
  names.reserve(kFormats.size());
  for (const Format& format : kFormats) names.emplace_back(format.name);
  return names;
}

Result<Summary> Export(ctf::Trace& trace, const analysis::Selection& selection,
                       const Request& request) {
  const auto format = std::ranges::find(kFormats, request.format, &Format::name);
  if (format == kFormats.end()) return Fail("there is no format '{}'", request.format);
  WEFT_TRY(CheckOutsideTrace(trace, request.output));
  WEFT_TRY_VALUE(exporter,
                 format->create({trace, selection, request.output, request.min_duration}));
  analysis::VisitCalls(trace, selection, *exporter, request.on_progress);
  return exporter->Close();
}

}  // namespace weft::exporting
