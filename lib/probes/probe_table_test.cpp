#include "probes/probe_table.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <random>

#include "abi/descriptor_encoding.h"
#include "probes/payload_encoder.h"
#include "probes/wide_floats.h"

namespace weft::probes {
namespace {

using abi::TypeKind;
using testing::HasSubstr;

template <typename T>
void Append(ModuleImage& image, abi::EntryKind kind, const T& value, uint16_t version = 1) {
  std::string body = abi::Encoder::Encode(value);
  body.resize((body.size() + 3) / 4 * 4);
  const abi::EntryHeader header{static_cast<uint32_t>(sizeof header + body.size()), version, kind,
                                -static_cast<int32_t>(image.descriptors.size())};
  image.descriptors.append(reinterpret_cast<const char*>(&header), sizeof header).append(body);
}

abi::ProbeGroup EventOfType(abi::TypeKey type, uint32_t words) {
  return {
      .provider = "net",
      .name = "rx",
      .probes = {{abi::ProbeRole::kPlain, words, {{"value", "T", type, abi::Passing::kInWords}}}}};
}

TEST(ProbeTable, ReadsAProbeAndItsType) {
  ModuleImage image{.path = "server", .flag_count = 1};
  Append(image, abi::EntryKind::kProbeGroup, EventOfType(7, 1));
  image.descriptors.append(8, '\0');
  Append(image, abi::EntryKind::kType, abi::Type{.key = 7, .kind = TypeKind::kSigned, .size = 2});
  const Result<ProbeTable> table = ProbeTable::Parse(image);
  ASSERT_TRUE(table);
  EXPECT_EQ(table->Describe(table->probes()[0]).Name(), "net:rx");
  EXPECT_EQ(MakeEventFormat(*table, table->probes()[0], Deref::kDefault).fields[0].type,
            (ValueType{.kind = ValueKind::kInteger, .size = 2, .is_signed = true}));
}

TEST(ProbeTable, RefusesNewerAndDamagedDescriptors) {
  ModuleImage image{.path = "server", .flag_count = 1};
  Append(image, abi::EntryKind::kProbeGroup, EventOfType(7, 1), abi::kDescriptorVersion + 1);
  EXPECT_THAT(ProbeTable::Parse(image).error().message,
              HasSubstr("server has probes of version 2"));

  image.descriptors.clear();
  Append(image, abi::EntryKind::kProbeGroup, EventOfType(7, 1));
  image.descriptors.resize(20);
  EXPECT_THAT(ProbeTable::Parse(image).error().message, HasSubstr("damaged at offset 0"));
}

// A traced process can make up any types, cycles included, and any payload.
RC_GTEST_PROP(EventFormat, StaysWithinItsLimitsForAnyTypes, (uint32_t seed)) {
  std::mt19937_64 random(seed);
  const auto number = [&] {
    return random() % 4 == 0 ? random() >> random() % 64 : 8 * (random() % 4);
  };
  ModuleImage image{.flag_count = 1};
  for (abi::TypeKey key = 1; key <= 8; ++key) {
    abi::Type type{key,
                   static_cast<TypeKind>(random() % 18),
                   static_cast<uint8_t>(random() % 5),
                   random() % 4 == 0,
                   number(),
                   random() % 9,
                   number(),
                   number(),
                   number(),
                   number()};
    for (uint64_t i = random() % 6; i > 0; --i) {
      type.members.push_back({"m", random() % 9, 8 * number(),
                              random() % 4 == 0 ? static_cast<uint32_t>(number()) : 0});
    }
    Append(image, abi::EntryKind::kType, type);
  }
  Append(image, abi::EntryKind::kProbeGroup, EventOfType(1, 4));
  const Result<ProbeTable> table = ProbeTable::Parse(image);
  RC_ASSERT(table.has_value());
  const EventFormat format = MakeEventFormat(*table, table->probes()[0], Deref::kAll);
  RC_ASSERT(format.steps.size() <= abi::kMaxReadSteps);

  std::vector<uint64_t> payload = {number(), number(), number(), number()};
  for (const abi::ReadStep& step : format.steps) {
    payload.push_back(step.limit | uint64_t{1} << 32);
    for (uint32_t i = 0; i < abi::PaddedSize(step.limit); i += 8) payload.push_back(number());
  }
  const size_t size = 8 * payload.size();
  RC_ASSERT(size <= 32 + abi::kMaxReadBytes);
  payload.push_back(0);
  std::vector<uint8_t> out(2 * kMaxEventSize);
  const uint8_t* end = PayloadEncoder().Encode(
      format, true, {reinterpret_cast<uint8_t*>(payload.data()), size}, out.data());
  RC_ASSERT(end != nullptr && end <= &out[kMaxEventSize]);
}

TEST(WideFloats, GiveTheNearestNarrowValue) {
  EXPECT_EQ(HalfToFloat(0xc100), -2.5F);
  EXPECT_EQ(HalfToFloat(0x0001), 0x1p-24F);
  EXPECT_EQ(BfloatToFloat(0x3fc0), 1.5F);
  EXPECT_EQ(X87ToDouble(0xc000000000000000, 0xbfff), -1.5);
  EXPECT_EQ(QuadToDouble(0, 0x4000400000000000), 2.5);
  EXPECT_EQ(QuadToDouble(0, 0), 0);
  EXPECT_TRUE(std::isinf(QuadToDouble(0, 0x7fff000000000000)));
}

}  // namespace
}  // namespace weft::probes
