#include "fleet-load/carried_state.h"

#include <algorithm>

#include "clickhouse/native_block.h"
#include "fleet/callee_list.h"
#include "fleet/identity.h"
#include "schema/event_shape.h"

namespace weft::fleet {
namespace {

using analysis::Call;
using analysis::OpenCalls;
using analysis::Strand;

constexpr std::string_view kMagic = "WFOC\1";  // With the version.

// One trace can hold a class in two builds.
uint64_t ClassKey(const ChunkNames& names, uint32_t index) {
  return Hash(names.catalog.classes[index].build, names.class_ids[index]);
}

// The members of a call that are stored as they are.
template <typename SomeCall, typename Visit>
void VisitNumbers(SomeCall& c, Visit visit) {
  std::apply([&](auto&... members) { (visit(members), ...); },
             std::tie(c.begin, c.end, c.child_time, c.recursive_time, c.first_begin, c.earlier_time,
                      c.earlier_self, c.frame, c.outcome, c.resumed, c.tail_called, c.was_left,
                      c.state.starts_stack));
}

class Writer {
 public:
  explicit Writer(const ChunkNames& names) : names_(names) {}

  std::string Write(const OpenCalls& open, const Tallies& tallies) {
    Number(open.gap_end_for_all);
    Number(open.processes.size());
    for (const OpenCalls::OfProcess& process : open.processes) WriteProcess(process);
    Number(open.threads.size());
    const std::vector<Tally> none;
    for (const OpenCalls::OfThread& saved : open.threads) {
      const auto found = tallies.find(saved.thread.index);
      WriteThread(saved, found != tallies.end() ? found->second : none);
    }
    return std::move(out_);
  }

 private:
  void Number(uint64_t number) { clickhouse::AppendVarint(out_, number); }
  void Text(std::string_view text) {
    Number(text.size());
    out_ += text;
  }

  void WriteProcess(const OpenCalls::OfProcess& process) {
    const ProcessInfo& info = names_.catalog.processes[process.process];
    Number(names_.process_ids[process.process]);
    Number(static_cast<uint32_t>(info.pid));
    Text(info.name);
    Number(process.gap_end);
    Number(process.coroutines.size());
    for (const auto& [address, strand] : process.coroutines) {
      Number(address);
      WriteStrand(strand);
    }
    Number(process.strands.size());
    for (const Strand& strand : process.strands) WriteStrand(strand);
  }

  void WriteThread(const OpenCalls::OfThread& saved, const std::vector<Tally>& tallies) {
    Number(names_.process_ids[saved.thread.process]);
    Number(static_cast<uint32_t>(saved.thread.tid));
    Number(saved.thread.first_time);
    Number(saved.thread.last_time);
    Number(static_cast<uint64_t>(saved.pending));
    Number(saved.tail_callee);
    WriteStrand(saved.stack);
    Number(tallies.size());
    for (const Tally& tally : tallies) {
      Number(names_.function_ids[tally.key]);
      Number(tally.count);
      Number(tally.time);
    }
  }

  void WriteStrand(const Strand& strand) {
    Number(strand.is_fiber ? 1 : 0);
    Number(strand.calls.size());
    for (const Call& call : strand.calls) {
      Number(names_.function_ids[call.function]);
      Number(call.has_entry() ? ClassKey(names_, call.entry_class) : 0);
      Text({reinterpret_cast<const char*>(call.arguments.data()), call.arguments.size()});
      // The state must not depend on --min-duration.
      Number(call.tag & ~kHasKeptCallee);
      VisitNumbers(call, [this](auto member) { Number(static_cast<uint64_t>(member)); });
    }
  }

  const ChunkNames& names_;
  std::string out_{kMagic};
};

class Reader {
 public:
  Reader(std::string_view in, Catalog& catalog, ChunkNames& names)
      : in_(in), catalog_(catalog), names_(names) {
    for (uint32_t i = 0; i < names.class_ids.size(); ++i) classes_.emplace(ClassKey(names, i), i);
    for (uint32_t i = 0; i < names.function_ids.size(); ++i)
      functions_.emplace(names.function_ids[i], i);
    for (uint32_t i = 0; i < names.process_ids.size(); ++i)
      processes_.emplace(names.process_ids[i], i);
  }

