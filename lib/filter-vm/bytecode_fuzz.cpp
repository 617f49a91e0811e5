// Any bytes are safe to run, and what the verifier accepts is never found malformed.
//
// The input is a count of instructions, those, and the data. It is also run as it is.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "filter-vm/interpreter.h"
#include "filter-vm/verifier.h"

namespace weft::filter {
namespace {

constexpr uint16_t kOperands = 8;

struct Loader {
  static bool LoadWord(uint16_t operand, uint64_t& word) {
    word = operand * 0x2bb1c4e6a9f30d57U >> operand % 64;
    return operand != 1;
  }
  static bool LoadText(uint16_t operand, Text& text) {
    static constexpr uint8_t kText[] = "ab*\\ab";
    text = {kText, operand % sizeof kText, operand == 3, operand == 6};
    return operand != 1;
  }
};

void Check(const uint8_t* program, size_t size) {
  Loader loader;
  const bool is_malformed = Run(program, size, loader) == Truth::kMalformed;
  if (is_malformed && Verify(program, size, kOperands).fault == Fault::kNone) std::abort();
}

}  // namespace
}  // namespace weft::filter

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weft::filter;
  Check(data, size);
  if (size == 0) return 0;
  const uint32_t count = std::min<size_t>(data[0], (size - 1) / sizeof(Instruction));
  const Header header{kMagic, kVersion, kOperands, count,
                      static_cast<uint32_t>(size - 1 - count * sizeof(Instruction))};
  std::vector<uint8_t> program(sizeof header + size - 1);
  __builtin_memcpy(program.data(), &header, sizeof header);
  std::copy(data + 1, data + size, program.begin() + sizeof header);
  Check(program.data(), program.size());
  return 0;
}
