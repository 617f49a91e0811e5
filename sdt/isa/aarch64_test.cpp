#include <gmock/gmock.h>

#include "isa/isa.h"

namespace weft::isa {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using Kind = Layout::Kind;

constexpr uint64_t kAddress = 0x10000;
constexpr Register kSp = 31;

Bytes BytesOf(std::span<const uint32_t> words) {
  return {reinterpret_cast<const uint8_t*>(words.data()), words.size_bytes()};
}
Instruction Read(uint32_t word) { return Decode(BytesOf({&word, 1}), kAddress).value(); }

TEST(Aarch64Decode, FollowsAFrame) {
  const Instruction push = Read(0xa9be7bfd);  // stp x29, x30, [sp, #-32]!
  EXPECT_EQ(push.memory, (Operand{.in_memory = true, .base = kSp, .offset = -32}));
  EXPECT_EQ(push.memory_size, 16);
  EXPECT_THAT(push.sum, FieldsAre(kSp, kSp, -32));
  EXPECT_TRUE(push.stores && push.is_plain);

  const Instruction pop = Read(0xa8c27bfd);  // ldp x29, x30, [sp], #32
  EXPECT_EQ(pop.memory.offset, 0);
  EXPECT_EQ(pop.writes, Only(29) | Only(30) | Only(kSp));
  EXPECT_THAT(pop.sum, FieldsAre(kSp, kSp, 32));

  EXPECT_THAT(Read(0xd14007ff).sum, FieldsAre(kSp, kSp, -4096));  // sub sp, sp, #1, lsl #12
  EXPECT_THAT(Read(0x910003fd).sum, FieldsAre(29, kSp, 0));       // mov x29, sp
}

TEST(Aarch64Decode, FollowsCopies) {
  EXPECT_THAT(Read(0x39003fe0).copy, FieldsAre(kZero, 0, 1));                 // strb w0, [sp, #15]
  EXPECT_THAT(Read(0xfc1f83a1).copy, FieldsAre(kZero, kFirstVector + 1, 8));  // stur d1, [x29, #-8]
  EXPECT_THAT(Read(0x9e660002).copy, FieldsAre(2, kFirstVector, 8));          // fmov x2, d0
  EXPECT_THAT(Read(0x2a0103f3).copy, FieldsAre(19, 1, 4));                    // mov w19, w1
}

TEST(Aarch64Decode, FollowsControl) {
  EXPECT_EQ(Read(0xd65f03c0).flow, Flow::kReturn);
  EXPECT_EQ(Read(0xd65f0bff).flow, Flow::kReturn);  // retaa
  EXPECT_EQ(Read(0xd61f0200).through.base, 16);     // br x16
  EXPECT_EQ(Read(0xd63f0040).flow, Flow::kCall);    // blr x2
  EXPECT_EQ(Read(0x94000400).target, kAddress + 4096);
  EXPECT_EQ(Read(0xd4200020).flow, Flow::kStop);  // brk #1

  const Instruction less = Read(0x54ffffcb);  // b.lt .-8
  EXPECT_EQ(less.target, kAddress - 8);
  for (unsigned flags = 0; flags < 16; ++flags)
    EXPECT_EQ(*less.condition >> flags & 1, (flags >> 3) ^ (flags & 1));
  EXPECT_FALSE(Read(0xb4000060).condition);  // cbz x0, .+12
}

TEST(Aarch64Decode, KeepsProbesOffWhatTheyWouldBreak) {
  // retaa, autiasp, ldxr, a load relative to the code, svc
  for (const uint32_t word : {0xd65f0bffU, 0xd50323bfU, 0xc85f7c20U, 0x58000040U, 0xd4000001U})
    EXPECT_EQ(Read(word).cost, Cost::kRefused) << std::hex << word;
  EXPECT_FALSE(Read(0xc85f7c20).is_plain);
  EXPECT_EQ(Read(0xd503233f).cost, Cost::kStepped);  // paciasp
  EXPECT_EQ(Read(0xd65f03c0).cost, Cost::kEmulated);
}

TEST(Aarch64Decode, FindsAddresses) {
  // bti c; adrp x16, .+0x11000; ldr x17, [x16, #24]; add x16, x16, #24; br x17
  constexpr uint32_t kStub[] = {0xd503245f, 0xb0000090, 0xf9400e11, 0x91006210, 0xd61f0220};
  EXPECT_EQ(SlotOfStub(BytesOf(kStub), kAddress), 0x21018);
  EXPECT_EQ(SlotOfStub(BytesOf(kStub).subspan(4), kAddress), 0x21018);
  EXPECT_FALSE(SlotOfStub(BytesOf(kStub).subspan(8), kAddress));
  EXPECT_THAT(ComputedAddresses(BytesOf(kStub), kAddress), ElementsAre(0x21018));
}

Layout Repeated(Kind kind, uint64_t size, uint64_t count) {
  Layout type{.is_aggregate = count > 1, .size = size * count, .alignment = size};
  for (uint64_t i = 0; i < count; ++i) type.leaves.push_back({i * size, size, kind, size});
  return type;
}

TEST(Aarch64PlaceCall, FollowsTheStandard) {
  const Layout word = Repeated(Kind::kInteger, 8, 1);
  const Layout pair = Repeated(Kind::kInteger, 8, 2);
  const Layout large = Repeated(Kind::kInteger, 8, 3);
  const Layout parameters[] = {
      word, Repeated(Kind::kInteger, 16, 1), Repeated(Kind::kFloat, 4, 3), large, pair, pair, word};
  const CallPlacement call = PlaceCall(parameters, large, false);
  const auto in = [](uint32_t offset, uint32_t size, int one) {
    return Piece{offset, size, {.base = static_cast<Register>(one)}};
  };
  const auto stacked = [](uint32_t size, int64_t offset) {
    return Piece{0, size, {.in_memory = true, .base = kSp, .offset = offset}};
  };
  EXPECT_THAT(call.result.pieces, IsEmpty());
  EXPECT_THAT(
      call.parameters,
      ElementsAre(FieldsAre(false, ElementsAre(in(0, 8, 0))),
                  FieldsAre(false, ElementsAre(in(0, 8, 2), in(8, 8, 3))),
                  FieldsAre(false, ElementsAre(in(0, 4, kFirstVector), in(4, 4, kFirstVector + 1),
                                               in(8, 4, kFirstVector + 2))),
                  FieldsAre(true, ElementsAre(in(0, 8, 4))),
                  FieldsAre(false, ElementsAre(in(0, 8, 5), in(8, 8, 6))),
                  FieldsAre(false, ElementsAre(stacked(16, 0))),
                  FieldsAre(false, ElementsAre(stacked(8, 16)))));
}

TEST(Aarch64PlaceCall, GivesAnEmptyStructNothing) {
  const Layout word = Repeated(Kind::kInteger, 8, 1);
  const Layout parameters[] = {word, {.is_aggregate = true, .alignment = 16}, word};
  EXPECT_THAT(PlaceCall(parameters, {}, false).parameters.at(2).pieces,
              ElementsAre(Piece{0, 8, {.base = 1}}));
}

TEST(Aarch64ParseOperand, ReadsWhatCompilersWrite) {
  const auto parse = [](std::string_view text) {
    return ParseOperand(text, kAddress, [](std::string_view name, bool) {
      return name == "total" ? std::optional<int64_t>(0x20ff8) : std::nullopt;
    });
  };
  EXPECT_EQ(parse("x3"), Operand{.base = 3});
  EXPECT_EQ(parse("w30"), Operand{.base = 30});
  EXPECT_EQ(parse("xzr"), Operand{});
  EXPECT_EQ(parse("-42"), Operand{.offset = -42});
  EXPECT_EQ(parse("d1"), Operand{.base = kFirstVector + 1});
  EXPECT_EQ(parse("[x1]"), (Operand{.in_memory = true, .base = 1}));
  EXPECT_EQ(parse("[sp,12]"), (Operand{.in_memory = true, .base = kSp, .offset = 12}));
  EXPECT_EQ(parse("[x29,#-8]"), (Operand{.in_memory = true, .base = 29, .offset = -8}));
  EXPECT_EQ(parse("[x0,x1,lsl3]"), (Operand{.in_memory = true, .base = 0, .index = 1, .scale = 8}));
  EXPECT_EQ(parse("[x0,#:lo12:total+12]"), (Operand{.in_memory = true, .base = 0, .offset = 4}));
  for (const char* text : {"", "x", "x31", "[]", "[", "[d0]", "[x0,w1,sxtw2]", "[x0,8]!",
                           "[x0,:lo12:.LANCHOR0]", "%rax"})
    EXPECT_FALSE(parse(text)) << text;
}

}  // namespace
}  // namespace weft::isa
