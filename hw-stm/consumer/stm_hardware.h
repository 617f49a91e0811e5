// A recorder's part when events go to the STM. It tells each process where to write, beats time for
// their marks, and leaves notes for the drain. It sees no event, unless it runs the model.
#pragma once

#include <unordered_map>

#include "consumer/state.h"
#include "model/model.h"
#include "recording/hardware.h"

namespace weft::stm {

class StmHardware final : public recording::Hardware {
 public:
  static Result<std::unique_ptr<StmHardware>> Start(const State& state, const Settings& settings);
  // Null unless `tracectl use-hardware stm` is in force.
  static Result<std::unique_ptr<StmHardware>> StartIfOn(const State& state);

  Result<std::unique_ptr<recording::HardwareWriter>> Open(const recording::Options& options,
                                                          Process process) override;
  std::string Describe() const override;
  // How to get a trace.
  std::string NextStep() const;

  // For the processes that are still to come.
  void SetGuaranteed(bool is_guaranteed) {
    settings_.choice.mode = is_guaranteed ? "guaranteed" : "invariant";
  }
  const Settings& settings() const { return settings_; }
  // How many events the processes have written so far.
  uint64_t sent() const { return sent_; }

 private:
  class Writer;

  StmHardware(State state, Settings settings, ScopedFd lock)
      : state_(std::move(state)), settings_(std::move(settings)), lock_(std::move(lock)) {}

  // What has gone wrong with the hardware since the last call, or empty.
  std::string FindTrouble(uint64_t now);

  State state_;
  Settings settings_;
  ScopedFd lock_;
  std::optional<Model> model_;
  std::unordered_map<uint64_t, uint64_t> schemas_;  // By recording::Module::key.
  uint64_t sent_ = 0;
  uint64_t next_check_ = 0;
  bool seemed_off_ = false;  // A drain turns it off for a moment.
};

}  // namespace weft::stm
