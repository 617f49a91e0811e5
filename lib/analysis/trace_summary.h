// What `tracectl info` shows.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analysis/selection.h"
#include "analysis/text_output.h"
#include "ctf/trace.h"

namespace weft::analysis {

// Counts the selected events, and then describes the trace.
class TraceSummary : public EventVisitor {
 public:
  TraceSummary(const ctf::Trace& trace, const Selection& selection);

  bool OnEvents(std::span<const Event> events) override;
  bool OnGap(const Gap& gap) override;

  void Show(TextOutput& out) const;
  void ShowJson(TextOutput& out) const;
  // Each kind of event that was counted, with its fields, the most frequent first.
  void ShowEvents(bool json, TextOutput& out) const;

 private:
  struct ProcessCounts {
    std::map<int32_t, uint64_t> threads;
    uint64_t lost = 0;

    uint64_t events() const;
  };

  std::vector<uint32_t> ShownProcesses() const;
  void ShowProcess(uint32_t index, TextOutput& out) const;
  void AppendProcessJson(uint32_t index, std::string& out) const;
  uint64_t EventCount() const;

  const ctf::Trace& trace_;
  const Catalog& catalog_;
  const Selection& selection_;
  std::vector<uint64_t> class_counts_;
  std::vector<ProcessCounts> processes_;
  uint64_t lost_ = 0;
  uint64_t gaps_ = 0;
};

// "exited with 3", "was killed by SIGSEGV" and so on.
std::string ProcessEnding(const Catalog& catalog, uint32_t process);

}  // namespace weft::analysis
