// The exported functions. A process can hold several copies of the runtime, each linked into some
// library. The first to be used serves all, and the others pass their calls on to it.

#include <dlfcn.h>
#include <link.h>

#include "runtime/byte_copy.h"
#include "runtime/lifecycle.h"
#include "runtime/notify.h"

namespace weft::runtime {
namespace {

// Shared between copies of any version: only ever append.
struct RuntimeCopy {
  uint32_t size;
  uint32_t elected;
  void (*register_module)(abi::Module*);
  void (*unregister_module)(abi::Module*);
  void (*notify)(abi::Notification, long, long, long, long);
  int (*reopen)();
};

constexpr uint32_t kNoteName = 0x74666557;  // "Weft"
constexpr uint32_t kNoteType = 1;

[[gnu::used]] RuntimeCopy g_this_copy asm("weft_this_copy") = {
    sizeof(RuntimeCopy), 0, RegisterModule, UnregisterModule, Notify, Reopen};
RuntimeCopy* g_elected;

// Symbols can be hidden or local, but every module's notes can be found.
asm(R"(
  .pushsection .note.weft, "a", @note
  .balign 4
  .long 5, 4, 1
  .asciz "Weft"
  .balign 4
  .long weft_this_copy - .
  .popsection
)");

RuntimeCopy* FindCopyInNotes(const uint8_t* note, const uint8_t* end, size_t alignment) {
  const auto padded = [alignment](size_t size) { return (size + alignment - 1) & -alignment; };
  while (note + sizeof(ElfW(Nhdr)) < end) {
    const auto header = LoadBytes<ElfW(Nhdr)>(note);
    const uint8_t* body = note + padded(sizeof header + header.n_namesz);
    if (body + header.n_descsz > end) break;
    if (header.n_type == kNoteType && header.n_namesz == 5 && header.n_descsz == 4 &&
        LoadBytes<uint32_t>(note + sizeof header) == kNoteName) {
      return reinterpret_cast<RuntimeCopy*>(const_cast<uint8_t*>(body) + LoadBytes<int32_t>(body));
    }
    note = body + padded(header.n_descsz);
  }
  return nullptr;
}

int VisitModule(dl_phdr_info* module, size_t /*size*/, void* own_path) {
  for (int i = 0; i < module->dlpi_phnum; ++i) {
    const ElfW(Phdr)& segment = module->dlpi_phdr[i];
    if (segment.p_type != PT_NOTE) continue;
    const auto* notes = reinterpret_cast<const uint8_t*>(module->dlpi_addr + segment.p_vaddr);
    RuntimeCopy* copy =
        FindCopyInNotes(notes, notes + segment.p_memsz, segment.p_align == 8 ? 8 : 4);
    if (copy == &g_this_copy) *static_cast<const char**>(own_path) = module->dlpi_name;
    if (copy != nullptr && copy->elected != 0) g_elected = copy;
  }
  return 0;
}

// Other modules now depend on this one. libweft.so itself is linked never to be unloaded.
void StayLoaded(const char* path) {
  if (path == nullptr || path[0] == '\0') return;
  const char* name = path;
  for (const char* c = path; *c != '\0'; ++c) {
    if (*c == '/') name = c + 1;
  }
  const char* expected = "libweft.so";
  while (*expected != '\0' && *expected == *name) ++expected, ++name;
  if (*expected == '\0') return;
  // By name, because a static link warns of any reference to dlopen.
  auto* open = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_DEFAULT, "dlopen"));
  if (open != nullptr) open(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

RuntimeCopy& Elected() {
  if (g_elected != nullptr) return *g_elected;
  const char* own_path = nullptr;
  dl_iterate_phdr(VisitModule, static_cast<void*>(&own_path));
  if (g_elected == nullptr) {
    g_this_copy.elected = 1;
    g_elected = &g_this_copy;
    StayLoaded(own_path);
  }
  return *g_elected;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void __weft_register_module(abi::Module* module) { Elected().register_module(module); }

void __weft_unregister_module(abi::Module* module) { Elected().unregister_module(module); }

void __weft_notify(abi::Notification what, long first, long second, long third, long fourth) {
  Elected().notify(what, first, second, third, fourth);
}

int weft_reopen() { return Elected().reopen(); }
}
#pragma GCC visibility pop

}  // namespace weft::runtime
