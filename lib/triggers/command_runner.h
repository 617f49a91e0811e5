// Runs triggers' commands, a few at a time, and never waits for one.
#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace weft::triggers {

class CommandRunner {
 public:
  static constexpr size_t kMaxRunning = 16;
  static constexpr size_t kMaxWaiting = 1024;

  struct Job {
    std::string trigger;
    std::string command;  // For /bin/sh. Nothing is ever added to it.
    std::string folder;
    std::vector<std::string> variables;
  };

  explicit CommandRunner(std::function<void(const std::string&, const std::string&)> on_failure)
      : on_failure_(std::move(on_failure)) {}

  bool HasRoom() const { return waiting_.size() < kMaxWaiting; }
  void Add(Job job) { waiting_.push_back(std::move(job)); }
  // Those of its commands that have not started.
  void Drop(const std::string& trigger) {
    std::erase_if(waiting_, [&trigger](const Job& job) { return job.trigger == trigger; });
  }
  // Notes those that have ended, and starts others.
  void Tick();

 private:
  void Start(Job job);

  std::function<void(const std::string& trigger, const std::string& why)> on_failure_;
  std::deque<Job> waiting_;
  std::map<pid_t, std::string> running_;
};

}  // namespace weft::triggers
