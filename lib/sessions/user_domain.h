// Compiled-in probes: each channel holds a slot in every process that it tracks.
#pragma once

#include "control/messages.h"
#include "discovery/process_table.h"
#include "recording/hardware.h"
#include "sessions/domain.h"

namespace weft::sessions {

class UserDomain final : public DomainDriver {
 public:
  // Gives the trace hardware that is in use, or null.
  using OpenHardware = std::function<Result<std::unique_ptr<recording::Hardware>>()>;

  UserDomain(discovery::ProcessTable& processes, recording::ModuleFinder& finder,
             OpenHardware open_hardware = {})
      : processes_(processes),
        open_hardware_(std::move(open_hardware)),
        options_{.module_finder = &finder},
        catalog_(options_) {}

  Result<std::vector<std::string>> CheckRule(const control::RuleConfig& rule) override;
  bool ForEachEvent(const control::RuleConfig& rule,
                    const std::function<bool(const EventClass&)>& is_enough) override;
  Result<> CheckContext(ContextType type) const override;
  Result<std::unique_ptr<ChannelSource>> Start(const ChannelSetup& setup) override;

  // The probes of each running process.
  std::vector<control::ProcessListing> List();

 private:
  void ForEachModule(
      const std::function<void(const discovery::Process&, const recording::Module&)>& visit);

  discovery::ProcessTable& processes_;
  OpenHardware open_hardware_;
  recording::Options options_;  // Selects nothing.
  recording::ModuleCatalog catalog_;
  uint64_t looked_time_ = 0;
  int channel_count_ = 0;
};

}  // namespace weft::sessions
