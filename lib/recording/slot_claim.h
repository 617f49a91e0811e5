// A consumer's hold on one recording slot of one process.
#pragma once

#include <memory>

#include "abi/ring_layout.h"
#include "base/mapping.h"
#include "base/scoped_fd.h"
#include "recording/options.h"
#include "ring/ring.h"

namespace weft::recording {

// A process's memfd, checked, with its control page mapped.
class SharedFile {
 public:
  static Result<SharedFile> Open(ScopedFd fd);

  abi::Control& control() const {
    return *reinterpret_cast<abi::Control*>(pages_.data() + abi::kMaxPageSize);
  }
  ino_t inode() const { return inode_; }
  int fd() const { return fd_.get(); }
  // Refuses a range that is not within the file, where touching it would raise SIGBUS.
  Result<Mapping> Map(uint64_t offset, uint64_t size) const;

 private:
  friend class SlotClaim;

  // A bit for each slot that is held through this object, whatever the process writes in it.
  mutable uint32_t claimed_ = 0;
  ScopedFd fd_;
  ino_t inode_ = 0;
  Mapping pages_;  // A private page for owner_tokens.h, then the control page.
};

class SlotClaim {
 public:
  // Takes a free slot and lays out its rings. `config` gives the policy, clock and options.
  static Result<std::unique_ptr<SlotClaim>> Take(const SharedFile& file, abi::SlotConfig config,
                                                 const BufferSizes& sizes);
  static Result<> CheckFree(const SharedFile& file);
  SlotClaim(const SlotClaim&) = delete;
  SlotClaim& operator=(const SlotClaim&) = delete;
  // Gives back the slot and its memory. Its flags must be clear by then.
  ~SlotClaim();

  // Lets the runtime see the rings, once each has its reader.
  void Publish();

  int index() const { return index_; }
  abi::Slot& slot() const { return file_.control().slots[index_]; }
  const abi::SlotConfig& config() const { return config_; }
  ring::Ring RingAt(uint32_t index) const {
    return ring::Ring::At(range_.data(), config_, layout_, index, epoch_);
  }
  // Returns where in the plan area `plans` now are, or nothing if it is full.
  std::optional<uint32_t> AddPlans(std::string_view plans);
  // All plans are about to be added anew, in `size` bytes. Writers may still be in the present
  // ones.
  void RenewPlans(uint64_t size);

 private:
  SlotClaim(const SharedFile& file, int index) : file_(file), index_(index) {
    file.claimed_ |= 1U << index;
  }
  Result<> LayOutRange(abi::SlotConfig config, BufferSizes sizes);
  // Gives back the memory of all but its first `kept` bytes.
  void DiscardRange(uint64_t kept) const;

  const SharedFile& file_;
  int index_;
  uint32_t epoch_ = 0;
  abi::SlotConfig config_{};
  abi::RangeLayout layout_;
  Mapping range_;
  uint32_t plans_start_ = 0;
  uint32_t plans_used_ = 0;
};

}  // namespace weft::recording
