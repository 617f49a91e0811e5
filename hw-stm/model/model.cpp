#include "model/model.h"

#include <ctime>

#include "abi/shared_word.h"
#include "model/formatter.h"

namespace weft::stm {
namespace {

using abi::stm::Bus;

constexpr size_t kBatchSize = 256 << 10;
constexpr uint32_t kReleasePeriod = 4096;
constexpr uint8_t kFirstMaster = 0x40;
constexpr uint32_t kPageSize = 256 * SinkFile::kChannelsPerPage;

}  // namespace

void Model::Store(uint64_t entry, Client& client) {
  const uint32_t address =
      entry >> Bus::kAddressShift & ((1U << (Bus::kCpuShift - Bus::kAddressShift)) - 1);
  const uint32_t page = address / kPageSize;
  if (page >= client.pages.size()) client.pages.resize(page + 1);
  if (client.pages[page] == 0) client.pages[page] = sink_.TakePage().value_or(0);
  if ((entry & Bus::kFollowsLoss) != 0 || client.pages[page] == 0) macrocell_.Overflow();
  if (client.pages[page] == 0) return;
  macrocell_.Store(kFirstMaster + (entry >> Bus::kCpuShift & 15),
                   256 * client.pages[page] + address % kPageSize, static_cast<uint32_t>(entry),
                   client.nanos / Macrocell::kNanosPerTick);
}

uint32_t Model::Take(Bus& bus, Client& client) {
  timespec clock{};
  clock_gettime(CLOCK_MONOTONIC, &clock);
  // An entry has a time's low bits, and is from well within half their range of now.
  const uint64_t now = clock.tv_sec * 1'000'000'000ULL + clock.tv_nsec;
  const uint64_t earliest = now - std::min(now, Bus::kIsTime / 2);

  uint32_t count = 0;
  while (count < Bus::kSize) {
    const uint64_t entry = abi::LoadRelaxed(bus.entries[client.position % Bus::kSize]);
    if (entry >> Bus::kLapShift != Bus::Lap(client.position)) break;
    if ((entry & Bus::kIsTime) != 0) {
      client.nanos = std::max(client.nanos, earliest + (entry - earliest) % Bus::kIsTime);
    } else {
      Store(entry, client);
    }
    ++client.position;
    if (++count % kReleasePeriod != 0) continue;
    abi::StoreRelease(bus.consumed, client.position);  // Pairs with the writer's load.
    if (macrocell_.size() >= kBatchSize) Flush();
  }
  abi::StoreRelease(bus.consumed, client.position);
  if (macrocell_.size() >= kBatchSize) Flush();
  return count;
}

void Model::Flush() {
  if (macrocell_.size() == 0) return;
  if (Result<> stored = sink_.Append(Frame(macrocell_.Take(), kModelTraceId)); !stored) {
    error_ = std::move(stored.error());
    macrocell_.Overflow();
  }
}

void Model::Release(Client& client) {
  for (const uint32_t page : std::exchange(client.pages, {})) sink_.ReturnPage(page);
}

}  // namespace weft::stm
