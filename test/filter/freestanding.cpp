// The verifier and the interpreter can run inside a probe: they need no library, no floating-point
// register and little stack, at any level of optimisation.
//
// DEFINE: %{compile} = clang++ -std=c++20 -nostdinc++ -ffreestanding -fno-exceptions \
// DEFINE:   -mgeneral-regs-only -fno-stack-protector -Wframe-larger-than=1024 -Werror -c %s -o %t.o
// RUN: %{compile} -O0 && llvm-nm -C %t.o | FileCheck %s --implicit-check-not=' U '
// RUN: %{compile} -O2 && llvm-nm -C %t.o | FileCheck %s --implicit-check-not=' U '
// CHECK: T VerifyAndRun

#include "../../lib/filter-vm/interpreter.h"
#include "../../lib/filter-vm/verifier.h"

using namespace weft::filter;

struct Loader {
  bool LoadWord(uint16_t operand, uint64_t& word) const {
    word = words[operand];
    return true;
  }
  bool LoadText(uint16_t operand, Text& text) const {
    text.data = texts[operand].data;
    text.size = texts[operand].size;
    return true;
  }

  uint64_t words[4];
  Text texts[4];
};

bool VerifyAndRun(const uint8_t* program, size_t size, Loader& loader) {
  return Verify(program, size, 4).fault == Fault::kNone &&
         Run(program, size, loader) == Truth::kTrue;
}
