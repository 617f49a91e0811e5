#include "model/macrocell.h"

#include <bit>
#include <charconv>
#include <sstream>

namespace weft::stm {
namespace {

constexpr size_t kSyncPeriod = 4096;

// Each bit of a port's address turns something off.
constexpr uint32_t kNoTimestamp = 0x08;
constexpr uint32_t kNoMarker = 0x10;
constexpr uint32_t kNoData = 0x60;
constexpr uint32_t kNoGuarantee = 0x80;

template <typename T>
bool ParseNumber(std::string_view text, T& number) {
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  return parsed.ec == std::errc() && parsed.ptr == text.data() + text.size();
}

}  // namespace

Result<Faults> Faults::Parse(std::string_view text) {
  Faults faults;
  std::istringstream words{std::string(text)};
  for (std::string word; std::getline(words >> std::ws, word, ',');) {
    const std::string_view value = std::string_view(word).substr(word.find('=') + 1);
    if (word == "migrate") {
      faults.migrates = true;
    } else if (word == "gray") {
      faults.is_gray = true;
    } else if (word == "stopped") {
      faults.is_stopped = true;
    } else if (!(word.starts_with("seed=") && ParseNumber(value, faults.seed)) &&
               !(word.starts_with("drop=") && ParseNumber(value, faults.drop) && faults.drop >= 0 &&
                 faults.drop <= 1)) {
      return Fail("'{}' is not one of drop=CHANCE (0 to 1), migrate, gray, stopped and seed=N",
                  word);
    }
  }
  return faults;
}

void Macrocell::Put(uint64_t nibbles, int count) {
  if (half_ >= 0) {
    nibbles = nibbles << 4 | half_;
    ++count;
  }
  for (; count >= 2; count -= 2, nibbles >>= 8) bytes_.push_back(nibbles);
  half_ = count == 1 ? static_cast<int>(nibbles & 15) : -1;
}

// The most significant nibble goes first.
void Macrocell::PutValue(uint64_t value, int nibbles) {
  if (nibbles > 8) PutValue(value >> 32, std::exchange(nibbles, 8) - 8);
  const uint32_t swapped = __builtin_bswap32(static_cast<uint32_t>(value));
  const uint64_t reversed = (swapped & 0x0f0f0f0f) << 4 | (swapped >> 4 & 0x0f0f0f0f);
  Put(reversed >> 4 * (8 - nibbles), nibbles);
}

void Macrocell::PutTimestamp(uint64_t ticks) {
  if (faults_.is_stopped) ticks = 0;
  if (faults_.is_gray) ticks ^= ticks >> 1;
  int nibbles =
      knows_timestamp_ ? static_cast<int>(std::bit_width(ticks ^ timestamp_) + 3) / 4 : 16;
  if (nibbles > 12) nibbles += nibbles % 2;
  Put(nibbles <= 12 ? nibbles : nibbles == 14 ? 0xd : 0xe, 1);
  PutValue(ticks, nibbles);
  timestamp_ = ticks;
  knows_timestamp_ = true;
}

// Like Linux, it leaves the frequency unset.
void Macrocell::Sync() {
  for (int i = 0; i < 3; ++i) Put(0xfffffff, 7);
  Put(0, 1);
  PutValue(faults_.is_gray ? 0xf004 : 0xf003, 4);
  PutValue(0xf08, 3);
  PutValue(0, 8);
  master_ = channel_ = 0;
  knows_timestamp_ = false;
  next_sync_ = bytes_.size() + kSyncPeriod;
}

void Macrocell::ReportOverflow() {
  if (!std::exchange(has_overflowed_, false)) return;
  const bool is_global = faults_.migrates && random_() % 2 == 0;
  is_global ? PutValue(0xf200, 4) : PutValue(0x200, 3);
  if (is_global) master_ = 0;
  channel_ = 0;
}

void Macrocell::Select(uint8_t master, uint16_t channel) {
  if (master != master_) {
    PutValue(0x100 | master, 3);
    master_ = master;
    channel_ = 0;
  }
  if (channel == channel_) return;
  (channel ^ channel_) >> 8 == 0 ? PutValue(0x300 | (channel & 255), 3)
                                 : PutValue(0xf30000 | channel, 6);
  channel_ = channel;
}

void Macrocell::Store(uint8_t master, uint32_t address, uint32_t value, uint64_t ticks) {
  if (faults_.drop > 0 && (address & kNoGuarantee) != 0) {
    if (dropping_ == 0 && static_cast<double>(random_() >> 11) * 0x1p-53 < faults_.drop)
      dropping_ = 1 + random_() % (uint64_t{1} << random_() % 8);
    if (dropping_ > 0) {
      --dropping_;
      return Overflow();
    }
  }
  if (faults_.migrates && random_() % 8 == 0) master_shift_ = random_() % 4;
  if (bytes_.size() >= next_sync_) Sync();
  ReportOverflow();
  Select(master + master_shift_, address >> 8);

  const bool has_timestamp = (address & kNoTimestamp) == 0;
  const bool is_marked = (address & kNoMarker) == 0;
  if ((address & kNoData) == kNoData) {
    has_timestamp ? Put(0xe, 1) : PutValue(0xfe, 2);
  } else {
    if (is_marked != has_timestamp) Put(0xf, 1);
    Put(is_marked ? 0xa : 0x6, 1);
    PutValue(value, 8);
  }
  if (has_timestamp) PutTimestamp(ticks);
}

std::vector<uint8_t> Macrocell::Take() {
  if (!bytes_.empty()) ReportOverflow();
  if (half_ >= 0) Put(0, 1);
  next_sync_ = 0;
  std::vector<uint8_t> fresh;
  fresh.reserve(bytes_.size());
  return std::exchange(bytes_, std::move(fresh));
}

}  // namespace weft::stm
