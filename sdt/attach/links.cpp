#include "attach/links.h"

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <algorithm>

#include "base/file.h"

namespace weft::attach {
namespace {

constexpr size_t kMaxClosingThreads = 64;
constexpr size_t kMaxWaiting = 512;

// bpf_attr's link_create, which older headers have without the last members.
struct LinkRequest {
  uint32_t program;
  uint32_t target;
  uint32_t type;
  uint32_t flags;
  uint64_t path_or_cookie;
  uint64_t offsets;
  uint64_t semaphores;
  uint64_t cookies;
  uint32_t count;
  uint32_t multi_flags;
  int32_t pid;
  uint32_t padding;
};

ScopedFd CreateLink(const LinkRequest& request) {
  return ScopedFd(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request)));
}

uint64_t Cookie(uint32_t slot, const Probe& probe) { return uint64_t{slot} << 32 | probe.site; }

ScopedFd OpenPerfLink(int program, const std::string& path, const Probe& probe, uint32_t slot,
                      pid_t pid) {
  static const uint32_t type = std::strtoul(
      ReadFile("/sys/bus/event_source/devices/uprobe/type").value_or("").c_str(), nullptr, 10);
  // The event has 32 bits for a semaphore, and the kernel would write wherever those lead.
  errno = EINVAL;
  if (probe.semaphore > UINT32_MAX) return {};
  perf_event_attr attributes{
      .type = type, .size = sizeof attributes, .config = probe.semaphore << 32};
  attributes.uprobe_path = reinterpret_cast<uintptr_t>(path.c_str());
  attributes.probe_offset = probe.offset;
  const ScopedFd event(
      static_cast<int>(syscall(SYS_perf_event_open, &attributes, pid != 0 ? pid : -1,
                               pid != 0 ? -1 : 0, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event) return {};
  return CreateLink({static_cast<uint32_t>(program), static_cast<uint32_t>(event.get()),
                     BPF_PERF_EVENT, 0, Cookie(slot, probe)});
}

bool IsAboutInstruction(int error) {
  constexpr int kNotSupported = 524;  // The kernel's own ENOTSUPP.
  return error == kNotSupported || error == EOPNOTSUPP || error == ENOEXEC || error == EINVAL;
}

}  // namespace

ScopedFd OpenMultiLink(int program, const std::string& path, std::span<const Probe> probes,
                       uint32_t slot, pid_t pid) {
  std::vector<uint64_t> offsets, semaphores, cookies;
  for (const Probe& probe : probes) {
    offsets.push_back(probe.offset);
    semaphores.push_back(probe.semaphore);
    cookies.push_back(Cookie(slot, probe));
  }
  const auto address = [](const auto& holder) {
    return reinterpret_cast<uintptr_t>(holder.data());
  };
  return CreateLink({static_cast<uint32_t>(program), 0, kMultiLinkType, 0, address(path),
                     address(offsets), address(semaphores), address(cookies),
                     static_cast<uint32_t>(probes.size()), 0, pid});
}

Result<Link> OpenLink(int program, bool is_multi, const std::string& path,
                      std::span<const Probe> probes, uint32_t slot, pid_t pid) {
  Link link;
  // One refusal fails them all, so those are halved until it stands alone.
  for (std::vector<std::span<const Probe>> pending = {probes}; !pending.empty();) {
    const std::span<const Probe> some = pending.back();
    pending.pop_back();
    if (some.empty()) continue;
    if (is_multi || some.size() == 1) {
      ScopedFd opened = is_multi ? OpenMultiLink(program, path, some, slot, pid)
                                 : OpenPerfLink(program, path, some[0], slot, pid);
      if (opened) {
        link.descriptors.push_back(std::move(opened));
        continue;
      }
      if (errno == EMFILE)
        return FailErrno(
            "each probe takes a descriptor; probe fewer functions, or raise `ulimit -n`");
      if (errno == EACCES || errno == EPERM) return FailErrno("this kernel lets only root attach");
      if (!IsAboutInstruction(errno)) return FailErrno("the kernel refuses");
    }
    if (some.size() == 1) {
      link.refused.push_back(some[0].site);
    } else {
      pending.push_back(some.subspan(some.size() / 2));
      pending.push_back(some.first(some.size() / 2));
    }
  }
  return link;
}

LinkCloser::~LinkCloser() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void LinkCloser::Close(Link link) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return waiting_.size() < kMaxWaiting; });
  std::ranges::move(link.descriptors, std::back_inserter(waiting_));
  try {
    while (threads_.size() < std::min(kMaxClosingThreads, waiting_.size() + closing_))
      threads_.emplace_back(&LinkCloser::Work, this);
  } catch (const std::system_error&) {
    if (threads_.empty()) waiting_.clear();  // So this one closes them.
  }
  changed_.notify_all();
}

void LinkCloser::Wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return waiting_.empty() && closing_ == 0; });
}

void LinkCloser::Work() {
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [this] { return is_ending_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    ScopedFd descriptor = std::move(waiting_.front());
    waiting_.pop_front();
    ++closing_;
    lock.unlock();
    descriptor.Close();
    lock.lock();
    if (--closing_ == 0 || waiting_.size() + 1 >= kMaxWaiting) changed_.notify_all();
  }
}

}  // namespace weft::attach
