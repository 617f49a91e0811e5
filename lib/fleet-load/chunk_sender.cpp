#include "fleet-load/chunk_sender.h"

#include <algorithm>

#include "analysis/call_builder.h"
#include "analysis/tally_finder.h"
#include "fleet-load/call_rows.h"
#include "fleet-load/carried_state.h"
#include "fleet-load/event_rows.h"
#include "fleet-load/total_rows.h"
#include "fleet/identity.h"

namespace weft::fleet {
namespace {

using analysis::Call;
using analysis::Thread;

constexpr size_t kMaxSentClasses = 200'000;

// Gives each call, event and gap to its table.
class RowMaker : public analysis::CallVisitor {
 public:
  RowMaker(BatchSink& sink, Tallies tallies)
      : sink_(sink),
        calls_(sink),
        totals_(sink),
        events_(sink),
        tallies_(std::move(tallies)),
        finder_(sink.names.functions.size()) {}

  void OnBegin(const Thread& thread, std::span<const Call> stack, const Event*) override {
    uint64_t& tag = stack.back().tag;
    tag = uint64_t{TalliesOf(thread).size()} << kTallyStartShift | (tag & UINT32_MAX);
  }

  void OnEnd(const Thread& thread, std::span<const Call> stack) override {
    const Call& call = stack.back();
    const Call* caller = stack.size() > 1 ? &call - 1 : nullptr;
    std::vector<Tally>& tallies = TalliesOf(thread);
    const size_t start = std::min<size_t>(call.tag >> kTallyStartShift, tallies.size());
    const uint32_t build = sink_.names.BuildOf(stack);
    const uint8_t flags = totals_.Add(thread.process, build, call);
    if (call.running_time() >= sink_.min_duration || (call.tag & kHasKeptCallee) != 0) {
      calls_.Add(thread, stack, build, flags, std::span(tallies).subspan(start));
      if (caller != nullptr) caller->tag |= kHasKeptCallee;
    }
    tallies.resize(start);
    if (caller == nullptr) return;
    Tally& tally = finder_.FindOrAdd(
        tallies, std::min<size_t>(caller->tag >> kTallyStartShift, start), call.function);
    ++tally.count;
    tally.time += call.duration();
  }

  void OnPlainEvent(const Thread&, std::span<const Call> stack, const Event& event) override {
    events_.Add(stack, event);
  }
  void OnGap(const Gap& gap) override { events_.Add(gap); }

  void Flush() {
    calls_.Flush();
    totals_.Flush();
    events_.Flush();
  }

  // Keeps memory in step with the threads that have open calls.
  void ForgetIdleThreads() {
    if (tallies_.size() < forget_at_) return;
    std::erase_if(tallies_, [](const auto& thread) { return thread.second.empty(); });
    forget_at_ = 2 * tallies_.size() + 256;
    recent_ = nullptr;
  }

  const Tallies& tallies() const { return tallies_; }
  ChunkCounts counts() const { return {totals_.calls(), 0, events_.events(), events_.lost()}; }

 private:
  std::vector<Tally>& TalliesOf(const Thread& thread) {
    if (recent_ == nullptr || recent_->first != thread.index) {
      recent_ = &*tallies_.try_emplace(thread.index).first;
    }
    return recent_->second;
  }

  BatchSink& sink_;
  CallRows calls_;
  TotalRows totals_;
  EventRows events_;
  Tallies tallies_;
  Tallies::value_type* recent_ = nullptr;
  size_t forget_at_ = 0;
  analysis::TallyFinder finder_;
};

// Counts all of a chunk's events, so that copies can be compared, and passes on those in the
// window.
struct EventGate : EventVisitor {
  bool OnEvents(std::span<const Event> batch) override {
    events += batch.size();
    if (window) {
      batch = {std::ranges::lower_bound(batch, window->since, {}, &Event::time), batch.end()};
      batch = {batch.begin(), std::ranges::upper_bound(batch, window->until, {}, &Event::time)};
    }
    return batch.empty() || !on_events || on_events(batch);
  }

  bool OnGap(const Gap& whole) override {
    Gap gap = whole;
    if (window) {
      if (gap.end_time < window->since || gap.begin_time > window->until) return true;
      // Some of what it counts may have been loaded from an earlier snapshot.
      if (gap.begin_time < window->since + (follows_a_snapshot ? 1 : 0)) gap.lost = 0;
      gap.begin_time = std::max(gap.begin_time, window->since);
      gap.end_time = std::min(gap.end_time, window->until);
    }
    return !on_gap || on_gap(gap);
  }

