#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <unordered_map>

#include "schema/trace_sink.h"

namespace weft::store {

// What has been said of the processes that may still have events, so that it can be said again.
class ProcessTable {
 public:
  struct Entry {
    ProcessInfo info;
    std::deque<std::pair<int32_t, std::string>> threads;  // The last to be named.
  };

  void Declare(const ProcessInfo& process) { entries_[process.index].info = process; }
  void Release(uint32_t process) { entries_.erase(process); }
  void NameThread(uint32_t process, int32_t tid, const std::string& name) {
    const auto found = entries_.find(process);
    if (found == entries_.end()) return;
    auto& threads = found->second.threads;
    std::erase_if(threads, [tid](const auto& thread) { return thread.first == tid; });
    if (threads.size() == kMaxThreads) threads.pop_front();
    threads.emplace_back(tid, name);
  }

  const std::unordered_map<uint32_t, Entry>& entries() const { return entries_; }

 private:
  static constexpr size_t kMaxThreads = 4096;

  std::unordered_map<uint32_t, Entry> entries_;
};

}  // namespace weft::store
