// What all formats share: which calls are written, and when that is known.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/call.h"
#include "analysis/function_table.h"
#include "export/export.h"
#include "export/stack_tree.h"
#include "schema/value.h"

namespace weft::exporting {

using analysis::Call;
using analysis::Thread;

// What these refer to outlives the exporter.
struct Job {
  const ctf::Trace& trace;
  const analysis::Selection& selection;
  const std::string& output;
  uint64_t min_duration = 0;
};

// What an exporter keeps beside each of the builder's open calls.
struct Level {
  uint64_t order = 0;       // Rises with every begin, end and event. It settles ties in time.
  uint64_t covered = 0;     // The time of the written calls within it.
  uint32_t depth = 0;       // How many of its callers are chosen.
  uint32_t node = 0;        // For Exporter::NodeOf.
  uint32_t node_epoch = 0;  //
  bool chosen = false;      // The selectors took it at its begin. --min-duration may yet drop it.
  bool begun = false;
};

// A call that has ended and is to be written. It is the last of both spans.
struct EndedCall {
  const Thread& thread;
  std::span<const Call> stack;
  std::span<Level> levels;
  uint64_t order;

  const Call& call() const { return stack.back(); }
  // Its time outside the written calls within it.
  uint64_t uncovered() const { return call().duration() - levels.back().covered; }
};

class Exporter : public analysis::CallVisitor {
 public:
  explicit Exporter(const Job& job);

  void OnBegin(const Thread& thread, std::span<const Call> stack, const Event* cause) final;
  void OnEnd(const Thread& thread, std::span<const Call> stack) final;
  void OnPlainEvent(const Thread& thread, std::span<const Call> stack, const Event& event) final;
  void OnGap(const Gap& gap) override;

  Result<Summary> Close();

 protected:
  // Comes before the call's end, but as late as that if the selectors need to see the whole call.
  virtual void WriteBegin(const Thread& /*thread*/, const Call& /*call*/, uint64_t /*order*/) {}
  virtual void WriteEnd(const EndedCall& ended) = 0;
  virtual void WriteEvent(const Thread& /*thread*/, const Event& /*event*/, uint64_t /*order*/) {}
  // The gaps of one process do not overlap here.
  virtual void WriteGap(const Gap& /*gap*/) {}
  // Returns the size of the output.
  virtual Result<uint64_t> Finish() = 0;

  const Job& job() const { return job_; }
  const Catalog& catalog() const { return job_.trace.catalog; }
  const analysis::FunctionTable& functions() const { return functions_; }
  const Summary& summary() const { return summary_; }
  const EventClass& ClassOfFunction(uint32_t function) const {
    return catalog().classes[functions_[function].class_index];
  }
  uint64_t SinceStart(uint64_t time) const { return time - std::min(time, catalog().start_time); }
  // Its own, or else its process's.
  std::string_view NameOf(const Thread& thread) const;

  // Each of these lasts until the next is called.
  std::span<const Value> Arguments(const Call& call);
  const Value* ResultOf(const Call& call);  // Null if there is none.
  std::span<const Value> Fields(const Event& event);
  // "retval", unless a parameter has that name.
  std::string_view ResultName(const Call& call) const;

  // The node of `tree` for the call under its chosen callers. Calls more than kMaxStackDepth deep
  // share one, whose function is kDeeper. After renumbering the tree, call ForgetNodes.
  static constexpr uint32_t kMaxStackDepth = 1000;
  static constexpr uint32_t kDeeper = UINT32_MAX;
  uint32_t NodeOf(const EndedCall& ended, StackTree& tree) const;
  void ForgetNodes() { ++node_epoch_; }

 private:
  void BeginCallers(const Thread& thread, std::span<const Call> stack, std::span<Level> levels);

  Job job_;
  analysis::FunctionTable functions_;
  std::vector<std::vector<Level>> levels_;  // By thread.
  std::map<uint32_t, Gap> open_gaps_;       // By process.
  DecodedEvent decoded_;
  Summary summary_;
  uint64_t order_ = 0;
  uint32_t node_epoch_ = 1;
};

// All that is unusual about a call, in words. Empty for one that simply returned.
std::string RemarkOn(const Call& call);

// "12 events lost"
std::string DescribeGap(const Gap& gap);

// What a reader of any export must know about the trace. Damage is known once it has been read.
std::vector<std::string> TraceNotices(const ctf::Trace& trace);

}  // namespace weft::exporting
