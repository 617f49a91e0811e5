// Gathers calls' rows, and sends them in the order of their table.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fleet-load/batch_sink.h"
#include "fleet-load/carried_state.h"
#include "fleet/flat_values.h"

namespace weft::fleet {

class CallRows {
 public:
  explicit CallRows(BatchSink& sink);

  // The call is stack.back(). `flags` are those that the call itself does not show.
  void Add(const analysis::Thread& thread, std::span<const analysis::Call> stack, uint32_t build,
           uint8_t flags, std::span<const Tally> callees);
  void Flush();

 private:
  enum Part : uint8_t { kArgs, kResult, kEntryBody, kExitBody, kCallees, kPartCount };

  struct Row {
    uint64_t start;
    uint64_t duration;
    uint64_t self;
    uint64_t nested;
    uint64_t earlier;
    uint64_t earlier_self;
    uint64_t age;
    uint32_t process;
    int32_t tid;
    uint32_t function;
    uint32_t caller;
    uint32_t build;
    uint32_t entry_class;
    uint32_t exit_class;
    uint32_t depth;
    std::array<uint32_t, kPartCount + 1> bounds;  // Of its parts, in `texts_`.
    uint8_t outcome;
    uint8_t flags;
  };

  BatchSink& sink_;
  std::vector<uint32_t> functions_by_id_;
  FlatWriter flat_;
  std::vector<Row> rows_;
  std::string texts_;
  size_t other_bytes_ = 0;  // What the block will take beside `texts_`.
};

}  // namespace weft::fleet