  std::optional<Window> window;
  bool follows_a_snapshot = false;
  std::function<bool(std::span<const Event>)> on_events;
  std::function<bool(const Gap&)> on_gap;
  uint64_t events = 0;
};

Load Read(ctf::Trace& trace, const LoadPlan& plan, EventGate& gate) {
  gate.window = plan.window;
  gate.follows_a_snapshot = plan.follows_a_snapshot;
  ctf::ReadEvents(trace, {}, gate);
  Load load{.finish_clock = plan.window ? plan.window->until : trace.catalog.end_time,
            .events = gate.events};
  if (plan.window && trace.cut_off_time) load.damage = kSnapshotCutOff;
  if (trace.damage.empty()) return load;
  load.damage = trace.damage.begin()->Message();
  if (trace.damage.size() > 1)
    load.damage += fmt::format(" (and {} more)", trace.damage.size() - 1);
  return load;
}

std::vector<uint64_t> ProcessIds(const ChunkFile& file, const ctf::Trace& trace) {
  std::vector<uint64_t> ids(trace.catalog.processes.size());
  for (const auto& [noted, index] : trace.chunks[0].process_indexes) {
    ids[index] = file.is_snapshot ? SnapshotProcessId(file.trace, trace.catalog.processes[index])
                                  : ProcessId(file.trace, noted);
  }
  return ids;
}

void SendThreads(const ChunkNames& names, Uploader& uploader) {
  std::vector<const decltype(Catalog::thread_names)::value_type*> threads;
  threads.reserve(names.catalog.thread_names.size());
  for (const auto& thread : names.catalog.thread_names) threads.push_back(&thread);
  uploader.Add(Table::kThreads, threads.size(), [&](size_t i) {
    const auto& [place, name] = *threads[i];
    return std::tuple(names.day, names.process_ids[place.first], place.second,
                      std::string_view(name));
  });
}

}  // namespace

Load Inspect(ctf::Trace& trace, const LoadPlan& plan) {
  EventGate gate;
  return Read(trace, plan, gate);
}

void ChunkSender::SendClasses(const ChunkNames& names) {
  if (sent_classes_.size() > kMaxSentClasses) sent_classes_.clear();
  struct Row {
    uint32_t index;
    std::string name;
    std::string note;
  };
  std::vector<Row> rows;
  for (uint32_t i = 0; i < names.class_ids.size(); ++i) {
    if (!sent_classes_.emplace(names.day, names.class_ids[i]).second) continue;
    unconfirmed_classes_[names.day].insert(names.class_ids[i]);
    rows.push_back({i, names.catalog.classes[i].Name(), ClassNoteOf(names.catalog.classes[i])});
  }
  uploader_.Add(Table::kClasses, rows.size(), [&](size_t i) {
    const EventClass& event = names.catalog.classes[rows[i].index];
    const uint32_t function = names.functions.FunctionOf(rows[i].index);
    return std::tuple(names.day, names.class_ids[rows[i].index],
                      function != analysis::kNone ? names.function_ids[function] : 0,
                      std::string_view(rows[i].name), std::string_view(event.signature),
                      std::string_view(event.module), std::string_view(event.file), event.line,
                      std::string_view(rows[i].note));
  });
}

Result<bool> ChunkSender::ConfirmClasses(const Database& database) {
  for (const auto& [day, ids] : std::exchange(unconfirmed_classes_, {})) {
    WEFT_TRY_VALUE(rows, database.client().Select(fmt::format(
                             "SELECT uniqExact(class) FROM {} WHERE day = toDate({}) AND {}",
                             database.NameOf(Table::kClasses), day, clickhouse::In("class", ids))));
    if (rows.Next() && rows.Number() == ids.size()) continue;
    sent_classes_.clear();
    return false;
  }
  return true;
}

SentChunk ChunkSender::Send(const ChunkFile& file, ctf::Trace& trace, const LoadPlan& plan,
                            uint64_t min_duration) {
  Catalog& catalog = trace.catalog;
  const Load* const before = plan.before;
  const Window ends = plan.window.value_or(Window{catalog.start_time, catalog.end_time});
  const uint64_t start_clock = plan.window ? ends.since : file.start_clock;
  ChunkNames names(catalog);
  names.host = trace.chunks[0].host;
  names.trace = file.trace;
  names.finish = names.Wall(ends.until);
  names.day = static_cast<uint16_t>(names.finish / kDay);
  names.process_ids = ProcessIds(file, trace);
  SendClasses(names);
  SendThreads(names, uploader_);

  std::optional<DecodedState> carried;
  if (before != nullptr) carried = DecodeState(before->state, catalog, names);
  BatchSink sink{names, uploader_, min_duration};
  RowMaker rows(sink, carried ? std::move(carried->tallies) : Tallies());
  const analysis::Selection everything(catalog);
  analysis::CallBuilder builder(catalog, everything, rows);
  builder.Restore(carried ? std::move(carried->open) : analysis::OpenCalls());

  EventGate gate;
  gate.on_gap = [&](const Gap& gap) { return builder.OnGap(gap); };
  gate.on_events = [&](std::span<const Event> events) {
    builder.OnEvents(events);
    builder.ForgetIdleThreads();
    rows.ForgetIdleThreads();
    return !uploader_.failure() && !patience_.is_stopping();
  };
  Load load = Read(trace, plan, gate);
  builder.Settle(ends.until);
  rows.Flush();
  load.state = EncodeState(builder.Save(ends.until, start_clock), rows.tallies(), names);
  // What is still open shows as unfinished, until the next chunk says how it went on.
  sink.is_provisional = true;
  builder.Finish(ends.until);
  rows.Flush();

  ChunkCounts counts = rows.counts();
  for (const auto& batch : sink.batches) {
    if (batch->table == Table::kCalls && !batch->is_provisional) counts.call_rows += batch->rows;
  }
  load.trace = file.trace;
  load.chunk = file.chunk;
  load.start_clock = start_clock;
  load.min_duration = min_duration;
  load.follows = carried ? before->chunk : 0;
  load.follows_hash = before != nullptr ? before->state_hash : 0;
  load.state_hash = Hash(load.state);
  load.day = names.day;
  load.host = names.host;
  load.folder = file.folder;
  load.start = names.Wall(ends.since);
  load.finish = names.finish;
  load.lost = counts.lost;
  load.batches = std::move(sink.batches);
  return {std::move(load), counts};
}

}  // namespace weft::fleet
