#include "converter/frames.h"

#include <algorithm>
#include <random>

#include <gtest/gtest.h>

#include "model/formatter.h"
#include "model/macrocell.h"

namespace weft::stm {
namespace {

using Stream = std::vector<uint8_t>;

Stream Deframe(const Stream& frames, Format format) {
  Stream out;
  Deframer deframer(
      format, [&out](Bytes bytes) { out.insert(out.end(), bytes.begin(), bytes.end()); }, [] {});
  deframer.Feed(frames);
  return out;
}

Stream SomeStp() {
  Macrocell macrocell;
  std::mt19937 random(1);
  for (uint64_t i = 0; i < 3000; ++i) macrocell.Store(0x40, i % 3 == 0 ? 0 : 0x18, random(), i);
  return macrocell.Take();
}

// As a probe has it: begun anywhere, with full syncs between frames and half ones within.
Stream AsFromPort(const Stream& frames) {
  Stream out = {1, 2, 3};
  for (size_t i = 0; i < frames.size(); ++i) {
    if (i % 160 == 0) out.insert(out.end(), {0xff, 0xff, 0xff, 0x7f});
    if (i % 106 == 50) out.insert(out.end(), {0xff, 0x7f});
    out.push_back(frames[i]);
  }
  return out;
}

TEST(Deframer, UndoesFramingOfAnyLength) {
  std::mt19937 random(1);
  for (Stream bytes; bytes.size() < 600; bytes.push_back(random())) {
    const Stream frames = Frame(bytes, 0x21);
    ASSERT_EQ(Deframe(frames, {Framing::kMemory, 0x21}), bytes);
    ASSERT_EQ(Deframe(AsFromPort(frames), {Framing::kPort, 0x21}), bytes);
    ASSERT_EQ(Deframe(frames, {Framing::kMemory, 0x20}), Stream());
  }
}

TEST(GuessFormat, FindsTheFramingAndTheId) {
  const auto guess = [](const Stream& bytes) {
    const std::optional<Format> format = GuessFormat(bytes, {}, {});
    return format ? std::optional(std::pair(format->framing, int{format->trace_id})) : std::nullopt;
  };
  std::mt19937 random(1);
  Stream noise(50'000);
  std::ranges::generate(noise, random);
  Stream frames = Frame(noise, 0x11);
  std::ranges::copy(Frame(SomeStp(), 0x45), std::back_inserter(frames));

  EXPECT_EQ(guess(SomeStp()), std::pair(Framing::kNone, 0));
  EXPECT_EQ(guess(frames), std::pair(Framing::kMemory, 0x45));
  EXPECT_EQ(guess(AsFromPort(frames)), std::pair(Framing::kPort, 0x45));
  EXPECT_EQ(guess(noise), std::nullopt);
  EXPECT_EQ(guess(Stream(50'000, 0xff)), std::nullopt);
}

}  // namespace
}  // namespace weft::stm
