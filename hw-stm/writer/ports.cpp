#include "writer/ports.h"

#include <fcntl.h>
#include <linux/ioctl.h>
#include <linux/stm.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "runtime/byte_copy.h"
#include "runtime/syscalls.h"
#include "writer/model_port.h"

namespace weft::stm {

Ports* g_ports[abi::kSlotCount];

namespace {

using abi::stm::Area;
using abi::stm::Step;
using abi::stm::Transport;
using runtime::Failed;
using runtime::SlotView;
using runtime::Syscall;

constexpr uint64_t kOptionGuaranteed = 0;  // CoreSight's, for STP_SET_OPTIONS.
constexpr uint64_t kOptionInvariant = 1;

template <const PortLayout& kLayout>
bool SendByStores(const SlotView& /*view*/, Ports& ports, uint32_t lane, const Word* words,
                  uint32_t count) {
  StoreRecord(kLayout, ports.ports[lane].place, words, count, [](uintptr_t address, uint32_t word) {
    *reinterpret_cast<volatile uint32_t*>(address) = word;
  });
  return true;
}

bool Report(Area& area, Step step, long error) {
  abi::StoreRelaxed(area.failed_step, step);
  abi::StoreRelease(area.error, static_cast<uint32_t>(-error));  // Pairs with the consumer.
  return false;
}

// The program may have closed it, and opened a file of its own in its place.
bool IsDevice(const Ports& ports, long fd) {
  struct stat status;
  return fd > 0 && Syscall(SYS_fstat, fd, &status) == 0 && status.st_dev == ports.device &&
         status.st_ino == ports.inode;
}

bool SendByWrite(const SlotView& view, Ports& ports, uint32_t lane, const Word* words,
                 uint32_t count) {
  Ports::Port& port = ports.ports[lane];
  if (!runtime::MaySyscall()) return Report(AreaOf(view), Step::kWrite, -EPERM);
  if (!IsDevice(ports, static_cast<long>(port.place))) {
    abi::StoreRelaxed(port.send, nullptr);
    return false;
  }
  for (uint32_t done = 0; done < count; done += abi::stm::kWordsPerWrite) {
    const uint32_t left = count - done;
    const long size = 4L * (left < abi::stm::kWordsPerWrite ? left : abi::stm::kWordsPerWrite);
    const long written = Syscall(SYS_write, port.place, words + done, size);
    if (written != size) return Report(AreaOf(view), Step::kWrite, written < 0 ? written : -EIO);
  }
  return true;
}

// Far from the numbers that the program gets, if there is room.
long OpenDevice(const abi::stm::Setup& setup, Ports& ports) {
  if (const long spare = ports.spare_fd; IsDevice(ports, spare)) return spare;
  const long low = Syscall(SYS_openat, AT_FDCWD, setup.device, O_RDWR | O_CLOEXEC | O_NOCTTY);
  if (Failed(low)) return low;
  struct stat status;
  long fd = Syscall(SYS_fstat, low, &status);
  if (fd == 0) {
    ports.device = status.st_dev;
    ports.inode = status.st_ino;
    fd = Syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC, 1000);
    if (Failed(fd)) fd = Syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC, 512);
    if (Failed(fd)) fd = Syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC, 3);
  }
  Syscall(SYS_close, low);
  return fd;
}

// Returns the first of `width` channels, or a negated error number.
long Assign(long fd, const abi::stm::Setup& setup, uint32_t width) {
  alignas(stp_policy_id) uint8_t request[sizeof(stp_policy_id) + sizeof setup.policy_node];
  runtime::ClearBytes(request, sizeof request);
  auto* id = reinterpret_cast<stp_policy_id*>(request);
  id->size = sizeof request;
  id->width = width;
  runtime::CopyBytes(request + sizeof *id, setup.policy_node, sizeof setup.policy_node - 1);
  const long result = Syscall(SYS_ioctl, fd, STP_POLICY_ID_SET, request);
  return Failed(result) ? result : id->channel;
}

// The driver maps exactly one page for each descriptor.
long MapPage(long fd, Ports& ports) {
  const long page =
      Syscall(SYS_mmap, nullptr, ports.page_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (Failed(page)) return page;
  // The blank page that was in its place has lasted through the start of a whole recording.
  uintptr_t& kept = ports.pages[ports.page_count++];
  if (kept != 0) Syscall(SYS_munmap, kept, ports.page_size);
  kept = page;
  return page;
}

void Add(Area& area, Ports& ports, Ports::Sender send, uintptr_t place, uint32_t channel) {
  ports.ports[ports.count] = {send, place};
  area.lanes[ports.count].channel = channel;
  abi::StoreRelease(ports.count, ports.count + 1);  // Pairs with the search for a thread's own.
  abi::StoreRelease(area.lane_count, ports.count);  // Pairs with the consumer.
}

}  // namespace

