// The selectors that every reader shares, bound to one trace.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "ctf/event_reader.h"
#include "filter/event_filter.h"
#include "schema/catalog.h"
#include "schema/event.h"
#include "schema/event_selector.h"

namespace weft::analysis {

// As the user typed them. What is empty selects everything.
struct Selectors {
  EventSelector events;
  std::optional<filter::Expression> filter;
  std::vector<int32_t> pids;
  std::vector<int32_t> tids;
  std::string since;
  std::string until;
};

class Selection {
 public:
  // Selects everything.
  explicit Selection(const Catalog& catalog) : catalog_(&catalog) {}
  // `catalog` must outlive the selection.
  static Result<Selection> Bind(const Selectors& selectors, const Catalog& catalog);

  // The times and processes, which the reader applies itself.
  const ctf::ReadOptions& read_options() const { return read_options_; }

  // Whether -e, -x, --tid and --filter all take the event.
  bool Takes(const Event& event) const {
    return TakesClass(event.class_index) && TakesThread(event.tid) &&
           (filters_.empty() || PassesFilter(event));
  }
  bool TakesClass(uint32_t index) const { return index >= left_out_.size() || !left_out_[index]; }
  bool TakesThread(int32_t tid) const;
  bool has_filter() const { return !filters_.empty(); }
  bool PassesFilter(const Event& event) const;

  // Lines that say which selectors can match nothing in this trace.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void BindClasses(const Selectors& selectors);
  void BindProcesses(const std::vector<int32_t>& pids);

  const Catalog* catalog_;
  ctf::ReadOptions read_options_;
  std::vector<uint8_t> left_out_;             // By class index.
  std::vector<filter::EventFilter> filters_;  // The same.
  std::vector<int32_t> tids_;
  std::vector<std::string> warnings_;
};

}  // namespace weft::analysis
