#include "analysis/report_table.h"

#include <algorithm>
#include <map>

#include "base/terminal_text.h"
#include "base/units.h"
#include "schema/value_json.h"

namespace weft::analysis {
namespace {

struct Measure {
  std::string_view name;
  bool is_time;
  uint64_t (*of)(const CallTotals&);
};

constexpr Measure kMeasures[] = {
    {"calls", false, [](const CallTotals& t) { return t.calls; }},
    {"throws", false, [](const CallTotals& t) { return t.throws; }},
    {"total", true, [](const CallTotals& t) { return t.total; }},
    {"self", true, [](const CallTotals& t) { return t.self; }},
    {"mean", true, [](const CallTotals& t) { return t.mean(); }},
    {"min", true, [](const CallTotals& t) { return t.durations.min(); }},
    {"p50", true, [](const CallTotals& t) { return t.durations.Percentile(50); }},
    {"p90", true, [](const CallTotals& t) { return t.durations.Percentile(90); }},
    {"p99", true, [](const CallTotals& t) { return t.durations.Percentile(99); }},
    {"max", true, [](const CallTotals& t) { return t.max; }}};

constexpr size_t kColumnWidth = 11;
const CallTotals kNoCalls;

const Measure& MeasureNamed(std::string_view name) {
  return *std::ranges::find(kMeasures, name, &Measure::name);
}

// A row of one report or of both.
struct Line {
  const CallFormatter* formatter;
  const ReportRow* row;
  const CallTotals* totals = &kNoCalls;
  const CallTotals* other = &kNoCalls;
  uint64_t rank = 0;

