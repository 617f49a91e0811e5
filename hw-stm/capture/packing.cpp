#include "capture/packing.h"

#include <algorithm>

#include "abi/read_plan.h"
#include "abi/stm_record.h"

namespace weft::stm {

uint32_t PackingOf(const probes::ProbeTable& table, const probes::ProbeRef& probe) {
  uint64_t kept[abi::stm::kPackedWords] = {};
  for (const abi::Argument& argument : probe.probe->arguments) {
    if (argument.passing == abi::Passing::kWithheld) continue;
    uint64_t size = argument.passing == abi::Passing::kByAddress ? table.pointer_size()
                                                                 : table.TypeOf(argument.type).size;
    for (uint64_t word = argument.word; word < std::size(kept) && size > 0; ++word) {
      kept[word] = std::max(kept[word], std::min<uint64_t>(size, 8));
      size -= std::min<uint64_t>(size, 8);
    }
  }
  uint32_t packing = probe.probe->role == abi::ProbeRole::kPlain ? abi::stm::kNeedsNoFrame : 0;
  // A word that no argument claims, such as a tail call's, goes whole.
  for (uint32_t word = 0; word < std::size(kept); ++word)
    packing |= (8 - kept[word]) % 8 << 3 * word;
  return packing;
}

std::optional<size_t> Unpack(const PayloadShape& shape, Bytes packed, uint8_t* out) {
  const uint8_t* in = packed.data();
  const auto left = [&] { return static_cast<size_t>(packed.data() + packed.size() - in); };
  if (shape.contexts_size > left()) return std::nullopt;
  size_t size = std::copy_n(in, shape.contexts_size, out) - out;
  in += size;
  for (uint32_t word = 0; word < shape.word_count; ++word, size += 8) {
    const uint32_t kept = abi::stm::KeptBytes(shape.packing, word);
    if (kept > left()) return std::nullopt;
    StoreUnchecked(out + size, LoadUnchecked<uint64_t>(in) & UINT64_MAX >> 8 * (8 - kept));
    in += kept;
  }
  for (uint32_t step = 0; step < shape.step_count && left() >= 2; ++step) {
    const auto head = LoadUnchecked<uint16_t>(in);
    in += sizeof head;
    const abi::ReadResult result{head & ((1U << abi::stm::kReadStateShift) - 1),
                                 static_cast<abi::ReadState>(head >> abi::stm::kReadStateShift)};
    const size_t padded = abi::PaddedSize(result.size);
    if (result.size > left() || result.state > abi::ReadState::kNotFollowed ||
        size + sizeof result + padded + 8 > kMaxUnpackedSize) {
      return std::nullopt;
    }
    uint8_t* bytes = StoreUnchecked(out + size, result);
    StoreUnchecked(std::copy_n(in, result.size, bytes), uint64_t{0});
    in += result.size;
    size += sizeof result + padded;
  }
  if (left() >= 4 || std::any_of(in, in + left(), [](uint8_t byte) { return byte != 0; }))
    return std::nullopt;
  return size;
}

}  // namespace weft::stm
