#include "filter-vm/verifier.h"

#include <cstring>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "filter-vm/interpreter.h"

namespace weft::filter {
namespace {

using enum Opcode;
constexpr uint16_t kOperands = 2;

Instruction Op(Opcode opcode, uint16_t a = 0, uint32_t b = 0) { return {opcode, 0, a, b}; }

std::vector<uint8_t> Assemble(const std::vector<Instruction>& code) {
  const uint8_t data[16] = {1, 0, 0, 0, '*', 0, 0, 0, 0xff, 0xff, 0xff, 0xff};
  const Header header{kMagic, kVersion, kOperands, static_cast<uint32_t>(code.size()), sizeof data};
  std::vector<uint8_t> bytes;
  const auto append = [&](const auto& part) {
    bytes.resize(bytes.size() + sizeof part);
    std::memcpy(bytes.data() + bytes.size() - sizeof part, &part, sizeof part);
  };
  append(header);
  for (const Instruction& instruction : code) append(instruction);
  append(data);
  return bytes;
}

Fault FaultOfBytes(const std::vector<uint8_t>& bytes) {
  return Verify(bytes.data(), bytes.size(), kOperands).fault;
}
Fault FaultOf(const std::vector<Instruction>& code) { return FaultOfBytes(Assemble(code)); }

struct CountingLoader {
  bool LoadWord(uint16_t operand, uint64_t& word) {
    word = operand;
    return Count(operand);
  }
  bool LoadText(uint16_t operand, Text& text) {
    text = {reinterpret_cast<const uint8_t*>("ab"), 2};
    return Count(operand);
  }
  bool Count(uint16_t operand) {
    EXPECT_TRUE(!is_verified || operand < kOperands) << operand;
    ++loads;
    return true;
  }
  bool is_verified = true;
  size_t loads = 0;
};

TEST(Verifier, ChecksTheHeader) {
  const std::vector<uint8_t> good = Assemble({Op(kLoad), Op(kReturn)});
  EXPECT_EQ(FaultOfBytes(good), Fault::kNone);
  EXPECT_EQ(Verify(good.data(), good.size(), 1).fault, Fault::kNoSuchOperand);
  for (size_t size = 0; size < good.size(); ++size) {
    EXPECT_NE(FaultOfBytes({good.begin(), good.begin() + size}), Fault::kNone);
  }
  std::vector<uint8_t> changed = good;
  changed[4] = kVersion + 1;
  EXPECT_EQ(FaultOfBytes(changed), Fault::kNewerVersion);
  changed[0] = 0;
  EXPECT_EQ(FaultOfBytes(changed), Fault::kNotAFilter);
}

TEST(Verifier, ChecksArguments) {
  EXPECT_EQ(FaultOf({Op(Opcode{24}), Op(kReturn)}), Fault::kUnknownInstruction);
  EXPECT_EQ(FaultOf({Op(kLoad, 2), Op(kReturn)}), Fault::kNoSuchOperand);
  EXPECT_EQ(FaultOf({Op(kSameText, 0, 0x10000), Op(kReturn)}), Fault::kNoSuchOperand);
  EXPECT_EQ(FaultOf({Op(kConstant, 0, 9), Op(kReturn)}), Fault::kOutsideData);
  EXPECT_EQ(FaultOf({Op(kConstant, 0, UINT32_MAX), Op(kReturn)}), Fault::kOutsideData);
  EXPECT_EQ(FaultOf({Op(kMatch, 0, 8), Op(kReturn)}), Fault::kOutsideData);
  EXPECT_EQ(FaultOf({Op(kLoad), Op(kInSet, 0, 4), Op(kReturn)}), Fault::kOutsideData);
}

TEST(Verifier, ChecksTheStack) {
  EXPECT_EQ(FaultOf({Op(kLoad), Op(kBitOr), Op(kReturn)}), Fault::kStackUnderflow);
  EXPECT_EQ(FaultOf({Op(kLoad), Op(kLoad), Op(kReturn)}), Fault::kBadEnd);
  EXPECT_EQ(FaultOf({Op(kLoad)}), Fault::kBadEnd);
  EXPECT_EQ(FaultOf(std::vector(kMaxStackDepth + 1, Op(kLoad))), Fault::kStackOverflow);
}

TEST(Verifier, ChecksJumps) {
  const auto jump_to = [](uint32_t target) {
    return FaultOf({Op(kLoad), Op(kAnd, 0, target), Op(kLoad), Op(kReturn)});
  };
  EXPECT_EQ(jump_to(3), Fault::kNone);
  for (const uint32_t target : {0, 1, 2, 4}) EXPECT_EQ(jump_to(target), Fault::kBadJump);
}

TEST(Verifier, WhatItAcceptsRunsToAnEnd) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 300000; ++round) {
    std::vector<Instruction> code = {Op(kLoad, 1)};
    for (size_t n = random() % 6; n > 0; --n) {
      code.push_back(Op(static_cast<Opcode>(random() % 25), random() % 3, random() % 10));
    }
    code.push_back(Op(kReturn));
    const std::vector<uint8_t> bytes = Assemble(code);
    // What it refuses must end too, since a process runs bytecode in memory that others can write.
    CountingLoader loader{.is_verified = FaultOfBytes(bytes) == Fault::kNone};
    const Truth truth = filter::Run(bytes.data(), bytes.size(), loader);
    ASSERT_LE(loader.loads, 2 * code.size());
    if (!loader.is_verified) continue;
    ++accepted;
    ASSERT_NE(truth, Truth::kMalformed);
  }
  EXPECT_GT(accepted, 10000);
}

}  // namespace
}  // namespace weft::filter
