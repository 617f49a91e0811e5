#include "analysis/slowest_text.h"

#include <set>
#include <tuple>

#include "analysis/trace_time.h"
#include "base/terminal_text.h"
#include "base/units.h"
#include "schema/context_text.h"
#include "schema/value_json.h"

namespace weft::analysis {
namespace {

constexpr size_t kTimeWidth = 10;
constexpr size_t kCallersShown = 5;

void AppendTimes(TextOutput& out, const CallFacts& call) {
  out.AppendRight(MarkedDuration(call.duration, call.is_lower_bound, call.spans_gap), kTimeWidth);
  out.AppendRight(FormatDuration(call.self), kTimeWidth);
  out.text() += "  ";
}

void ShowDetail(TextOutput& out, std::string_view text) {
  out.text().append(2 * kTimeWidth + 2, ' ');
  out.Append(text, Style::kQuiet);
}

void ShowCallees(const KeptCall& call, const std::string& indent, CallFormatter& formatter,
                 TextOutput& out) {
  for (const Callees& callees : call.callees) {
    const bool is_last = &callees == &call.callees.back();
    std::string branch = indent + (is_last ? "└─ " : "├─ ");
    std::string below = indent + (is_last ? "   " : "│  ");
    const KeptCall* slowest = callees.slowest.get();
    if (callees.count > 1 || slowest == nullptr) {
      out.AppendRight(FormatDuration(callees.time), kTimeWidth);
      out.text().append(kTimeWidth + 2, ' ') += branch;
      out.Append(formatter.Name(callees.key), Style::kName);
      out.Line(fmt::format(" ×{}{}", callees.count, slowest != nullptr ? ", the slowest:" : ""));
      branch = below + "└─ ";
      below += "   ";
    }
    if (slowest == nullptr) continue;
    AppendTimes(out, slowest->facts);
    out.text() += branch;
    formatter.AppendCall(out, slowest->facts, slowest->arguments, slowest->result);
    out.EndLine();
    ShowCallees(*slowest, below, formatter, out);
  }
}

// A thread, a begin time and a function.
using CallIdentity = std::tuple<uint32_t, uint64_t, uint32_t>;

void NoteShown(const KeptCall& call, uint32_t thread, std::set<CallIdentity>& shown) {
  shown.emplace(thread, call.facts.begin, call.facts.function);
  for (const Callees& callees : call.callees) {
    if (callees.slowest) NoteShown(*callees.slowest, thread, shown);
  }
}

void ShowOrigin(const SlowCall& slow, CallFormatter& formatter, TextOutput& out) {
  const CallFacts& facts = slow.call->facts;
  if (facts.resumed) {
    ShowDetail(out, fmt::format("{} of it before it was last resumed; {} from entry to end",
                                FormatDuration(slow.earlier_time), FormatDuration(slow.elapsed)));
    out.EndLine();
  }
  const EventClass& source = formatter.ClassOf(facts.function);
  std::string where = source.file.empty() ? "" : fmt::format("{}:{}; ", source.file, source.line);
  where += formatter.ThreadTitle(slow.thread.process, slow.thread.tid) + "; at +";
  AppendSeconds(where, facts.begin - formatter.catalog().start_time);
  ShowDetail(out, Printable(where) + "s");
  out.EndLine();
  for (const std::string& line : slow.origin_lines) {
    ShowDetail(out, Printable(line));
    out.EndLine();
  }
  const size_t shown = std::min(slow.callers.size(), kCallersShown);
  for (const KeptCall& caller : std::span(slow.callers).first(shown)) {
    ShowDetail(out, &caller == slow.callers.data() ? "called from " : "       from ");
    formatter.AppendEntry(out, caller.facts.function, caller.facts.entry_class, caller.arguments);
    out.EndLine();
  }
  if (slow.depth > shown) {
    ShowDetail(out, "       from " + Counted(slow.depth - shown, "more caller"));
    out.EndLine();
  }
  if (facts.entry_class == kNone) return;
  const ContextSet contexts = formatter.catalog().classes[facts.entry_class].contexts;
  for (const std::string& line : StackLines(contexts, slow.call->arguments)) {
    ShowDetail(out, "         at " + line);
    out.EndLine();
  }
}

void AppendCalleesJson(std::string& out, const KeptCall& call, CallFormatter& formatter) {
  out += R"(,"children":[)";
  for (const Callees& callees : call.callees) {
    out += out.back() == '[' ? "{" : ",{";
    formatter.AppendFunctionJson(out, callees.key);
    out += fmt::format(R"(,"calls":{},"total_ns":)", callees.count);
    AppendJsonUnsigned(out, callees.time);
    if (const KeptCall* slowest = callees.slowest.get()) {
      out += R"(,"slowest":{)";
      formatter.AppendCallJson(out, slowest->facts, slowest->arguments, slowest->result);
      AppendCalleesJson(out, *slowest, formatter);
      out += '}';
    }
    out += '}';
  }
  out += ']';
}

}  // namespace

void ShowSlowest(std::span<const SlowCall> calls, size_t count, bool overview,
                 CallFormatter& formatter, TextOutput& out) {
  out.Append(fmt::format("{:>{}}{:>{}}  CALL", "TOTAL", kTimeWidth, "SELF", kTimeWidth),
             Style::kHeading);
  out.EndLine();
  bool last_was_brief = true;
  std::set<CallIdentity> shown;
  for (const SlowCall& slow : calls) {
    const CallFacts& facts = slow.call->facts;
    const bool was_shown = shown.contains({slow.thread.index, facts.begin, facts.function});
    if (overview && was_shown) continue;
    const bool brief = overview && slow.is_lifelong;
    if (&slow != calls.data() && !(brief && last_was_brief)) out.EndLine();
    last_was_brief = brief;
    AppendTimes(out, slow.call->facts);
    formatter.AppendCall(out, slow.call->facts, slow.call->arguments, slow.call->result);
    if (brief) {
      const std::string host = slow.host.empty() ? "" : " on " + Printable(slow.host);
      out.Append(fmt::format("  (all of thread {}{})", slow.thread.tid, host), Style::kQuiet);
    }
    out.EndLine();
    if (brief) continue;
    if (!was_shown) {
      ShowCallees(*slow.call, "", formatter, out);
      NoteShown(*slow.call, slow.thread.index, shown);
    } else if (!slow.call->callees.empty()) {
      ShowDetail(out, "its callees are shown above");
      out.EndLine();
    }
    ShowOrigin(slow, formatter, out);
    if (--count == 0) break;
  }
  if (!overview) return;
  out.EndLine();
  out.Append("This is an overview; -e FUNCTION or -n N lists every slow call.", Style::kQuiet);
  out.EndLine();
}

void ShowSlowestJson(std::span<const SlowCall> calls, size_t count, bool overview,
                     CallFormatter& formatter, TextOutput& out) {
  std::string& text = out.text();
  for (const SlowCall& slow : calls) {
    text += '{';
    formatter.AppendCallJson(text, slow.call->facts, slow.call->arguments, slow.call->result);
    text += fmt::format(R"(,"pid":{},"tid":{},"depth":{},"elapsed_ns":)",
                        formatter.catalog().processes[slow.thread.process].pid, slow.thread.tid,
                        slow.depth);
    AppendJsonUnsigned(text, slow.elapsed);
    text += slow.origin_json;
    text += R"(,"callers":[)";
    for (const KeptCall& caller : slow.callers) {
      text += text.back() == '[' ? "{" : ",{";
      formatter.AppendEntryJson(text, caller.facts.function, caller.facts.entry_class,
                                caller.arguments);
      text += '}';
    }
    text += ']';
    AppendCalleesJson(text, *slow.call, formatter);
    out.Line("}");
    if (!(overview && slow.is_lifelong) && --count == 0) break;
  }
}

}  // namespace weft::analysis
