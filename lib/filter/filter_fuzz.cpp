// Any text is refused with a diagnostic, or compiles to bytecode that the verifier accepts.
#include <algorithm>

#include "filter-vm/verifier.h"
#include "filter/compiler.h"

namespace weft::filter {
namespace {

// A name's first letter gives its type.
class ByInitial final : public OperandResolver {
 public:
  tl::expected<Operand, Unresolved> Resolve(const Path& path, Reading reading) override {
    const char initial = path.Spelling().at(0);
    if (initial == 'z') return tl::unexpected(Unresolved{"there is no such field"});
    if (reading == Reading::kPresence) return Operand{};
    Operand operand{.type = static_cast<OperandType>(initial & 3)};
    if (initial == 'd') operand.labels = CharacterLabels(true);
    return operand;
  }
};

void Check(std::string_view source) {
  const auto expression = Expression::Parse(source);
  ByInitial resolver;
  const auto program =
      expression.and_then([&](const Expression& parsed) { return Compile(parsed, resolver); });
  if (program) {
    const std::vector<uint8_t>& code = program->bytecode;
    if (Verify(code.data(), code.size(), 1).fault != Fault::kNone) std::abort();
    return;
  }
  for (const std::string& line : program.error().Lines(source)) {
    if (std::ranges::any_of(line, [](unsigned char c) { return c < ' '; })) std::abort();
  }
}

}  // namespace
}  // namespace weft::filter

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  weft::filter::Check({reinterpret_cast<const char*>(data), size});
  return 0;
}
