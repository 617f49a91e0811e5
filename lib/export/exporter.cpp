#include "export/exporter.h"

#include <algorithm>

namespace weft::exporting {
namespace {

std::string_view DescribeOutcome(analysis::Outcome outcome) {
  using enum analysis::Outcome;
  switch (outcome) {
    case kReturned:
      break;
    case kThrew:
      return "threw an exception";
    case kDestroyed:
      return "destroyed while suspended";
    case kSuspended:
      return "suspended";
    case kTailCall:
      return "end unknown: tail call to a function without probes";
    case kLeft:
      return "end unknown: left by longjmp or a switch of stacks";
    case kExitLost:
      return "end unknown: its exit was lost";
    case kUnfinished:
      return "unfinished";
  }
  return {};
}

}  // namespace

Exporter::Exporter(const Job& job) : job_(job), functions_(job.trace.catalog.classes) {}

void Exporter::OnBegin(const Thread& thread, std::span<const Call> stack, const Event*) {
  if (thread.index >= levels_.size()) levels_.resize(thread.index + 1);
  std::vector<Level>& levels = levels_[thread.index];
  const Call& call = stack.back();
  const uint32_t depth = levels.empty() ? 0 : levels.back().depth + levels.back().chosen;
  Level& level = levels.emplace_back();
  level.order = ++order_;
  level.depth = depth;
  level.chosen = call.selected && call.state.passed_filter;
  level.begun = level.chosen && job_.min_duration == 0;
  if (level.begun) WriteBegin(thread, call, level.order);
}

// A call that is long enough shows that its callers are too. They begin first.
void Exporter::BeginCallers(const Thread& thread, std::span<const Call> stack,
                            std::span<Level> levels) {
  size_t first = levels.size() - 1;
  while (first > 0 && !levels[first - 1].begun) --first;
  for (size_t i = first; i + 1 < levels.size(); ++i) {
    if (levels[i].chosen) WriteBegin(thread, stack[i], levels[i].order);
    levels[i].begun = true;
  }
}

void Exporter::OnEnd(const Thread& thread, std::span<const Call> stack) {
  std::vector<Level>& levels = levels_[thread.index];
  const Call& call = stack.back();
  uint64_t covered = levels.back().covered;
  if (call.selected && call.duration() >= job_.min_duration) {
    if (!levels.back().chosen || !levels.back().begun) {
      if (job_.min_duration != 0) BeginCallers(thread, stack, levels);
      WriteBegin(thread, call, levels.back().order);
    }
    WriteEnd({thread, stack, levels, ++order_});
    summary_.calls += call.resumed ? 0 : 1;
    covered = call.duration();
  }
  levels.pop_back();
  if (!levels.empty()) {
    levels.back().covered += covered;
  } else if (levels_.size() > 1024) {
    levels.shrink_to_fit();  // With so many threads, most are short-lived.
  }
}

void Exporter::OnPlainEvent(const Thread& thread, std::span<const Call>, const Event& event) {
  ++summary_.events;
  WriteEvent(thread, event, ++order_);
}

void Exporter::OnGap(const Gap& gap) {
  summary_.lost += gap.lost;
  const auto [found, is_first] = open_gaps_.try_emplace(gap.process, gap);
  Gap& open = found->second;
  if (is_first) return;
  if (gap.begin_time > open.end_time) {
    WriteGap(std::exchange(open, gap));
  } else {
    open.end_time = std::max(open.end_time, gap.end_time);
    open.lost += gap.lost;
  }
}

Result<Summary> Exporter::Close() {
  for (const auto& [process, gap] : open_gaps_) WriteGap(gap);
  WEFT_TRY_VALUE(bytes, Finish());
  summary_.bytes = bytes;
  return summary_;
}

std::string_view Exporter::NameOf(const Thread& thread) const {
  const std::string_view own = catalog().ThreadName(thread.process, thread.tid);
  return own.empty() ? std::string_view(catalog().processes[thread.process].name) : own;
}

std::span<const Value> Exporter::Arguments(const Call& call) {
  if (!call.has_entry()) return {};
  return decoded_.Decode(catalog().classes[call.entry_class], call.arguments);
}

const Value* Exporter::ResultOf(const Call& call) {
  if (call.exit == nullptr || call.outcome != analysis::Outcome::kReturned) return nullptr;
  if (!functions_.HasResult(catalog().classes, call.function, call.exit->class_index))
    return nullptr;
  for (const Value& value : Fields(*call.exit)) {
    if (value.field->name == "retval") return &value;
  }
  return nullptr;
}

std::span<const Value> Exporter::Fields(const Event& event) {
  return decoded_.Decode(catalog().classes[event.class_index], event.body());
}

std::string_view Exporter::ResultName(const Call& call) const {
  const std::vector<Field>& parameters = ClassOfFunction(call.function).fields;
  const bool taken = call.has_entry() && std::ranges::any_of(parameters, [](const Field& field) {
                       return field.name == "retval";
                     });
  return taken ? "return" : "retval";
}

uint32_t Exporter::NodeOf(const EndedCall& ended, StackTree& tree) const {
  const std::span<Level> levels = ended.levels;
  size_t i = levels.size() - 1;
  while (i > 0 && levels[i - 1].node_epoch != node_epoch_) --i;
  uint32_t node = i > 0 ? levels[i - 1].node : StackTree::kRoot;
  for (; i < levels.size(); ++i) {
    Level& level = levels[i];
    if ((level.chosen || i + 1 == levels.size()) && level.depth <= kMaxStackDepth) {
      node = tree.Child(node, level.depth < kMaxStackDepth ? ended.stack[i].function : kDeeper);
    }
    level.node = node;
    level.node_epoch = node_epoch_;
  }
  return node;
}

std::string RemarkOn(const Call& call) {
  std::string remark;
  const auto add = [&](std::string_view part) {
    remark.append(remark.empty() ? "" : "; ").append(part);
  };
  if (call.resumed) add("resumed");
  if (!call.has_entry()) add("start unknown: its entry is not in the trace");
  if (call.outcome != analysis::Outcome::kReturned) add(DescribeOutcome(call.outcome));
  if (call.spans_gap && call.outcome != analysis::Outcome::kExitLost) {
    add("events were lost meanwhile");
  }
  return remark;
}

std::string DescribeGap(const Gap& gap) {
  if (gap.lost == 0) return "events missing";
  return fmt::format("{} event{} lost", gap.lost, gap.lost == 1 ? "" : "s");
}

std::vector<std::string> TraceNotices(const ctf::Trace& trace) {
  std::vector<std::string> notices = trace.catalog.notices;
  if (trace.cut_off_time) {
    notices.emplace_back("the recorder did not close the trace, so its last events may be missing");
  }
  if (!trace.damage.empty()) {
    notices.emplace_back("the trace is damaged, and only what is whole was exported");
  }
  return notices;
}

}  // namespace weft::exporting
