#include "tracectl/record_output.h"

#include <algorithm>

#include "ctf/output_folder.h"
#include "ctf/trace_writer.h"
#include "net/address.h"
#include "store/store.h"
#include "tracectl/relay_options.h"

namespace weft::tracectl {

std::vector<Option> RecordOutput::Around(std::vector<Option> others) {
  others.insert(
      others.begin(),
      TextOption("-o,--output", "DIR",
                 "Where to write; an older trace there moves to DIR.old (weft.trace). Or a "
                 "relay: net://HOST[/NAME]",
                 location_));
  others.push_back(LiveOption(relay_));
  std::ranges::move(RelayOptions(relay_), std::back_inserter(others));
  return others;
}

Result<std::unique_ptr<TraceSink>> RecordOutput::Open(
    uint64_t start_time, const std::vector<std::string>& words, bool may_block, bool must_block,
    std::function<void(const std::string&)> report) {
  if (!net::IsRelayUrl(location_)) {
    if (const auto settings = net::RelaySettings(relay_);
        !settings.empty() || relay_.live_timer_us > 0) {
      return Fail("--{} is for a relay; give -o net://HOST",
                  settings.empty() ? "live" : settings.begin()->first);
    }
    WEFT_TRY(ctf::PrepareOutputFolder(location_));
    return ctf::CreateTraceWriter(location_, start_time);
  }
  relay_.url = location_;
  // A relay on this machine is as a disk is. For a network, nobody waits unasked.
  if (may_block && net::IsOnThisMachine(relay_)) relay_.waiting = net::Waiting::kWhileFast;
  if (must_block) relay_.waiting = net::Waiting::kWhileMoving;
  WEFT_TRY_VALUE(url, net::ParseUrl(location_));
  const std::string path = !url.path.empty() ? url.path : words.empty() ? "" : words[0];
  const std::string name = path.substr(path.rfind('/') + 1);
  return net::RecordToRelay(relay_, store::CheckName(name) ? name : "record", start_time,
                            std::move(report), location_);
}

}  // namespace weft::tracectl