  std::optional<DecodedState> Read() {
    DecodedState state;
    state.open.gap_end_for_all = Number();
    Repeat([&] { state.open.processes.push_back(ReadProcess()); });
    Repeat([&] { ReadThread(state); });
    if (!is_sound_) return std::nullopt;
    return state;
  }

 private:
  using Indexes = std::unordered_map<uint64_t, uint32_t>;

  void Require(bool condition) { is_sound_ = is_sound_ && condition; }

  uint64_t Number() {
    uint64_t number = 0;
    Require(TakeVarint(in_, number));
    return number;
  }

  std::string_view Text() {
    const uint64_t size = Number();
    Require(size <= in_.size());
    const std::string_view text = in_.substr(0, size);
    in_.remove_prefix(text.size());
    return text;
  }

  uint32_t Find(const Indexes& indexes, uint64_t id) {
    const auto found = indexes.find(id);
    Require(found != indexes.end());
    return is_sound_ ? found->second : 0;
  }

  template <typename ReadOne>
  void Repeat(ReadOne read_one) {
    for (uint64_t count = Number(); count > 0 && is_sound_; --count) read_one();
  }

  OpenCalls::OfProcess ReadProcess() {
    const uint64_t id = Number();
    ProcessInfo info{.index = static_cast<uint32_t>(catalog_.processes.size()),
                     .pid = static_cast<int32_t>(Number()),
                     .name = std::string(Text())};
    const auto [known, is_new] = processes_.try_emplace(id, info.index);
    if (is_new) {
      catalog_.processes.push_back(std::move(info));
      names_.process_ids.push_back(id);
    }
    OpenCalls::OfProcess process{known->second, Number()};
    const auto read_parked = [this] {
      Strand strand = ReadStrand();
      Require(!strand.calls.empty());
      return strand;
    };
    Repeat([&] {
      const uint64_t address = Number();
      process.coroutines.emplace_back(address, read_parked());
    });
    Repeat([&] { process.strands.push_back(read_parked()); });
    return process;
  }

  void ReadThread(DecodedState& state) {
    const analysis::Thread thread{static_cast<uint32_t>(state.open.threads.size()),
                                  Find(processes_, Number()), static_cast<int32_t>(Number()),
                                  Number(), Number()};
    const auto pending = static_cast<analysis::Pending>(Number());
    const auto tail_callee = static_cast<uint32_t>(Number());
    state.open.threads.push_back({thread, ReadStrand(), pending, tail_callee});
    Require(pending != analysis::Pending::kTailCall ||
            !state.open.threads.back().stack.calls.empty());
    Repeat([&] {
      state.tallies[thread.index].push_back({Find(functions_, Number()), Number(), Number()});
    });
  }

  Strand ReadStrand() {
    const bool is_fiber = Number() != 0;
    std::vector<Call> calls;
    Repeat([&] {
      Call& call = calls.emplace_back();
      call.function = Find(functions_, Number());
      if (const uint64_t key = Number(); key != 0) call.entry_class = Find(classes_, key);
      const std::string_view body = Text();
      call.arguments = {reinterpret_cast<const uint8_t*>(body.data()), body.size()};
      if (is_sound_ && call.has_entry()) {
        const uint8_t* const end = std::to_address(call.arguments.end());
        Require(EventShape(catalog_.classes[call.entry_class]).Skip(call.arguments.data(), end) ==
                end);
      }
      call.tag = Number();
      VisitNumbers(call, [this]<typename T>(T& member) { member = static_cast<T>(Number()); });
      call.state.passed_filter = true;
    });
    Strand strand(calls);
    strand.is_fiber = is_fiber;
    return strand;
  }

  std::string_view in_;
  Catalog& catalog_;
  ChunkNames& names_;
  Indexes classes_;
  Indexes functions_;
  Indexes processes_;
  bool is_sound_ = true;
};

}  // namespace

std::string EncodeState(const OpenCalls& open, const Tallies& tallies, const ChunkNames& names) {
  return Writer(names).Write(open, tallies);
}

std::optional<DecodedState> DecodeState(std::string_view bytes, Catalog& catalog,
                                        ChunkNames& names) {
  if (!bytes.starts_with(kMagic)) return std::nullopt;
  return Reader(bytes.substr(kMagic.size()), catalog, names).Read();
}

}  // namespace weft::fleet
