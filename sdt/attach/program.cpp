#include "attach/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <chrono>

#include "abi/shared_word.h"
#include "isa/isa.h"
#include "recording/proc_files.h"

namespace weft::attach {
namespace {

static_assert(sizeof(WeftStep) == sizeof(abi::ReadStep) && sizeof(WeftEntry) == sizeof(WeftStep));
static_assert(kWeftMaxSteps == abi::kMaxReadSteps && kWeftMaxReadBytes == abi::kMaxReadBytes);
static_assert(kWeftZeroRegister == isa::kZero && kWeftThreadRegister == isa::kThreadPointer);
static_assert(sizeof(WeftSite) % 8 == 0 && sizeof(WeftSlot) % 8 == 0 &&
              sizeof(WeftRecord) % 8 == 0);

// The compiled program, so that attaching needs no compiler.
alignas(8) constexpr char kWakefulObject[] =
#include "probe0.bpf.inc"
    ;
alignas(8) constexpr char kSleepingObject[] =
#include "probe1.bpf.inc"
    ;

constexpr uint32_t kMaxEntries = 1 << 19;
constexpr uint32_t kControlCount = kWeftFirstSystemCall + 2 * kWeftMaxSystemCalls;
// It holds the largest record several times over.
constexpr uint64_t kMinRingSize = 64 << 10;
constexpr uint64_t kMinRingSizeWithStacks = 256 << 10;
constexpr uint64_t kMaxRingSize = uint64_t{1} << 30;

constexpr std::launch kIfPossibleInThread = std::launch::async | std::launch::deferred;

int PrintIfAsked(libbpf_print_level level, const char* format, va_list arguments) {
  return level != LIBBPF_DEBUG && std::getenv("WEFT_BPF_LOG") != nullptr
             ? vfprintf(stderr, format, arguments)
             : 0;
}

tl::unexpected<Error> Refusal() {
  if (errno == ENOMEM)
    return Fail(
        "the kernel has no memory for the buffer of attached probes; ask for a smaller one");
  return FailErrno(
      "the kernel refuses Weft's BPF program, which needs Linux 5.15 or later with "
      "CONFIG_DEBUG_INFO_BTF (WEFT_BPF_LOG=1 shows why)");
}

// An array, or without `entry_size` a ring.
Result<ScopedFd> MakeMap(const char* name, uint32_t entry_size, uint32_t count) {
  const bool is_ring = entry_size == 0;
  bpf_map_create_opts options{};
  options.sz = sizeof options;
  options.map_flags = is_ring ? 0 : BPF_F_MMAPABLE;
  ScopedFd fd(bpf_map_create(is_ring ? BPF_MAP_TYPE_RINGBUF : BPF_MAP_TYPE_ARRAY, name,
                             is_ring ? 0 : sizeof(uint32_t), entry_size, count, &options));
  if (!fd) return Refusal();
  return fd;
}

Result<> Map(Mapping& out, int fd, uint64_t offset, uint64_t size, int protection) {
  WEFT_TRY_VALUE(mapping, Mapping::Map(fd, offset, size, protection, MAP_SHARED, "a BPF map"));
  out = std::move(mapping);
  return {};
}

int ProgramFd(const bpf_object* object, const char* name) {
  return bpf_program__fd(bpf_object__find_program_by_name(object, name));
}

}  // namespace

// The programs for system calls cannot sleep, and so are a second copy that shares the maps.
Result<Program::Object> Program::LoadObject(bool for_system_calls) const {
  const bool can_sleep = features_.can_sleep && !for_system_calls;
  const std::span<const char> bytes =
      can_sleep ? std::span<const char>(kSleepingObject) : kWakefulObject;
  Object object(bpf_object__open_mem(bytes.data(), bytes.size() - 1, nullptr), bpf_object__close);
  if (!object) return FailErrno("cannot open the built-in BPF program");

  for (bpf_map* map = nullptr; (map = bpf_object__next_map(object.get(), map)) != nullptr;) {
    const std::string_view name = bpf_map__name(map);
    if (bpf_map__is_internal(map)) {
      if (name.ends_with(".rodata")) bpf_map__set_initial_value(map, &settings_, sizeof settings_);
    } else if (const auto shared = shared_.find(name); shared != shared_.end()) {
      bpf_map__reuse_fd(map, shared->second.get());
    } else if (for_system_calls && name == "tracked") {
      bpf_map__set_max_entries(map, kMaxSlots);
    } else if (for_system_calls) {
      bpf_map__reuse_fd(map, bpf_object__find_map_fd_by_name(probes_.get(), bpf_map__name(map)));
    }
  }
  for (bpf_program* one = nullptr;
       (one = bpf_object__next_program(object.get(), one)) != nullptr;) {
    const bool is_probe = bpf_program__type(one) == BPF_PROG_TYPE_KPROBE;
    bpf_program__set_autoload(one, is_probe != for_system_calls);
    if (is_probe && features_.has_multi_links)
      bpf_program__set_expected_attach_type(one, static_cast<bpf_attach_type>(kMultiLinkType));
    if (is_probe && can_sleep) bpf_program__set_flags(one, BPF_F_SLEEPABLE);
  }
  if (bpf_object__load(object.get()) == 0) return object;
  return Refusal();
}

Result<> Program::MakeTable(Mapping& table, const char* name, uint32_t entry_size, uint32_t count) {
  WEFT_TRY_VALUE(fd, MakeMap(name, entry_size, count));
  return Map(table, (shared_[name] = std::move(fd)).get(), 0, uint64_t{entry_size} * count,
             PROT_READ | PROT_WRITE);
}

Result<> Program::LoadProbes(std::future<Result<ScopedFd>> new_ring) {
  WEFT_TRY_VALUE(fd, new_ring.get());
  const int ring = (shared_["ring"] = std::move(fd)).get();
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  WEFT_TRY(Map(ring_tail_, ring, 0, page, PROT_READ | PROT_WRITE));
  // The kernel maps the data twice in a row, so no record wraps.
  std::future<Result<>> mapped = std::async(kIfPossibleInThread, Map, std::ref(ring_head_), ring,
                                            page, page + 2 * ring_size_, PROT_READ);
  WEFT_TRY_VALUE(object, LoadObject(false));
  probes_ = std::move(object);
  return mapped.get();
}

Result<std::unique_ptr<Program>> Program::Start(WeftSettings settings, uint64_t ring_size,
                                                bool blocks) {
  WEFT_TRY_VALUE(features, ProbeKernel());
  libbpf_set_print(PrintIfAsked);
  std::unique_ptr<Program> program(new Program());
  program->features_ = features;
  ring_size = program->ring_size_ = std::bit_floor(std::clamp(
      ring_size, settings.wants_user_stack ? kMinRingSizeWithStacks : kMinRingSize, kMaxRingSize));
  settings.hold_bytes = blocks ? ring_size / 2 : 0;
  settings.clock_offset = recording::MonotonicOffset("self");
  program->settings_ = settings;
  const auto ring = std::make_shared<std::future<Result<ScopedFd>>>(
      std::async(kIfPossibleInThread, MakeMap, "ring", 0, ring_size));
  WEFT_TRY(program->MakeTable(program->sites_, "sites", sizeof(WeftSite), kMaxSites));
  WEFT_TRY(program->MakeTable(program->entries_, "entries", sizeof(WeftEntry), kMaxEntries));
  WEFT_TRY(program->MakeTable(program->slots_, "slots", sizeof(WeftSlot), kMaxSlots));
  WEFT_TRY(program->MakeTable(program->controls_, "controls", sizeof(uint64_t), kControlCount));
  // Const, since libstdc++ would move from it before it finds that no thread can be made.
  const auto load = [self = program.get(), ring] { return self->LoadProbes(std::move(*ring)); };
  program->loading_ = std::async(kIfPossibleInThread, load);
  return program;
}

Result<uint32_t> Program::AddSite(WeftSite site, std::span<const WeftFetch> fetches,
                                  std::span<const abi::ReadStep> steps) {
  if (site_count_ == kMaxSites || fetches.size() + steps.size() > kMaxEntries - entry_count_)
    return Fail(
        "that is more than the {} places, with {} values in all, that can be probed at once; name "
        "fewer functions",
        kMaxSites - 1, kMaxEntries);
  site.first_entry = entry_count_;
  site.fetch_count = fetches.size();
  site.step_count = steps.size();
  auto* entries = reinterpret_cast<WeftEntry*>(entries_.data());
  for (const WeftFetch& fetch : fetches) entries[entry_count_++].fetch = fetch;
  for (const abi::ReadStep& step : steps)
    entries[entry_count_++].step = std::bit_cast<WeftStep>(step);
  this->site(site_count_) = site;
  return site_count_++;
}

bool Program::NeedThreadPointer() const {
  if (controls()[kWeftThreadPointerOffset] == 0)
    controls()[kWeftThreadPointerOffset] = ThreadPointerOffset();
  return controls()[kWeftThreadPointerOffset] != 0;
}

Result<Link> Program::Attach(const std::string& path, std::span<const Probe> probes, uint32_t slot,
                             pid_t pid) const {
  return OpenLink(ProgramFd(probes_.get(), "OnProbe"), features_.has_multi_links, path, probes,
                  slot, pid);
}

Result<Link> Program::AttachToSystemCalls() {
  if (!system_calls_) {
    WEFT_TRY_VALUE(object, LoadObject(true));
    system_calls_ = std::move(object);
    for (const auto& [pid, slot] : std::exchange(early_slots_, {})) Track(pid, slot);
  }
  Link link;
  for (const auto& [tracepoint, name] :
       {std::pair("sys_enter", "OnEnter"), {"sys_exit", "OnExit"}}) {
    if (!link.descriptors.emplace_back(
            bpf_raw_tracepoint_open(tracepoint, ProgramFd(system_calls_.get(), name))))
      return FailErrno("cannot attach to the kernel's tracepoint {}", tracepoint);
  }
  return link;
}

void Program::Track(pid_t pid, uint32_t slot) {
  if (!system_calls_) {
    slot != 0 ? void(early_slots_[pid] = slot) : void(early_slots_.erase(pid));
    return;
  }
  const int map = bpf_object__find_map_fd_by_name(system_calls_.get(), "tracked");
  slot != 0 ? bpf_map_update_elem(map, &pid, &slot, BPF_ANY) : bpf_map_delete_elem(map, &pid);
}

uint64_t Program::waiting_bytes() const {
  return abi::LoadRelaxed(*reinterpret_cast<uint64_t*>(ring_head_.data())) -
         *reinterpret_cast<uint64_t*>(ring_tail_.data());
}

uint64_t Program::Drain(bool waits, const std::function<void(Bytes)>& visit) {
  using Clock = std::chrono::steady_clock;
  constexpr auto kLongestWait = std::chrono::seconds(1);
  auto& shared_tail = *reinterpret_cast<uint64_t*>(ring_tail_.data());
  const uint8_t* const data = ring_head_.data() + ring_tail_.size();
  // Acquire, here and for each length: they pair with the kernel's reserve and commit.
  const uint64_t head = abi::LoadAcquire(*reinterpret_cast<uint64_t*>(ring_head_.data()));
  const uint64_t start = shared_tail;
  uint64_t tail = start;
  for (std::optional<Clock::time_point> deadline; tail < head;) {
    const uint8_t* header = data + (tail & (ring_size_ - 1));
    const uint32_t length = abi::LoadAcquire(*reinterpret_cast<const uint32_t*>(header));
    if ((length & BPF_RINGBUF_BUSY_BIT) != 0) {
      if (!deadline) deadline = Clock::now() + kLongestWait;
      if (!waits || Clock::now() > *deadline) break;
      std::this_thread::yield();
      continue;
    }
    if ((length & BPF_RINGBUF_DISCARD_BIT) == 0) visit({header + BPF_RINGBUF_HDR_SZ, length});
    tail += BPF_RINGBUF_HDR_SZ + abi::PaddedSize(length & ~uint32_t{BPF_RINGBUF_DISCARD_BIT});
    // Release: the kernel may then overwrite it. Seldom, since every writer reads this word.
    if (tail - shared_tail >= ring_size_ / 16) abi::StoreRelease(shared_tail, tail);
  }
  if (tail != start) abi::StoreRelease(shared_tail, tail);
  return tail - start;
}

}  // namespace weft::attach
