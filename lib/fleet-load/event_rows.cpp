#include "fleet-load/event_rows.h"

#include <algorithm>

namespace weft::fleet {
namespace {

constexpr size_t kFixedRowSize = 48;
constexpr size_t kMaxBlockSize = Uploader::kBlockSize / 4;
constexpr size_t kMaxGapsInBlock = 32 << 10;

}  // namespace

void EventRows::Add(std::span<const analysis::Call> stack, const Event& event) {
  const ChunkNames& names = sink_.names;
  const EventClass& declared = names.catalog.classes[event.class_index];
  std::string& name = names_[event.class_index];
  if (name.empty()) name = declared.Name();
  const size_t start = fields_.size();
  flat_.Append(fields_, declared, event.body());
  const uint32_t caller = stack.empty() ? analysis::kNone : stack.back().function;
  rows_.push_back({names.Wall(event.time), event.process, event.tid, event.class_index, caller,
                   static_cast<uint32_t>(start), static_cast<uint32_t>(fields_.size() - start)});
  ++events_;
  other_bytes_ += kFixedRowSize + names.host.size() + declared.build.size() + name.size() +
                  names.catalog.processes[event.process].name.size() +
                  names.FunctionName(caller).size();
  if (other_bytes_ + fields_.size() >= kMaxBlockSize) FlushEvents();
}

void EventRows::Add(const Gap& gap) {
  gaps_.push_back(gap);
  lost_ += gap.lost;
  if (gaps_.size() >= kMaxGapsInBlock) FlushLosses();
}

void EventRows::Flush() {
  FlushEvents();
  FlushLosses();
}

void EventRows::FlushEvents() {
  const ChunkNames& names = sink_.names;
  Batch batch{.table = Table::kEvents};
  for (const Row& row : rows_) batch.Cover(row.time, row.time);
  sink_.Add(std::move(batch), rows_.size(), [&](size_t i) {
    const Row& row = rows_[i];
    const ProcessInfo& process = names.catalog.processes[row.process];
    return std::tuple(names.day, uint64_t{0}, std::string_view(names.host),
                      std::string_view(names.catalog.classes[row.class_index].build),
                      std::string_view(process.name), names.process_ids[row.process], process.pid,
                      row.tid, names.class_ids[row.class_index],
                      std::string_view(names_[row.class_index]), names.FunctionName(row.caller),
                      row.time,
                      std::string_view(fields_).substr(row.fields_start, row.fields_size));
  });
  rows_.clear();
  fields_.clear();
  other_bytes_ = 0;
}

void EventRows::FlushLosses() {
  const ChunkNames& names = sink_.names;
  Batch batch{.table = Table::kLosses};
  for (const Gap& gap : gaps_) batch.Cover(names.Wall(gap.begin_time), names.Wall(gap.end_time));
  const ProcessInfo any_process;
  sink_.Add(std::move(batch), gaps_.size(), [&](size_t i) {
    const Gap& gap = gaps_[i];
    const bool is_known = gap.process < names.process_ids.size();
    const ProcessInfo& process = is_known ? names.catalog.processes[gap.process] : any_process;
    return std::tuple(names.day, uint64_t{0}, std::string_view(names.host),
                      std::string_view(process.name), is_known ? names.process_ids[gap.process] : 0,
                      process.pid, names.Wall(gap.begin_time), names.Wall(gap.end_time), gap.lost);
  });
  gaps_.clear();
}

}  // namespace weft::fleet
