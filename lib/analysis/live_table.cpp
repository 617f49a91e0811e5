#include "analysis/live_table.h"

#include <algorithm>
#include <bit>

#include "base/terminal_text.h"
#include "base/units.h"
#include "schema/value_json.h"

namespace weft::analysis {
namespace {

constexpr size_t kColumnWidth = 10;
constexpr size_t kBarWidth = 40;

struct Line {
  const LiveRow* live;
  std::string name;
  double rate;
  double rank = 0;

  const CallTotals& totals() const { return live->row.totals; }
  bool is_call() const { return live->row.function != kNone; }
};

// One for each power of two from the shortest to the longest.
std::vector<DurationHistogram::Bucket> Octaves(const DurationHistogram& histogram) {
  std::vector<DurationHistogram::Bucket> octaves;
  for (const DurationHistogram::Bucket& fine : histogram.Buckets()) {
    while (octaves.empty() || octaves.back().high < fine.low) {
      const uint64_t low = octaves.empty() ? std::bit_floor(fine.low) : octaves.back().high + 1;
      octaves.push_back({low, low == 0 ? 0 : 2 * low - 1, 0});
    }
    octaves.back().count += fine.count;
  }
  return octaves;
}

std::string RateText(double rate) {
  if (rate >= 1e6) return fmt::format("{:.2f}M/s", rate / 1e6);
  if (rate >= 1e4) return fmt::format("{:.1f}k/s", rate / 1e3);
  return fmt::format("{:.{}f}/s", rate, rate >= 100 || rate == 0 ? 0 : 1);
}

class LiveTable {
 public:
  LiveTable(const LiveReport& report, const LiveOptions& options, const LiveTimes& times,
            TextOutput& out)
      : report_(report),
        options_(options),
        times_(times),
        out_(out),
        formatter_(report.catalog(), options.has_full_names) {}

  void Show() {
    std::vector<Line> lines = SortedLines();
    const size_t count = lines.size();
    lines.resize(std::min<uint64_t>(count, options_.report.limit), {});
    if (options_.report.json) {
      for (const Line& line : lines) ShowJson(line);
      return;
    }
    ShowTitle();
    std::vector<std::string> columns = {"total", "self", "p50", "p90", "p99", "max"};
    const std::string& sort = options_.report.sort;
    if (sort == "mean" || sort == "min" || sort == "throws") columns.push_back(sort);
    std::vector<std::string> spare = {"p90", "self", "total", "p50", "max"};
    std::erase(spare, sort);
    if (const size_t width = out_.settings().width; width > 2 * kColumnWidth)
      DropColumns(columns, spare, kColumnWidth, width - 2 * kColumnWidth);  // Calls and rate stay.
    if (!options_.shows_histograms) ShowHeadings(columns);

    // The title and headings take three lines, and one each is left for a note and the cursor.
    size_t room = options_.height != 0 ? std::max<size_t>(options_.height, 6) - 5 : SIZE_MAX;
    size_t shown = 0;
    for (const Line& line : lines) {
      const size_t needed =
          options_.shows_histograms ? Octaves(line.totals().durations).size() + 2 : 1;
      if (needed > room && shown > 0) break;
      room -= std::min(room, needed);
      ++shown;
      options_.shows_histograms ? ShowHistogram(line) : ShowRow(line, columns);
    }
    if (shown == count) return;
    out_.Append("… and " + Counted(count - shown, "more row"), Style::kQuiet);
    out_.EndLine();
  }

 private:
  std::vector<Line> SortedLines() const {
    const std::string& sort = options_.report.sort;
    std::vector<Line> lines;
    for (const LiveRow& live : report_.rows()) {
      const CallTotals& totals = live.row.totals;
      const uint64_t calls = totals.calls - (times_.is_final ? 0 : live.earlier_calls);
      Line& line = lines.emplace_back(
          Line{&live,
               live.row.function != kNone
                   ? formatter_.DistinctName(live.row.function)
                   : Printable(report_.catalog().classes[live.class_index].Name()),
               1e9 * static_cast<double>(calls) /
                   static_cast<double>(std::max<uint64_t>(times_.interval, 1))});
      if (sort != "name")
        line.rank = sort == "rate" ? line.rate : static_cast<double>(MeasureOf(totals, sort));
    }
    const auto calls = [&](const Line& line) { return sort == "name" ? 0 : line.totals().calls; };
    std::ranges::sort(lines, [&](const Line& a, const Line& b) {
      return std::forward_as_tuple(b.rank, calls(b), a.name, a.live->row.value_text) <
             std::forward_as_tuple(a.rank, calls(a), b.name, b.live->row.value_text);
    });
    return lines;
  }

