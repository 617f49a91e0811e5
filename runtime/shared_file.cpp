#include "runtime/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cerrno>

#include "runtime/state.h"
#include "runtime/syscalls.h"

namespace weft::runtime {
namespace {

constexpr unsigned kNoExecSeal = 8;  // MFD_NOEXEC_SEAL, from Linux 6.3.
constexpr uint32_t kMaxPieces = 64;
constexpr uint64_t kControlRange = RoundUpToMappingUnit(abi::kControlSize);
constexpr uint64_t kSandboxReserve = 2 << 20;

// A mapped stretch of the file that holds consumers' ranges.
struct Piece {
  uint64_t offset;
  uint64_t size;
  uint8_t* address;
};

struct SharedFile {
  int fd;
  uint64_t device;
  uint64_t inode;
  uint8_t* spare;  // One unit, at the first offset that is not mapped yet.
  uint64_t spare_offset;
  uint32_t piece_count;
  Piece pieces[kMaxPieces];
} g_file;

uint64_t SoftLimit(int resource) {
  rlimit limit{};
  return Failed(Syscall(SYS_prlimit64, 0, resource, nullptr, &limit)) ? 0 : limit.rlim_cur;
}

// Returns the new size, or 0. Growing a file past RLIMIT_FSIZE would raise SIGXFSZ.
uint64_t GrowFile(int fd, uint64_t needed) {
  const uint64_t limit = SoftLimit(RLIMIT_FSIZE) & -kMappingUnit;
  const uint64_t size = needed + abi::kFileSlack < limit ? needed + abi::kFileSlack : limit;
  if (size < needed) return 0;
  const long result = Syscall(SYS_ftruncate, fd, size);
  struct stat status;
  // The seal refuses it if a consumer has made the file longer still.
  if (Failed(result) &&
      (Failed(Syscall(SYS_fstat, fd, &status)) || static_cast<uint64_t>(status.st_size) < size)) {
    return 0;
  }
  return size;
}

// Far from the numbers that the program gets, and never one of the standard three.
long OpenMemfd() {
  constexpr unsigned kFlags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
  long low = Syscall(SYS_memfd_create, abi::kMemfdName, kFlags | kNoExecSeal);
  if (low == -EINVAL) low = Syscall(SYS_memfd_create, abi::kMemfdName, kFlags);
  if (Failed(low)) return low;
  const uint64_t limit = SoftLimit(RLIMIT_NOFILE);
  long high = -EMFILE;
  if (limit >= 32)
    high = Syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC, limit > 1016 ? 1000 : limit - 16);
  if (Failed(high)) high = Syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC, 3);
  Syscall(SYS_close, low);
  return high;
}

// Where the kernel does not overcommit, the first touch of a page that it cannot spare raises
// SIGBUS.
[[gnu::noinline]] bool Reserve(int fd, uint64_t offset, uint64_t size) {
  const long result = Syscall(SYS_fallocate, fd, 0, offset, size);
  return result != -ENOSPC && result != -ENOMEM;
}

abi::Control* MapNewFile(int fd, uint64_t used) {
  struct stat status;
  const uint64_t size = GrowFile(fd, kControlRange + kMappingUnit);
  if (size == 0 || Failed(Syscall(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL)) ||
      Failed(Syscall(SYS_fstat, fd, &status)) || !Reserve(fd, 0, used)) {
    return nullptr;
  }
  const long address = Syscall(SYS_mmap, nullptr, kControlRange + kMappingUnit,
                               PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (Failed(address)) return nullptr;
  g_file.fd = fd;
  g_file.device = status.st_dev;
  g_file.inode = status.st_ino;
  g_file.spare = reinterpret_cast<uint8_t*>(address) + kControlRange;
  g_file.spare_offset = kControlRange;
  g_file.piece_count = 0;
  auto* control = reinterpret_cast<abi::Control*>(address);
  control->cursor = kControlRange;
  control->file_size = size;
  return control;
}

// Maps the file up to `end`, and keeps what lies before `kept_end` as a piece. Returns the address
// of `kept_end`, or a negated error number.
long Extend(uint64_t kept_end, uint64_t end) {
  const uint64_t start = g_file.spare_offset;
  if (kept_end < start || end > abi::kMaxFileSize || (kept_end | end) % kMappingUnit != 0) {
    return -EINVAL;
  }
  if (kept_end > start && g_file.piece_count == kMaxPieces) return -ENOSPC;
  const long result =
      Syscall(SYS_mremap, g_file.spare, kMappingUnit, end - start + kMappingUnit, MREMAP_MAYMOVE);
  if (Failed(result)) return result;
  auto* address = reinterpret_cast<uint8_t*>(result);
  Syscall(SYS_madvise, address, end - start + kMappingUnit, MADV_DONTDUMP);
  if (kept_end > start) g_file.pieces[g_file.piece_count++] = {start, kept_end - start, address};
  g_file.spare = address + (end - start);
  g_file.spare_offset = end;
  return result + static_cast<long>(kept_end - start);
}

}  // namespace

