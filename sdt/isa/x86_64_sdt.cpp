// SDT probes: their operands, in AT&T syntax, and their NOPs.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "isa/x86_64_registers.h"

namespace weft::isa {
namespace {

std::optional<Operand> ParseRegister(std::string_view text) {
  if (!text.starts_with('%')) return std::nullopt;
  text.remove_prefix(1);
  for (int i = ZYDIS_REGISTER_NONE + 1; i <= ZYDIS_REGISTER_MAX_VALUE; ++i) {
    const auto one = static_cast<ZydisRegister>(i);
    if (text == ZydisRegisterGetString(one) && Convert(one) != kZero && Convert(one) != kFlags)
      return Operand{.base = Convert(one), .first_byte = IsHighByte(one)};
  }
  return std::nullopt;
}

// Numbers and symbols, joined by + and -.
std::optional<int64_t> ParseSum(std::string_view text, const SymbolLookup& find, bool& has_symbol) {
  uint64_t sum = 0;
  while (!text.empty()) {
    const bool is_negative = text.starts_with('-');
    if (is_negative || text.starts_with('+')) text.remove_prefix(1);
    std::string_view term = text.substr(0, text.find_first_of("+-"));
    text.remove_prefix(term.size());
    if (term.empty()) return std::nullopt;
    uint64_t value = 0;
    if (term[0] >= '0' && term[0] <= '9') {
      const bool is_hex = term.starts_with("0x") || term.starts_with("0X");
      const char* end = term.data() + term.size();
      const int base = is_hex ? 16 : term[0] == '0' ? 8 : 10;
      const auto parsed = std::from_chars(term.data() + (is_hex ? 2 : 0), end, value, base);
      if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
    } else {
      const bool is_local = term.ends_with("@tpoff") || term.ends_with("@TPOFF");
      const std::optional<int64_t> found =
          find(term.substr(0, term.size() - 6 * is_local), is_local);
      if (!found) return std::nullopt;
      value = *found;
      has_symbol = true;
    }
    sum += is_negative ? -value : value;
  }
  return static_cast<int64_t>(sum);
}

// The system call of optimised probes fails in its own way when ordinary code makes it. It is made
// in a child, since a seccomp filter or an early kernel may answer with a signal.
bool OptimisesTenByteNops() {
  constexpr long kUprobeCall = 336;
  constexpr long kClone = 56;
  const auto child = static_cast<pid_t>(syscall(kClone, 0, 0, 0, 0, 0));
  if (child == 0) _exit(syscall(kUprobeCall) < 0 && errno == EPROTO ? 0 : 1);
  int status = -1;
  return child > 0 && waitpid(child, &status, __WALL) == child && status == 0;
}

}  // namespace

uint64_t CheaperSdtSite(Bytes code) {
  constexpr uint8_t kNops[] = {0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0};
  if (code.size() < sizeof kNops || !std::ranges::equal(code.first(sizeof kNops), kNops)) return 0;
  static const bool optimises = OptimisesTenByteNops();
  return optimises ? 1 : 0;
}

std::optional<Operand> ParseOperand(std::string_view text, uint64_t site,
                                    const SymbolLookup& find) {
  bool has_symbol = false;
  if (text.starts_with('$')) {
    const std::optional<int64_t> value = ParseSum(text.substr(1), find, has_symbol);
    if (!value || text.size() == 1) return std::nullopt;
    return Operand{.offset = *value};
  }
  const bool is_thread_local = text.starts_with("%fs:");
  if (is_thread_local) text.remove_prefix(4);
  if (text.empty()) return std::nullopt;
  if (text.starts_with('%')) return ParseRegister(text);

  const size_t open = text.find('(');
  const std::optional<int64_t> offset = ParseSum(text.substr(0, open), find, has_symbol);
  if (!offset || (open != std::string_view::npos && !text.ends_with(')'))) return std::nullopt;
  Operand operand{.in_memory = true, .offset = *offset};
  std::string_view inside =
      open == std::string_view::npos ? "" : text.substr(open + 1, text.size() - open - 2);
  for (Register* part : {&operand.base, &operand.index}) {
    const std::string_view name = inside.substr(0, inside.find(','));
    inside.remove_prefix(std::min(inside.size(), name.size() + 1));
    if (name.empty()) continue;
    const std::optional<Operand> named = ParseRegister(name);
    if (!named || IsVector(named->base)) return std::nullopt;
    *part = named->base;
  }
  if (!inside.empty()) {
    if (inside != "1" && inside != "2" && inside != "4" && inside != "8") return std::nullopt;
    operand.scale = inside[0] - '0';
  }
  if (operand.base == kRip) {
    if (!has_symbol) return std::nullopt;
    operand.offset = static_cast<int64_t>(operand.offset - site);
  }
  if (is_thread_local) {
    if (operand.base != kZero && operand.index != kZero) return std::nullopt;
    if (operand.index == kZero) operand.index = operand.base;
    operand.base = kThreadPointer;
  }
  return operand;
}

}  // namespace weft::isa
