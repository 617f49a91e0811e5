// What the HTML page shows. page/data.d.ts describes the JSON that this becomes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "export/stack_tree.h"

namespace weft::exporting {

inline constexpr size_t kMaxPageSize = 19'000'000;
inline constexpr uint32_t kActivityBins = 600;
inline constexpr uint32_t kBucketsPerDoubling = 3;

// Times are since the trace's start. Text is printable, and of limited length.
struct PageFunction {
  std::string name;
  std::string signature;
  std::string place;
  bool outside = false;
  bool is_used = false;  // Whether any of its calls was exported.
  uint64_t calls = 0;
  uint64_t throws = 0;
  uint64_t total = 0;
  uint64_t self = 0;
  uint64_t inexact = 0;
  uint64_t timed = 0;
  uint64_t p50 = 0;
  uint64_t p99 = 0;
  uint64_t max = 0;
  std::vector<uint64_t> buckets;
};

struct PageThread {
  std::string name;
  int32_t pid = 0;
  int32_t tid = 0;
  uint64_t calls = 0;
  uint64_t events = 0;
  std::vector<std::pair<uint32_t, uint32_t>> activity;  // A bin and its count.
};

struct PageCall {
  uint64_t start = 0;
  uint64_t duration = 0;
  uint64_t self = 0;
  uint64_t order = 0;  // Of its end. It identifies the call, and is larger for a caller.
  uint32_t thread = 0;
  uint32_t depth = 0;
  uint32_t function = 0;
  bool threw = false;
  bool inexact = false;
  std::string arguments;  // One to a line.
  std::string result;
  std::string remark;

  // A caller ranks above its callees.
  std::pair<uint64_t, uint64_t> rank() const { return {duration, order}; }
};

struct PageSlowCall {
  PageCall call;
  std::vector<uint32_t> callers;  // Functions, nearest first.
};

struct PageEvent {
  uint64_t time = 0;
  uint32_t thread = 0;
  std::string name;
  std::string fields;
};

struct PageGap {
  int32_t pid = 0;  // 0 for every process.
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t lost = 0;
};

struct PageData {
  std::string title;
  std::string recorded;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t lost = 0;
  uint64_t call_count = 0;
  uint64_t stretch_count = 0;  // Each piece of a resumed call counts.
  uint64_t event_count = 0;
  std::vector<std::string> notes;
  std::vector<PageFunction> functions;
  std::vector<PageThread> threads;
  std::vector<PageCall> longest;  // In falling rank.
  std::vector<PageSlowCall> slowest;
  std::vector<PageEvent> events;
  std::vector<PageGap> gaps;
  bool gaps_joined = false;
  StackTree flame;  // A node's function may be beyond `functions`: it is then not shown.
  bool flame_pruned = false;
};

// The whole page, with as much of `data` as fits in `size_limit`, and notes on the rest.
std::string RenderPage(const PageData& data, size_t size_limit = kMaxPageSize);

}  // namespace weft::exporting
