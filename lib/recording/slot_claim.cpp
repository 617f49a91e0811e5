#include "recording/slot_claim.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <bit>
#include <span>

#include "abi/filter_plan.h"
#include "abi/shared_word.h"
#include "base/units.h"
#include "recording/numa.h"
#include "recording/owner_tokens.h"
#include "recording/proc_files.h"

namespace weft::recording {
namespace {

constexpr uint32_t kPlansSize = 16 << 20;  // Address space: only what is used takes memory.
constexpr uint32_t kReservedPlansSize = 2 << 20;
constexpr uint64_t kMinRingSize = uint64_t{2} << abi::kMinSubBufferShift;
constexpr uint32_t kSpareLockedRings = 2;
constexpr uint64_t kHardwareAreaSize = 4 << 20;

uint64_t FileSize(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 ? status.st_size : 0;
}

// Shares the budget among the rings that can be in use at once. Returns the size of one.
uint64_t ChooseRings(abi::SlotConfig& config, bool has_rseq, const BufferSizes& sizes) {
  // A CPU that is plugged in later uses the locked rings.
  static const uint32_t kPresent = std::min(PresentCpuCount(), abi::kMaxRings);
  static const auto kOnline = static_cast<uint32_t>(std::max(1L, sysconf(_SC_NPROCESSORS_ONLN)));
  config.cpu_rings = has_rseq ? kPresent : 0;
  config.locked_rings = has_rseq ? kSpareLockedRings : std::clamp(2 * kOnline, 8U, 256U);
  if ((config.options & abi::kSendsToStm) != 0) {
    config.cpu_rings = 0;
    config.locked_rings = 1;
  }
  const uint64_t wanted =
      sizes.ring != 0 ? sizes.ring : sizes.budget / (has_rseq ? kOnline : config.locked_rings);
  const uint64_t ring =
      std::bit_floor(std::clamp(wanted, std::max(kMinRingSize, 2 * sizes.least_sub_buffer),
                                uint64_t{abi::kMaxSubBufferCount} << abi::kMaxSubBufferShift));
  // At least 16 where there is room, since an overwriting ring gives up a whole one at a time.
  const uint64_t sub_buffer =
      std::max({std::min(sizes.sub_buffer != 0 ? sizes.sub_buffer : ring / 16, ring / 2),
                sizes.least_sub_buffer, ring / abi::kMaxSubBufferCount});
  config.sub_buffer_shift = std::clamp<uint32_t>(std::bit_width(sub_buffer) - 1,
                                                 abi::kMinSubBufferShift, abi::kMaxSubBufferShift);
  config.sub_buffer_count = ring >> config.sub_buffer_shift;
  return ring;
}

tl::unexpected<Error> NoFreeSlot() {
  return tl::unexpected(
      Error{fmt::format("all its {} recording slots are in use; end another recording or session",
                        abi::kSlotCount),
            EBUSY});
}

// Unlike a restartable sequence, a write under a lock goes on where it was stopped.
bool HasPausedWriter(const Mapping& range, const abi::SlotConfig& config) {
  const uint64_t size = abi::LayOut(config).size;
  if (size == 0 || size > range.size()) return false;
  const std::span locked(reinterpret_cast<abi::RingHeader*>(range.data()) + config.cpu_rings,
                         config.locked_rings);
  return std::ranges::any_of(
      locked, [](const abi::RingHeader& header) { return abi::LoadRelaxed(header.lock) != 0; });
}

bool TryOwn(uint32_t& owner, uint32_t token) {
  uint32_t seen = abi::LoadRelaxed(owner);
  return !abi::OwnerLives(seen) && __atomic_compare_exchange_n(&owner, &seen, token, false,
                                                               __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

}  // namespace

Result<SharedFile> SharedFile::Open(ScopedFd fd) {
  struct stat status{};
  // With huge pages, a touch could raise SIGBUS.
  struct statfs system{};
  const int seals = fcntl(fd.get(), F_GET_SEALS);
  if (fstatfs(fd.get(), &system) != 0 || system.f_type != TMPFS_MAGIC || seals < 0 ||
      (seals & F_SEAL_SHRINK) == 0 || fstat(fd.get(), &status) != 0 ||
      static_cast<uint64_t>(status.st_size) < abi::kControlSize) {
    return tl::unexpected(Error{"its shared memory is not Weft's",
                                seals >= 0 && (seals & F_SEAL_SEAL) == 0 ? EAGAIN : 0});
  }
  SharedFile file;
  WEFT_TRY_VALUE(pages,
                 Mapping::Map(-1, 0, abi::kMaxPageSize + abi::kControlSize, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, "its control page"));
  if (mmap(pages.data() + abi::kMaxPageSize, abi::kControlSize, PROT_READ | PROT_WRITE,
           MAP_SHARED | MAP_FIXED, fd.get(), 0) == MAP_FAILED) {
    return FailErrno("cannot map its control page");
  }
  file.pages_ = std::move(pages);
  file.fd_ = std::move(fd);
  file.inode_ = status.st_ino;
  if (abi::LoadAcquire(file.control().magic) !=
      abi::kControlMagic) {  // The runtime writes it last.
    return tl::unexpected(Error{"its control page is damaged or not ready", EAGAIN});
  }
  if (const uint32_t version = abi::LoadRelaxed(file.control().version);
      version > abi::kControlVersion) {
    return Fail(
        "its libweft has version {} of the control page, and this tracectl reads up to {}; update "
        "Weft",
        version, abi::kControlVersion);
  }
  return file;
}

Result<Mapping> SharedFile::Map(uint64_t offset, uint64_t size) const {
  const uint64_t file_size = FileSize(fd());
  if (offset < abi::kControlSize || offset > file_size || size > file_size - offset) {
    return Fail("its control page is damaged");
  }
  return Mapping::Map(fd(), offset, size, PROT_READ | PROT_WRITE, MAP_SHARED, "its buffers");
}

Result<std::unique_ptr<SlotClaim>> SlotClaim::Take(const SharedFile& file, abi::SlotConfig config,
                                                   const BufferSizes& sizes) {
  for (int index = 0; index < abi::kSlotCount; ++index) {
    if ((file.claimed_ >> index & 1) != 0) continue;
    uint32_t& owner = file.control().slots[index].owner;
    WEFT_TRY_VALUE(token, WatchOwnerWord(owner));
    if (!IsOwnersDeathMarked()) config.options &= ~abi::kAwaitOwner;  // It could wait for ever.
    if (!TryOwn(owner, token)) {
      ForgetOwnerWord(owner);
      continue;
    }
    std::unique_ptr<SlotClaim> claim(new SlotClaim(file, index));
    WEFT_TRY(claim->LayOutRange(config, sizes));
    return claim;
  }
  return NoFreeSlot();
}

Result<> SlotClaim::CheckFree(const SharedFile& file) {
  const auto in_use = [](const abi::Slot& slot) {
    return abi::OwnerLives(abi::LoadRelaxed(slot.owner));
  };
  return std::ranges::all_of(file.control().slots, in_use) ? NoFreeSlot() : Result<>();
}

Result<> SlotClaim::LayOutRange(abi::SlotConfig config, BufferSizes sizes) {
  abi::Control& control = file_.control();
  abi::StoreRelease(slot().epoch, 0);
  config_ = slot().config;  // An earlier recording's range, which the process still has mapped.
  const Result<Mapping> old = file_.Map(config_.offset, config_.size);
  if (!old || HasPausedWriter(*old, config_)) config_ = {};
  DiscardRange(0);

  // The memfd counts as a file against this process's limit.
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  uint64_t most = std::max<uint64_t>(std::min<uint64_t>(limit.rlim_cur, abi::kMaxFileSize),
                                     FileSize(file_.fd()));
  const bool sandboxed = (abi::LoadRelaxed(control.traits) & abi::kSandboxed) != 0;
  if (sandboxed) most = std::min(most, abi::LoadRelaxed(control.mapped_end));
  const uint64_t room = most - std::min(most, abi::LoadRelaxed(control.cursor));
  if ((config.options & abi::kSendsToStm) != 0) sizes = {.ring = kHardwareAreaSize};
  // Otherwise the first touch of a page that the kernel cannot spare raises SIGBUS in a probe.
  static const bool kMustReserve = !KernelOvercommits();
  config.plans_size = std::min<uint64_t>(kMustReserve ? kReservedPlansSize : kPlansSize,
                                         std::max(room, config_.size) / 8);
  for (;;) {
    const uint64_t ring =
        ChooseRings(config, (abi::LoadRelaxed(control.traits) & abi::kHasRseq) != 0, sizes);
    layout_ = abi::LayOut(config);
    if (layout_.size <= config_.size || layout_.size <= room / 4 * 3) break;
    sizes = {.ring = ring / 2, .sub_buffer = sizes.sub_buffer};
    if (ring <= kMinRingSize) {
      if (sandboxed)
        return Fail("it has entered a seccomp sandbox, and has no room there for more buffers");
      return Fail("its buffers do not fit the file size limit of {} (ulimit -f)", FormatSize(most));
    }
  }

  config.offset = config_.offset;
  config.size = config_.size;
  if (layout_.size > config_.size) {
    // Ranges are never unmapped under writers, so doubling bounds how many a process collects.
    config.size = std::max(layout_.size, std::min(2 * config_.size, room / 8) & -abi::kMaxPageSize);
    config.offset = abi::AddRelaxed(control.cursor, config.size);
    const uint64_t wanted = std::min(config.offset + config.size + abi::kFileSlack, most);
    // The seal refuses it if someone else has made the file longer still.
    if (ftruncate(file_.fd(), static_cast<off_t>(wanted)) != 0 && FileSize(file_.fd()) < wanted) {
      return FailErrno("cannot grow its shared memory");
    }
    abi::StoreRelease(control.file_size, wanted);  // Pairs with the runtime's ShareRange.
  }
  WEFT_TRY_VALUE(range, file_.Map(config.offset, config.size));
  range_ = std::move(range);
  // Through a mapping of its own, since each change of node would split the lasting one.
  if (const Result<Mapping> rings =
          file_.Map(config.offset + layout_.data, layout_.size - layout_.data))
    PlaceRingsOnNodes(*rings, config.cpu_rings, layout_.data_stride);
  config_ = config;
  if (kMustReserve && fallocate(file_.fd(), 0, static_cast<off_t>(config.offset),
                                static_cast<off_t>(layout_.size)) != 0) {
    range_ = {};
    return FailErrno("cannot reserve {} for its buffers, as vm.overcommit_memory=2 asks",
                     FormatSize(layout_.size));
  }
  epoch_ = abi::LoadRelaxed(slot().last_epoch) % abi::kGateEpochMask + 1;
  return {};
}

void SlotClaim::Publish() {
  abi::Slot& shared = slot();
  // Keeps the store that cleared the epoch ahead. Pairs with the fence in the runtime's BuildView.
  __atomic_thread_fence(__ATOMIC_RELEASE);
  shared.config = config_;
  shared.last_epoch = epoch_;
  abi::StoreRelaxed(shared.unplaced_lost, 0);
  abi::StoreRelaxed(shared.map_error, 0);
  abi::StoreRelaxed(shared.missed_modules, 0);
  abi::StoreRelaxed(shared.untraced_children, 0);
  abi::StoreRelease(shared.epoch, epoch_);  // Pairs with the runtime's RefreshView.
}

std::optional<uint32_t> SlotClaim::AddPlans(std::string_view plans) {
  if (plans.size() > abi::KeptCallsOffset(config_.plans_size) - plans_used_) return std::nullopt;
  std::ranges::copy(plans, range_.data() + layout_.plans + plans_used_);
  return std::exchange(plans_used_, plans_used_ + plans.size());
}

void SlotClaim::RenewPlans(uint64_t size) {
  // By then, what is at the start went out of use several changes ago.
  if (plans_start_ > 4 * size || (plans_start_ >= size && plans_used_ > config_.plans_size / 2))
    plans_used_ = 0;
  plans_start_ = plans_used_;
}

void SlotClaim::DiscardRange(uint64_t kept) const {
  if (config_.size <= kept) return;
  fallocate(file_.fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            static_cast<off_t>(config_.offset + kept), static_cast<off_t>(config_.size - kept));
}

SlotClaim::~SlotClaim() {
  abi::StoreRelease(slot().epoch, 0);
  // The headers stay, with their locks, for the next consumer to see.
  for (uint32_t i = 0; range_.data() != nullptr && i < config_.cpu_rings + config_.locked_rings;
       ++i)
    abi::StoreRelaxed(RingAt(i).header->gate, 0);
  DiscardRange(layout_.plans);
  abi::StoreRelease(slot().owner, 0);  // Pairs with TryOwn.
  ForgetOwnerWord(slot().owner);
  file_.claimed_ &= ~(1U << index_);
}

}  // namespace weft::recording