abi::Control* CreateSharedFile(uint64_t used) {
  const long fd = OpenMemfd();
  if (Failed(fd)) return nullptr;
  abi::Control* control = MapNewFile(static_cast<int>(fd), used);
  if (control == nullptr) Syscall(SYS_close, fd);
  return control;
}

void LeaveParentsFile() {
  if (const int fd = SharedFileDescriptor(); fd >= 0) Syscall(SYS_close, fd);
  g_file.fd = 0;
  Syscall(SYS_munmap, g_file.spare, kMappingUnit);
  // A signal handler that forks returns to the probe that it interrupted, in the child too. That
  // must find blank memory where the rings were. Private memory would count against RLIMIT_DATA.
  for (uint32_t i = 0; i < g_file.piece_count; ++i) {
    const Piece& piece = g_file.pieces[i];
    Syscall(SYS_mmap, piece.address, piece.size, PROT_READ | PROT_WRITE,
            MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    Syscall(SYS_madvise, piece.address, piece.size, MADV_DONTDUMP);
  }
  g_file.piece_count = 0;
}

int SharedFileDescriptor() {
  struct stat status;
  const bool ours = g_file.fd > 0 && !Failed(Syscall(SYS_fstat, g_file.fd, &status)) &&
                    status.st_dev == g_file.device && status.st_ino == g_file.inode;
  return ours ? g_file.fd : -1;
}

bool ReserveControl(uint64_t used) {
  const int fd = used > abi::kPageSize ? SharedFileDescriptor() : -1;
  return fd < 0 || Reserve(fd, 0, used);
}

uint64_t ShareRange(void* address, uint64_t size, uint64_t used) {
  abi::Control& control = *weft_image.control;
  const uint64_t offset = abi::AddRelaxed(control.cursor, size);
  const int fd = SharedFileDescriptor();
  if (offset + size > abi::LoadAcquire(control.file_size)) {  // Pairs with whoever grew it.
    const uint64_t file_size = fd < 0 ? 0 : GrowFile(fd, offset + size);
    if (file_size == 0) return 0;
    abi::StoreRelease(control.file_size, file_size);
  }
  if (fd >= 0) {
    const bool mapped = Reserve(fd, offset, used) &&
                        !Failed(Syscall(SYS_mmap, address, size, PROT_READ | PROT_WRITE,
                                        MAP_SHARED | MAP_FIXED, fd, offset));
    return mapped ? offset : 0;
  }
  const long range = Extend(offset, offset + size);
  if (Failed(range)) return 0;
  const long moved = Syscall(SYS_mremap, range, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, address);
  return Failed(moved) ? 0 : offset;
}

void DiscardRange(uint64_t offset, uint64_t size) {
  if (const int fd = SharedFileDescriptor(); fd >= 0) {
    Syscall(SYS_fallocate, fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
  }
}

void MapAhead() {
  // Whole ranges lie before the cursor, and the next one will start there. Address space counts
  // against limits that the program may be about to set, so take little.
  abi::Control& control = *weft_image.control;
  const uint64_t end = abi::LoadRelaxed(control.cursor) + kSandboxReserve;
  Extend(end, end);
  abi::StoreRelaxed(control.mapped_end, g_file.spare_offset);
}

long MapConsumersRange(uint64_t offset, uint64_t size) {
  if (offset > abi::kMaxFileSize || size > abi::kMaxFileSize) return -EINVAL;
  if (offset >= g_file.spare_offset) {
    if (!MaySyscall()) return -EPERM;
    const long result = Extend(offset + size, offset + size);
    if (Failed(result)) return result;
  }
  for (uint32_t i = 0; i < g_file.piece_count; ++i) {
    const Piece& piece = g_file.pieces[i];
    if (offset >= piece.offset && offset + size <= piece.offset + piece.size) {
      return reinterpret_cast<long>(piece.address + (offset - piece.offset));
    }
  }
  return -EINVAL;
}

}  // namespace weft::runtime