  const std::string& name() const { return formatter->functions()[row->function].name; }
};

// Returns how many lines the limit left out.
size_t SortAndLimit(std::vector<Line>& lines, const ReportOptions& options) {
  for (Line& line : lines) {
    if (options.sort == "name") break;
    const Measure& measure = MeasureNamed(options.sort);
    const uint64_t own = measure.of(*line.totals);
    const uint64_t other = measure.of(*line.other);
    line.rank = std::max(own, other) - std::min(own, other);
  }
  std::ranges::sort(lines, [](const Line& a, const Line& b) {
    return std::tie(b.rank, a.name(), a.row->value_text, a.row->function) <
           std::tie(a.rank, b.name(), b.row->value_text, b.row->function);
  });
  const size_t left_out = lines.size() - std::min<uint64_t>(lines.size(), options.limit);
  lines.resize(lines.size() - left_out);
  return left_out;
}

int64_t Change(const Line& line, const Measure& measure) {
  return static_cast<int64_t>(measure.of(*line.totals) - measure.of(*line.other));
}

void ShowJson(const Line& line, const ReportOptions& options, bool is_diff, TextOutput& out) {
  std::string& text = out.text();
  text += '{';
  line.formatter->AppendFunctionJson(text, line.row->function);
  AppendGroupJson(text, *line.row, options.by);
  AppendTotalsJson(text, "", *line.totals);
  if (is_diff) {
    AppendTotalsJson(text, "other_", *line.other);
    for (const Measure& measure : kMeasures) {
      const int64_t change = Change(line, measure);
      text +=
          fmt::format(R"(,"delta_{0}{1}":{2}{3}{2})", measure.name, measure.is_time ? "_ns" : "",
                      std::abs(change) > int64_t{1} << 53 ? "\"" : "", change);
    }
  }
  out.Line("}");
}

std::string Cell(const CallTotals& totals, const Measure& measure) {
  const uint64_t value = measure.of(totals);
  if (!measure.is_time) return std::to_string(value);
  if (totals.calls == 0 && totals.sum == 0) return "-";
  const bool is_sum = measure.name == "total" || measure.name == "self";
  if (!is_sum && measure.name != "max" && totals.durations.empty()) return "-";
  // A few doubtful calls among many cannot move a percentile far.
  const auto matters = [&](uint64_t count) {
    return count > 0 && (is_sum || measure.name == "max" || count * 100 >= totals.calls);
  };
  const uint64_t lower_bounds = totals.lower_bounds - (is_sum ? 0 : totals.without_entry);
  return MarkedDuration(value, matters(lower_bounds), matters(totals.across_gaps));
}

std::string ChangeCell(const Line& line, const Measure& measure) {
  const int64_t change = Change(line, measure);
  if (change == 0) return "0";
  const uint64_t size = std::abs(change);
  return (change > 0 ? "+" : "-") + (measure.is_time ? FormatDuration(size) : std::to_string(size));
}

std::string RatioCell(const Line& line, const Measure& measure) {
  if (line.other->empty()) return "new";
  if (line.totals->empty()) return "gone";
  const auto before = static_cast<double>(measure.of(*line.other));
  if (before == 0) return "-";
  const double ratio = static_cast<double>(measure.of(*line.totals)) / before;
  return ratio >= 3 ? fmt::format("×{:.1f}", ratio) : fmt::format("{:+.0f}%", (ratio - 1) * 100);
}

std::string DiffCell(const Line& line, std::string_view column, const Measure& main) {
  constexpr std::string_view kDelta = "Δ";
  if (column == "other") return Cell(*line.other, main);
  if (column == "change") return RatioCell(line, main);
  if (column.starts_with(kDelta))
    return ChangeCell(line, MeasureNamed(column.substr(kDelta.size())));
  return Cell(*line.totals, MeasureNamed(column));
}

void AppendHeading(TextOutput& out, std::string_view name) {
  std::string heading;
  for (const unsigned char c : name) heading += static_cast<char>(std::toupper(c));
  out.text().append(kColumnWidth - DisplayWidth(heading), ' ');
  out.Append(heading, Style::kHeading);
}

void AppendCell(TextOutput& out, std::string_view cell) {
  out.text() += ' ';
  out.AppendRight(cell, kColumnWidth - 1);
}

void EndWithName(const Line& line, const ReportOptions& options, TextOutput& out) {
  out.text() += "  ";
  out.Append(line.formatter->DistinctName(line.row->function), Style::kName);
  out.Line(GroupLabel(*line.row, options.by));
}

void ShowFootnotes(const std::vector<Line>& lines, size_t left_out, TextOutput& out) {
  uint64_t lower_bounds = 0;
  uint64_t across_gaps = 0;
  for (const Line& line : lines) {
    lower_bounds += line.totals->lower_bounds + line.other->lower_bounds;
    across_gaps += line.totals->across_gaps + line.other->across_gaps;
  }
  const auto note = [&](uint64_t count, const std::string& text) {
    if (count == 0) return;
    out.Append(text, Style::kQuiet);
    out.EndLine();
  };
  note(left_out, fmt::format("… and {}", Counted(left_out, "more row")));
  note(lower_bounds, fmt::format("≥ includes {} whose entry or end is not in the trace",
                                 Counted(lower_bounds, "call")));
  note(across_gaps, fmt::format("~ includes {} across a gap, where events were lost",
                                Counted(across_gaps, "call")));
}

void EndHeadings(TextOutput& out) {
  out.Append("  FUNCTION", Style::kHeading);
  out.EndLine();
}

}  // namespace

std::vector<std::string> SortKeys() {
  std::vector<std::string> keys;
  for (const Measure& measure : kMeasures) keys.emplace_back(measure.name);
  keys.emplace_back("name");
  return keys;
}

uint64_t MeasureOf(const CallTotals& totals, std::string_view key) {
  return MeasureNamed(key).of(totals);
}

std::string CellOf(const CallTotals& totals, std::string_view key) {
  return Cell(totals, MeasureNamed(key));
}

std::string GroupLabel(const ReportRow& row, std::string_view by) {
  if (by.empty()) return "";
  return row.value_text.empty() ? fmt::format("  other values of {}", Printable(by))
                                : fmt::format("  {}={}", Printable(by), row.value_text);
}

void AppendGroupJson(std::string& out, const ReportRow& row, std::string_view by) {
  if (by.empty()) return;
  AppendJsonString(out.append(R"(,"by":)"), by);
  out += row.value_text.empty() ? R"(,"other_values":true)" : R"(,"value":)" + row.value_json;
}

void AppendTotalsJson(std::string& out, std::string_view prefix, const CallTotals& totals) {
  for (const Measure& measure : kMeasures) {
    out += fmt::format(R"(,"{}{}{}":)", prefix, measure.name, measure.is_time ? "_ns" : "");
    AppendJsonUnsigned(out, measure.of(totals));
  }
  out += fmt::format(R"(,"{0}lower_bounds":{1},"{0}across_gaps":{2})", prefix, totals.lower_bounds,
                     totals.across_gaps);
}

void ShowReport(const Report& report, const ReportOptions& options, TextOutput& out) {
  std::vector<Line> lines;
  lines.reserve(report.rows.size());
  for (const ReportRow& row : report.rows) lines.push_back({report.formatter, &row, &row.totals});
  const size_t left_out = SortAndLimit(lines, options);
  if (options.json) {
    for (const Line& line : lines) ShowJson(line, options, false, out);
    return;
  }
  std::vector<std::string> columns;
  for (const Measure& measure : kMeasures) {
    const bool is_extra = measure.name == "mean" || measure.name == "min" || measure.name == "p90";
    if (!is_extra || measure.name == options.sort) columns.emplace_back(measure.name);
  }
  std::vector<std::string> spare = {"throws", "p50", "p99", "self", "max"};
  std::erase(spare, options.sort);
  DropColumns(columns, spare, kColumnWidth, out.settings().width);
  for (const std::string& column : columns) AppendHeading(out, column);
  EndHeadings(out);
  for (const Line& line : lines) {
    for (const std::string& column : columns) AppendCell(out, CellOf(*line.totals, column));
    EndWithName(line, options, out);
  }
  ShowFootnotes(lines, left_out, out);
}

void ShowReportDiff(const Report& report, const Report& other, const ReportOptions& options,
                    TextOutput& out) {
  // Statics of one name and signature are paired in the order of their files.
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  std::map<std::pair<Key, size_t>, Line> matched;
  for (const Report* side : {&report, &other}) {
    const CallFormatter& formatter = *side->formatter;
    std::multimap<std::string_view, const ReportRow*> by_file;
    for (const ReportRow& row : side->rows)
      by_file.emplace(formatter.ClassOf(row.function).file, &row);
    std::map<Key, size_t> seen;
    for (const auto& [file, row] : by_file) {
      const Key key{formatter.functions()[row->function].name,
                    formatter.ClassOf(row->function).signature, row->value_text};
      Line& line = matched.try_emplace({key, seen[key]++}, Line{&formatter, row}).first->second;
      (side == &report ? line.totals : line.other) = &row->totals;
    }
  }
  std::vector<Line> lines;
  lines.reserve(matched.size());
  for (const auto& [key, line] : matched) lines.push_back(line);
  const size_t left_out = SortAndLimit(lines, options);
  if (options.json) {
    for (const Line& line : lines) ShowJson(line, options, true, out);
    return;
  }

  const Measure& self = MeasureNamed("self");
  const bool sorts_by_time = options.sort != "name" && MeasureNamed(options.sort).is_time;
  const Measure& main = MeasureNamed(sorts_by_time ? options.sort : "total");
  const std::string main_name(main.name);
  std::vector<std::string> columns = {"calls",   "Δcalls",        "other",
                                      main_name, "Δ" + main_name, "change"};
  if (&main != &self) columns.emplace_back("Δself");
  DropColumns(columns, {&main != &self ? "Δself" : "", "Δcalls", "other", "calls"}, kColumnWidth,
              out.settings().width);
  for (const std::string& column : columns) AppendHeading(out, column);
  EndHeadings(out);
  for (const Line& line : lines) {
    for (const std::string& column : columns) AppendCell(out, DiffCell(line, column, main));
    EndWithName(line, options, out);
  }
  ShowFootnotes(lines, left_out, out);
}

}  // namespace weft::analysis
