// What `tracectl print` shows.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/selection.h"
#include "analysis/text_output.h"
#include "schema/value.h"

namespace weft::analysis {

class EventPrinter : public EventVisitor {
 public:
  // In JSON every line is an event, so gaps are described to `report_gap` instead.
  EventPrinter(const Catalog& catalog, const Selection& selection, bool json, TextOutput& out,
               std::function<void(std::string_view)> report_gap);

  bool OnEvents(std::span<const Event> events) override;
  bool OnGap(const Gap& gap) override;

 private:
  // The parts of a line that are the same for all events of a class.
  struct ClassText {
    std::string name;
    std::string suffix;
  };

  const std::string& ThreadText(const Event& event);

  const Catalog& catalog_;
  const Selection& selection_;
  bool json_;
  TextOutput& out_;
  std::function<void(std::string_view)> report_gap_;
  std::vector<ClassText> classes_;
  struct {
    uint32_t process = kAnyProcess;
    int32_t tid = 0;
    std::string text;
  } recent_threads_[16];
  DecodedEvent decoded_;
  std::string incomplete_;
};

}  // namespace weft::analysis
