// Whatever an SDT note says, an operand that is taken is one that the BPF program can evaluate.
#include <bit>
#include <cstdlib>

#include "isa/isa.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weft::isa;
  const auto find = [](std::string_view name, bool is_thread_local) -> std::optional<int64_t> {
    if (name != "table") return std::nullopt;
    return is_thread_local ? -16 : 0x4000;
  };
  const std::optional<Operand> operand =
      ParseOperand({reinterpret_cast<const char*>(data), size}, 0x1000, find);
  if (operand && (operand->base >= kRegisterCount || operand->index > kZero ||
                  !std::has_single_bit(operand->scale) || operand->first_byte > 7 ||
                  (operand->in_memory && IsVector(operand->base)))) {
    std::abort();
  }
  return 0;
}