Ports* PortsFor(const SlotView& view, int slot) {
  Ports* ports = g_ports[slot];
  if (ports != nullptr && ports->recording == RecordingOf(view)) return ports;
  Area& area = AreaOf(view);
  if (!runtime::MaySyscall()) {
    Report(area, Step::kOpen, -EPERM);
    return nullptr;
  }
  if (ports == nullptr) {
    const long memory = Syscall(SYS_mmap, nullptr, sizeof(Ports), PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (Failed(memory)) {
      Report(area, Step::kOpen, memory);
      return nullptr;
    }
    ports = reinterpret_cast<Ports*>(memory);
    ports->page_size = area.setup.page_size;
    abi::StoreRelease(g_ports[slot], ports);
  }
  ReleasePorts(*ports);
  abi::StoreRelease(ports->recording, RecordingOf(view));
  return ports;
}

bool AddPorts(const SlotView& view, Ports& ports) {
  Area& area = AreaOf(view);
  const abi::stm::Setup& setup = area.setup;
  const uint32_t wanted = abi::LoadRelaxed(setup.max_lanes);
  const uint32_t most = wanted < abi::stm::kMaxLanes ? wanted : abi::stm::kMaxLanes;
  if (ports.count >= most) {
    abi::StoreRelaxed(area.ran_out, 1);
    return false;
  }
  const Transport transport = abi::LoadRelaxed(setup.transport);
  const bool is_hub = transport == Transport::kTraceHub;
  const uint32_t stride = is_hub ? kTraceHub.channel_size : kCoreSightInvariant.channel_size;
  if (transport == Transport::kModel) {
    for (int i = 0; i < 16 && ports.count < most; ++i)
      Add(area, ports, SendToModel, ports.count * stride, 0);
    return true;
  }

  const long fd = runtime::MaySyscall() ? OpenDevice(setup, ports) : -EPERM;
  if (Failed(fd)) return Report(area, Step::kOpen, fd);
  const bool maps = transport != Transport::kWrite && ports.page_size >= abi::kPageSize &&
                    ports.page_count < sizeof ports.pages / sizeof ports.pages[0];
  const uint32_t width = maps ? ports.page_size / stride : 1;
  const long first = Assign(fd, setup, width);
  ports.spare_fd = Failed(first) ? static_cast<int>(fd) : 0;
  if (Failed(first)) return Report(area, Step::kAssign, first);

  const long page = maps ? MapPage(fd, ports) : -EOPNOTSUPP;
  if (Failed(page)) {
    // Only CoreSight has a choice.
    const uint64_t option = setup.is_guaranteed != 0 ? kOptionGuaranteed : kOptionInvariant;
    Syscall(SYS_ioctl, fd, STP_SET_OPTIONS, &option);
    Add(area, ports, SendByWrite, fd, first);
    return true;
  }
  Syscall(SYS_close, fd);  // The mapping keeps the channels.
  const Ports::Sender send = is_hub                     ? SendByStores<kTraceHub>
                             : setup.is_guaranteed != 0 ? SendByStores<kCoreSightGuaranteed>
                                                        : SendByStores<kCoreSightInvariant>;
  for (uint32_t i = 0; i < width && ports.count < most; ++i)
    Add(area, ports, send, page + i * stride, first + i);
  return true;
}

void ReleasePorts(Ports& ports) {
  for (uint32_t i = 0; i < ports.count; ++i) {
    Ports::Port& port = ports.ports[i];
    if (port.send == SendByWrite && IsDevice(ports, static_cast<long>(port.place)))
      Syscall(SYS_close, port.place);
    abi::StoreRelaxed(port.send, nullptr);
  }
  if (IsDevice(ports, ports.spare_fd)) Syscall(SYS_close, ports.spare_fd);
  // A probe that is paused, or that a forking handler has interrupted, must find blank memory.
  for (uint32_t i = 0; i < ports.page_count; ++i) {
    Syscall(SYS_mmap, ports.pages[i], ports.page_size, PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  }
  ports.recording = ports.count = ports.next_to_check = ports.page_count = 0;
  ports.spare_fd = 0;
}

}  // namespace weft::stm
