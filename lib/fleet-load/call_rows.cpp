#include "fleet-load/call_rows.h"

#include <algorithm>
#include <numeric>

#include "analysis/slowest_calls.h"
#include "fleet/callee_list.h"

namespace weft::fleet {
namespace {

using analysis::Call;
using analysis::kNone;

// A row's numbers, and its texts' lengths.
constexpr size_t kFixedRowSize = 136;

std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

uint8_t FlagsOf(const analysis::Thread& thread, const Call& call) {
  return (call.is_lower_bound() ? kLowerBound : 0) | (call.spans_gap ? kSpansGap : 0) |
         (call.resumed ? kResumed : 0) | (call.was_left ? kWasLeft : 0) |
         (call.state.outer_same != 0 || call.recursive_time != 0 ? kRecursive : 0) |
         (analysis::IsEarlyIn(thread, call) ? kEarly : 0);
}

}  // namespace

CallRows::CallRows(BatchSink& sink) : sink_(sink), functions_by_id_(sink.names.functions.size()) {
  std::iota(functions_by_id_.begin(), functions_by_id_.end(), 0);
  std::ranges::sort(functions_by_id_, {}, [&](uint32_t f) { return sink.names.function_ids[f]; });
  // Untouched pages cost nothing, and growing would hold two copies.
  rows_.reserve(Uploader::kBlockSize / kFixedRowSize + 1);
  texts_.reserve(Uploader::kBlockSize + Uploader::kBlockSize / 8);
}

void CallRows::Add(const analysis::Thread& thread, std::span<const Call> stack, uint32_t build,
                   uint8_t flags, std::span<const Tally> callees) {
  const ChunkNames& names = sink_.names;
  const Call& call = stack.back();
  Row& row =
      rows_.emplace_back(Row{.start = names.Wall(call.begin),
                             .duration = call.duration(),
                             .self = call.self(),
                             .nested = call.recursive_time,
                             .earlier = call.earlier_time,
                             .earlier_self = call.earlier_self,
                             .age = call.begin - call.first_begin,
                             .process = thread.process,
                             .tid = thread.tid,
                             .function = call.function,
                             .caller = stack.size() > 1 ? stack[stack.size() - 2].function : kNone,
                             .build = build,
                             .entry_class = call.entry_class,
                             .exit_class = call.exit != nullptr ? call.exit->class_index : kNone,
                             .depth = static_cast<uint32_t>(stack.size() - 1),
                             .outcome = static_cast<uint8_t>(call.outcome),
                             .flags = static_cast<uint8_t>(flags | FlagsOf(thread, call))});

  const Bytes result = call.exit != nullptr ? call.exit->body() : Bytes();
  row.bounds[kArgs] = texts_.size();
  if (call.has_entry())
    flat_.Append(texts_, names.catalog.classes[row.entry_class], call.arguments);
  row.bounds[kResult] = texts_.size();
  if (call.exit != nullptr) flat_.Append(texts_, names.catalog.classes[row.exit_class], result);
  row.bounds[kEntryBody] = texts_.size();
  texts_ += AsText(call.arguments);
  row.bounds[kExitBody] = texts_.size();
  texts_ += AsText(result);
  row.bounds[kCallees] = texts_.size();
  const uint64_t least_time = std::max<uint64_t>(row.duration / analysis::kExplainingShare, 1);
  for (const Tally& callee : callees) {
    if (callee.time < least_time) continue;
    AppendCallee(texts_, {names.function_ids[callee.key], callee.count, callee.time});
  }
  row.bounds[kPartCount] = texts_.size();

  other_bytes_ += kFixedRowSize + names.host.size() + names.builds[build].size() +
                  names.catalog.processes[row.process].name.size() +
                  names.FunctionName(row.function).size() + names.FunctionName(row.caller).size();
  if (other_bytes_ + texts_.size() >= Uploader::kBlockSize) Flush();
}

void CallRows::Flush() {
  const ChunkNames& names = sink_.names;
  Batch batch{.table = Table::kCalls};
  std::vector<uint32_t> places(functions_by_id_.size());
  for (const Row& row : rows_) {
    batch.Cover(row.start, row.start + row.duration);
    ++places[row.function];
  }
  uint32_t next = 0;
  for (const uint32_t function : functions_by_id_) next += std::exchange(places[function], next);
  std::vector<uint32_t> order(rows_.size());
  for (uint32_t i = 0; i < rows_.size(); ++i) order[places[rows_[i].function]++] = i;

  const auto row_at = [&](size_t i) {
    const Row& row = rows_[i];
    __builtin_prefetch(texts_.data() + row.bounds[kArgs]);
    __builtin_prefetch(texts_.data() + row.bounds[kEntryBody]);
    const ProcessInfo& process = names.catalog.processes[row.process];
    const auto part = [&](Part p) {
      return std::string_view(texts_.data() + row.bounds[p], row.bounds[p + 1] - row.bounds[p]);
    };
    return std::tuple(
        names.day, uint64_t{0}, std::string_view(names.host),
        std::string_view(names.builds[row.build]), std::string_view(process.name), names.trace,
        names.process_ids[row.process], process.pid, row.tid, names.function_ids[row.function],
        names.FunctionName(row.function), names.FunctionName(row.caller), row.start, row.duration,
        row.self, row.outcome, part(kArgs), part(kResult), row.depth, row.flags, row.nested,
        row.earlier, row.earlier_self, row.age, names.ClassId(row.entry_class), part(kEntryBody),
        names.ClassId(row.exit_class), part(kExitBody), part(kCallees));
  };
  sink_.Add(std::move(batch), rows_.size(), row_at, order);
  rows_.clear();
  texts_.clear();
  other_bytes_ = 0;
}

}  // namespace weft::fleet
