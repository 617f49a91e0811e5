#include "sdt/demangle.h"

#include <cxxabi.h>

#include <csetjmp>
#include <cstdlib>
#include <memory>

#ifdef WEFT_HAS_DEMANGLE_CALLBACK
// It allocates only on the stack, so it can be jumped out of. Returns 0 if it succeeds.
extern "C" int DemangleInPieces(const char* symbol, void (*take)(const char*, size_t, void*),
                                void* context) __asm__("__gcclibcxx_demangle_callback");
#endif

namespace weft::sdt {
namespace {

constexpr size_t kMaxSize = 64 << 10;

#ifdef WEFT_HAS_DEMANGLE_CALLBACK
bool TryDemangle(const char* symbol, std::string& text) {
  struct Context {
    std::string& text;
    std::jmp_buf too_long;
  } context{text};
  const auto take = [](const char* piece, size_t size, void* opaque) {
    Context& own = *static_cast<Context*>(opaque);
    if (own.text.append(piece, size).size() > kMaxSize) std::longjmp(own.too_long, 1);
  };
  if (setjmp(context.too_long) != 0) return false;
  return DemangleInPieces(symbol, take, &context) == 0;
}
#else
bool TryDemangle(const char* symbol, std::string& text) {
  const std::unique_ptr<char, decltype(&std::free)> whole(
      ::abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  return whole != nullptr && (text = whole.get()).size() <= kMaxSize;
}
#endif

}  // namespace

std::string Demangle(std::string_view symbol) {
  std::string mangled(symbol);
  std::string text;
  if (symbol.starts_with("_Z") && TryDemangle(mangled.c_str(), text)) return text;
  return mangled;
}

}  // namespace weft::sdt
