// For tests: the events of a made-up program.
#pragma once

#include <string>
#include <vector>

#include "analysis/call_builder.h"
#include "ctf/trace_fixture.h"

namespace weft::analysis {

class CallScript {
 public:
  static constexpr uint32_t kRoles = 6;

  CallScript() {
    catalog.processes.push_back({.pid = 1});
    catalog.classes.push_back({.provider = "app", .subject = "note"});
  }

  // Declares a function with one field, `x`, in each event. Returns its number.
  uint32_t Declare(const std::string& name, SpanKind span = SpanKind::kFunction) {
    const uint32_t function = (catalog.classes.size() - 1) / kRoles;
    for (uint32_t role = 1; role <= kRoles; ++role) {
      catalog.classes.push_back(
          {.provider = "app",
           .subject = name,
           .role = static_cast<EventRole>(role),
           .span = span,
           .span_id = function,
           .symbol_key = function + 1,
           .fields = {{role == 2 ? "retval" : "x", "", {.kind = ValueKind::kInteger, .size = 8}}}});
    }
    return function;
  }

  // Each event comes 10 ns after the one before.
  void Add(EventRole role, uint32_t function, uint32_t frame, uint64_t x = 0) {
    const bool is_plain = role == EventRole::kPlain;
    events.push_back({now += 10, is_plain ? 0 : function * kRoles + static_cast<uint32_t>(role), 0,
                      tid, frame, is_plain ? "" : ctf::Raw(x)});
  }
  void Enter(uint32_t f, uint32_t frame, uint64_t x = 0) { Add(EventRole::kEntry, f, frame, x); }
  void Return(uint32_t f, uint32_t frame, uint64_t x = 0) { Add(EventRole::kReturn, f, frame, x); }
  void Jump(uint32_t f, uint32_t frame, uint32_t callee) {
    Add(EventRole::kTailReturn, f, frame, uint64_t{callee + 1} << 8 | 1);
  }
  void Leaf(uint32_t f, uint32_t frame) {
    Enter(f, frame);
    Return(f, frame);
  }

  // Gives the builder at most `batch` events at a time.
  void Play(CallVisitor& visitor, const Selectors& selectors = {}, size_t batch = SIZE_MAX) const {
    const Selection selection = Selection::Bind(selectors, catalog).value();
    CallBuilder builder(catalog, selection, visitor);
    std::vector<Event> pending;
    auto gap = gaps.begin();
    for (const ctf::TestEvent& e : events) {
      if (pending.size() == batch || (gap != gaps.end() && gap->begin_time < e.time)) {
        builder.OnEvents(std::exchange(pending, {}));
      }
      for (; gap != gaps.end() && gap->begin_time < e.time; ++gap) builder.OnGap(*gap);
      pending.push_back({e.time, reinterpret_cast<const uint8_t*>(e.body.data()),
                         static_cast<uint32_t>(e.body.size()), e.class_id, e.process, e.tid,
                         e.frame});
    }
    builder.OnEvents(pending);
    for (; gap != gaps.end(); ++gap) builder.OnGap(*gap);
    builder.Finish(now);
  }

  Catalog catalog;
  std::vector<ctf::TestEvent> events;
  std::vector<Gap> gaps;
  uint64_t now = 0;
  int32_t tid = 1;
};

}  // namespace weft::analysis
