// The BPF program, loaded, with its tables and its ring.
#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>

#include "abi/read_plan.h"
#include "attach/kernel_features.h"
#include "attach/links.h"
#include "attach/program_tables.h"
#include "base/bytes.h"
#include "base/mapping.h"

struct bpf_object;

namespace weft::attach {

inline constexpr uint32_t kMaxSites = 1 << 18;
inline constexpr uint32_t kMaxSlots = 1 << 15;

class Program {
 public:
  // `ring_size` is rounded to a power of two. With `blocks`, gated threads wait before it is full.
  static Result<std::unique_ptr<Program>> Start(WeftSettings settings, uint64_t ring_size,
                                                bool blocks);

  // Most of the loading is the kernel clearing the ring and verifying the program, which a thread
  // waits for. Until this has been called, once, only the tables may be used.
  Result<> FinishLoading() { return loading_.get(); }

  // Returns its number. Sites are never removed.
  Result<uint32_t> AddSite(WeftSite site, std::span<const WeftFetch> fetches,
                           std::span<const abi::ReadStep> steps);
  WeftSite& site(uint32_t number) const {
    return reinterpret_cast<WeftSite*>(sites_.data())[number];
  }
  WeftSlot& slot(uint32_t number) const {
    return reinterpret_cast<WeftSlot*>(slots_.data())[number];
  }
  volatile __u64* controls() const { return reinterpret_cast<volatile __u64*>(controls_.data()); }
  // Returns whether the program can read it.
  bool NeedThreadPointer() const;

  Result<Link> Attach(const std::string& path, std::span<const Probe> probes, uint32_t slot,
                      pid_t pid) const;
  // The sites that `controls` names then run for the processes that are tracked.
  Result<Link> AttachToSystemCalls();
  // A slot of 0 ends it.
  void Track(pid_t pid, uint32_t slot);

  // Passes on the records that are there now, and returns their bytes. With `waits`, also those
  // behind one that is being written.
  uint64_t Drain(bool waits, const std::function<void(Bytes)>& visit);
  uint64_t waiting_bytes() const;
  uint64_t ring_size() const { return ring_size_; }

 private:
  using Object = std::unique_ptr<bpf_object, void (*)(bpf_object*)>;

  Program() = default;
  Result<Object> LoadObject(bool for_system_calls) const;
  Result<> MakeTable(Mapping& table, const char* name, uint32_t entry_size, uint32_t count);
  Result<> LoadProbes(std::future<Result<ScopedFd>> new_ring);

  KernelFeatures features_;
  WeftSettings settings_{};
  uint64_t ring_size_ = 0;
  std::map<std::string_view, ScopedFd> shared_;  // The maps that are mapped, by name.
  Object probes_{nullptr, nullptr};
  Object system_calls_{nullptr, nullptr};
  std::map<pid_t, uint32_t> early_slots_;  // Tracked before `system_calls_` is loaded.
  Mapping sites_, entries_, slots_, controls_, ring_tail_, ring_head_;
  uint32_t site_count_ = 1;
  uint32_t entry_count_ = 0;
  std::future<Result<>> loading_;  // Last, since its end waits for the thread.
};

}  // namespace weft::attach
