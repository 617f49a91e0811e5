// Gathers the rows of plain events and of losses.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fleet-load/batch_sink.h"
#include "fleet/flat_values.h"

namespace weft::fleet {

class EventRows {
 public:
  explicit EventRows(BatchSink& sink) : sink_(sink), names_(sink.names.class_ids.size()) {}

  void Add(std::span<const analysis::Call> stack, const Event& event);
  void Add(const Gap& gap);
  void Flush();

  uint64_t events() const { return events_; }
  uint64_t lost() const { return lost_; }

 private:
  struct Row {
    uint64_t time;
    uint32_t process;
    int32_t tid;
    uint32_t class_index;
    uint32_t caller;
    uint32_t fields_start;
    uint32_t fields_size;
  };

  void FlushEvents();
  void FlushLosses();

  BatchSink& sink_;
  std::vector<std::string> names_;  // By class, once it has been met.
  FlatWriter flat_;
  std::vector<Row> rows_;
  std::string fields_;
  size_t other_bytes_ = 0;  // What the block will take beside `fields_`.
  std::vector<Gap> gaps_;
  uint64_t events_ = 0;
  uint64_t lost_ = 0;
};

}  // namespace weft::fleet
