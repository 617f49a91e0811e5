#include "runtime/offer.h"

#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/un.h>

#include "runtime/byte_copy.h"
#include "runtime/environment.h"
#include "runtime/offer_socket.h"
#include "runtime/slots.h"
#include "runtime/syscalls.h"

namespace weft::runtime {
namespace {

char g_recorders[abi::kSlotCount * sizeof sockaddr_un::sun_path];

// A recorder listens under an abstract name, which reaches into other mount namespaces, and at the
// same path, which reaches into other network namespaces.
void OfferToNamed(const char* name, size_t length) {
  const OfferSocket socket(true);
  if ((socket.Connect(name, length, true) || socket.Connect(name, length, false)) &&
      socket.PeerMayTrace() && socket.Send()) {
    socket.AwaitAnswer(0);
  }
}

void FindRecorderInLimit() {
  rlimit limit{};
  if (Syscall(SYS_prlimit64, 0, RLIMIT_LOCKS, nullptr, &limit) != 0 ||
      (limit.rlim_cur ^ abi::kRecorderLimitTag) >> 4 * abi::kRecorderNumberDigits != 0) {
    return;
  }
  constexpr size_t kPrefixLength = sizeof abi::kRecorderSocketPrefix - 1;
  CopyBytes(g_recorders, abi::kRecorderSocketPrefix, kPrefixLength);
  for (int i = abi::kRecorderNumberDigits; i-- > 0; limit.rlim_cur /= 16) {
    g_recorders[kPrefixLength + i] = "0123456789abcdef"[limit.rlim_cur % 16];
  }
}

}  // namespace

void FindRecorders() {
  const char* names = FindVariable(abi::kRecorderVariable);
  for (size_t i = 0; names != nullptr && names[i] != '\0' && i + 1 < sizeof g_recorders; ++i) {
    g_recorders[i] = names[i];
  }
  if (names == nullptr && getauxval(AT_SECURE) == 0) FindRecorderInLimit();
}

bool OfferToRecorders() {
  for (const char* name = g_recorders; *name != '\0';) {
    size_t length = 0;
    while (name[length] != '\0' && name[length] != ':') ++length;
    OfferToNamed(name, length);
    name += name[length] == ':' ? length + 1 : length;
  }
  return IsRecorded();
}

}  // namespace weft::runtime