  void ShowTitle() {
    const std::vector<ProcessInfo>& processes = report_.catalog().processes;
    std::string title = processes.empty()
                            ? "no process yet"
                            : fmt::format("{} {}", Printable(processes[0].name), processes[0].pid);
    if (processes.size() > 1) title += fmt::format(" and {} more", processes.size() - 1);
    out_.Append(title, Style::kHeading);
    out_.text() += fmt::format(": {:.1f} s, {}, ", static_cast<double>(times_.elapsed) / 1e9,
                               Counted(report_.totals().events, "event"));
    if (const uint64_t lost = report_.totals().lost) {
      out_.Append(fmt::format("{} lost, so calls are missing", lost), Style::kWarning);
    } else {
      out_.text() += "0 lost";
    }
    out_.EndLine();
    if (!options_.shows_histograms) out_.EndLine();
  }

  void ShowHeadings(const std::vector<std::string>& columns) {
    std::string headings = fmt::format("{0:>{2}}{1:>{2}}", "CALLS", "RATE", kColumnWidth);
    for (const std::string& column : columns)
      headings += fmt::format(" {:>{}}", column, kColumnWidth - 1);
    for (char& c : headings) c = static_cast<char>(std::toupper(c));
    out_.Append(headings + "  FUNCTION", Style::kHeading);
    out_.EndLine();
  }

  void AppendName(const Line& line) {
    out_.Append(line.name, Style::kName);
    out_.text() += GroupLabel(line.live->row, options_.report.by);
  }

  void ShowRow(const Line& line, const std::vector<std::string>& columns) {
    out_.AppendRight(std::to_string(line.totals().calls), kColumnWidth);
    const auto cell = [this](const std::string& text) {
      out_.text() += ' ';
      out_.AppendRight(text, kColumnWidth - 1);
    };
    cell(RateText(line.rate));
    for (const std::string& column : columns)
      cell(line.is_call() ? CellOf(line.totals(), column) : "-");
    out_.text() += "  ";
    AppendName(line);
    out_.EndLine();
  }

  void ShowHistogram(const Line& line) {
    out_.EndLine();
    AppendName(line);
    out_.Line(fmt::format(": {}, {}",
                          Counted(line.totals().calls, line.is_call() ? "call" : "event"),
                          RateText(line.rate)));
    const std::vector<DurationHistogram::Bucket> octaves = Octaves(line.totals().durations);
    uint64_t most = 1;
    for (const auto& octave : octaves) most = std::max(most, octave.count);
    for (const auto& octave : octaves) {
      out_.text() += fmt::format("{:>10} to {:<9}{:>11}", FormatDuration(octave.low),
                                 FormatDuration(octave.high + 1), octave.count);
      if (octave.count != 0) out_.text() += "  ";
      for (uint64_t i = 0; i < (octave.count * kBarWidth + most - 1) / most; ++i)
        out_.text() += "█";
      out_.EndLine();
    }
  }

  void ShowJson(const Line& line) {
    std::string& text = out_.text();
    text += fmt::format(R"({{"time":{},"final":{},"lost":{},)", times_.elapsed, times_.is_final,
                        report_.totals().lost);
    if (line.is_call()) {
      formatter_.AppendFunctionJson(text, line.live->row.function);
    } else {
      AppendJsonString(text.append(R"("event":)"),
                       report_.catalog().classes[line.live->class_index].Name());
    }
    AppendGroupJson(text, line.live->row, options_.report.by);
    text += fmt::format(R"(,"rate":{:.3f})", line.rate);
    if (!line.is_call()) {
      AppendJsonUnsigned(text.append(R"(,"calls":)"), line.totals().calls);
      return out_.Line("}");
    }
    AppendTotalsJson(text, "", line.totals());
    if (options_.shows_histograms) {
      text += R"(,"histogram":[)";
      for (const auto& octave : Octaves(line.totals().durations)) {
        text +=
            fmt::format(R"({}{{"from_ns":{},"below_ns":{},"calls":{}}})",
                        text.back() == '[' ? "" : ",", octave.low, octave.high + 1, octave.count);
      }
      text += ']';
    }
    out_.Line("}");
  }

  const LiveReport& report_;
  const LiveOptions& options_;
  const LiveTimes& times_;
  TextOutput& out_;
  CallFormatter formatter_;
};

}  // namespace

void ShowLiveReport(const LiveReport& report, const LiveOptions& options, const LiveTimes& times,
                    TextOutput& out) {
  LiveTable(report, options, times, out).Show();
}

}  // namespace weft::analysis
