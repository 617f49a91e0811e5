#include <random>

#include <gmock/gmock.h>

#include "wire/compression.h"
#include "wire/messages.h"

namespace weft::wire {
namespace {

using ctf::TextBytes;
using testing::HasSubstr;
using namespace std::string_literals;

TEST(Wire, TheBytesOfVersion1AreFrozen) {
  EXPECT_EQ(Greeting(Port::kData), "WEFT\1\0\2\0"s);
  EXPECT_EQ(EncodeFrame(Refusal{"no"}), "\6\0\0\0\1\0\0\0\2\0\0\0no"s);
  const WritePacket message{1, {2, 3, 4, 5, 6, TextBytes("xy"), 7}};
  const std::string start =
      "\52\0\0\0\17\0\0\0\1\0\0\0\7\0\0\0\2\0\0\0\3\0\0\0\4\0\0\0\0\0\0\0\5\0\0\0\0\0\0\0\6\0\0\0\2\0\0\0"s;
  EXPECT_EQ(EncodePacketStart(message), start);
  EXPECT_EQ(EncodeFrame(message), start + "xy");
  EXPECT_EQ(TypeOf<Close>(), 23);
}

TEST(FrameReader, FindsTheSameFramesHoweverTheBytesArrive) {
  std::mt19937 random(1);
  std::string stream;
  for (int i = 0; i < 300; ++i) {
    stream += i % 7 == 0 ? EncodeFrame(Accept{})
                         : EncodeFrame(AddNotice{0, std::string(random() % 300, 'a')});
  }
  for (const size_t most : {1, 9, 100, 5000}) {
    FrameReader reader(1000);
    std::string found;
    for (Bytes rest = TextBytes(stream); !rest.empty();) {
      Bytes part = rest.first(std::min<size_t>(rest.size(), 1 + random() % most));
      if (const std::span<uint8_t> room = reader.Room(); !room.empty() && random() % 2 == 0) {
        const size_t count = std::min(part.size(), room.size());
        std::copy_n(part.data(), count, room.data());
        part = room.first(count);
      }
      rest = rest.subspan(part.size());
      ASSERT_TRUE(reader.Take(part, [&](const Frame& frame) -> Result<> {
        found += EncodeFrame(DecodeMessage(frame).value());
        return {};
      }));
    }
    EXPECT_EQ(found, stream);
    EXPECT_EQ(reader.held_bytes(), 0);
  }
}

TEST(FrameReader, RefusesALargeMessageByItsHeaderAlone) {
  FrameReader reader(1000);
  EXPECT_THAT(reader.Take(TextBytes("\0\0\0\x40\17\0\0\0"s), {}).error().message,
              HasSubstr("over the limit"));
  EXPECT_EQ(reader.held_bytes(), 0);
}

TEST(Messages, OneThatIsCutShortIsRefusedAndOneThatHasGrownIsNot) {
  const std::string frame = EncodeFrame(Status{1, {{1, 2, 3}}, "full", {{1, "a", "b"}}});
  for (size_t size = kFrameHeaderSize; size < frame.size(); ++size) {
    EXPECT_FALSE(DecodeMessage({TextBytes(frame).first(size)}));
  }
  EXPECT_EQ(EncodeFrame(DecodeMessage({TextBytes(frame + "more")}).value()), frame);
}

TEST(Compression, GivesTheFramesBackWithinTheLimit) {
  const std::string frames =
      EncodeFrame(AddNotice{0, std::string(5000, 'a')}) + EncodeFrame(Clear{1});
  const std::string frame = CompressFrames(TextBytes(frames));
  EXPECT_LT(frame.size(), 100);
  const Bytes content = std::get<Compressed>(DecodeMessage({TextBytes(frame)}).value()).frames;
  std::string found;
  const auto keep = [&](const Frame& one) -> Result<> {
    found.append(one.bytes.begin(), one.bytes.end());
    return {};
  };
  EXPECT_THAT(ExpandFrames(content, 5000, keep).error().message, HasSubstr("over the limit"));
  EXPECT_TRUE(ExpandFrames(content, 6000, keep));
  EXPECT_EQ(found, frames);
}

}  // namespace
}  // namespace weft::wire
