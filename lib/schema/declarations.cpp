#include "schema/declarations.h"

#include <sys/wait.h>

#include <algorithm>

namespace weft {

uint32_t Declarations::ClassId(const EventClass& event) {
  std::string name = event.Name();
  const auto [first, last] = classes_.equal_range(name);
  const auto same =
      std::find_if(first, last, [&](const auto& known) { return known.second.second == event; });
  if (same != last) return same->second.first;
  const auto id = static_cast<uint32_t>(classes_.size());
  (void)sink_.DeclareClass(id, event);
  classes_.emplace(std::move(name), std::pair(id, event));
  return id;
}

void Declarations::ClaimCalls(const EventClass& event, uint32_t channel) {
  if (event.role != EventRole::kEntry || has_shared_calls_) return;
  has_shared_calls_ = channels_.try_emplace(event.span_id, channel).first->second != channel;
  if (!has_shared_calls_) return;
  (void)sink_.AddNotice(fmt::format(
      "two channels have recorded {}; a call that both took is counted twice, with wrong times, so "
      "exclude it from one of them",
      event.subject));
}

uint32_t Declarations::BeginProcess(int32_t pid, ProcessInfo process) {
  const auto [running, is_new] = running_.try_emplace(pid, next_index_);
  if (is_new) {
    process.index = next_index_++;
    (void)sink_.DeclareProcess(process);
    images_.emplace(running->second, Image{pid, std::move(process)});
  }
  ++images_.at(running->second).sources;
  return running->second;
}

void Declarations::EndProcess(uint32_t index, uint64_t time, std::optional<int> wait_status) {
  Image& image = images_.at(index);
  ProcessInfo& info = image.info;
  if (info.end_time && (!wait_status || info.exit_code || info.signal)) return;
  if (!info.end_time) {
    info.end_time = time;
    running_.erase(image.pid);
  }
  if (wait_status && WIFEXITED(*wait_status)) info.exit_code = WEXITSTATUS(*wait_status);
  if (wait_status && WIFSIGNALED(*wait_status)) info.signal = WTERMSIG(*wait_status);
  (void)sink_.DeclareProcess(info);
}

void Declarations::LeaveProcess(uint32_t index, uint64_t time) {
  Image& image = images_.at(index);
  if (image.sources != 1 || image.info.end_time) return;
  image.info.untraced_time = time;
  (void)sink_.DeclareProcess(image.info);
}

void Declarations::ReleaseProcess(uint32_t index) {
  Image& image = images_.at(index);
  if (--image.sources != 0) return;
  if (!image.info.end_time) running_.erase(image.pid);
  images_.erase(index);
  sink_.ReleaseProcess(index);
}

}  // namespace weft
