// Every secret here holds the bytes SECR, which must be nowhere in the trace.
// RUN: %cxx -O0 %s -o %t && %capture --deref all -- %t && not grep -r SECR %t.trace
// RUN: %events | FileCheck %s
// RUN: %cxx -O2 %s -o %t && %capture --deref all -- %t && not grep -r SECR %t.trace
// RUN: %events | FileCheck %s
// RUN: grep -r PUBL %t.trace
//
// SDT tools get zero in its place, and no address that leads to a copy.
// RUN: gdb -nx -batch -ex 'break -probe-stap own:login' \
// RUN:   -ex 'break -probe-stap app:Login__entry' -ex run \
// RUN:   -ex 'print/x {0LL + $_probe_arg0, 0LL + $_probe_arg1, 0LL + $_probe_arg2, 0LL + $_probe_arg3}' \
// RUN:   -ex continue \
// RUN:   -ex 'print/x {$_probe_arg0, $_probe_arg1, $_probe_arg2}' %t | FileCheck %s --check-prefix=SDT
// SDT: $1 = {0x7, 0x0, 0x0, 0x0}
// SDT: $2 = {0x0, 0x0, 0x0}

#include <weft/trace.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#define KEEP __attribute__((noinline))

constexpr long kBytes = 0x52434553;
volatile int sink;

typedef long Pin WEFT_SECRET;
struct Account {
  int id;
  WEFT_SECRET int pin;
};
struct WEFT_SECRET Key {
  KEEP explicit Key(const char* text) : text(text) {}
  KEEP const char* Reveal() const { return text; }
  const char* text;
};
struct Derived : Key {
  using Key::Key;
  int uses = 1;
};
union Either {
  WEFT_SECRET long pin;
  char bytes[8];
};

extern "C" KEEP void Login(long user, WEFT_SECRET const char* password, Pin pin, Account account);
extern "C" void Login(long user, const char* password, Pin pin, Account account) {
  WEFT_TRACE(own, login, password, WEFT_FIELD(next, pin + 256), account.pin, account,
             WEFT_ARRAY(bytes, password, 4));
  WEFT_LOG(WEFT_INFO, "%ld tried %s", user, password);
  auto later = [password, user]() KEEP { sink = *password + user; };
  later();
}
// CHECK: app:Login:entry user=7, password=<secret>, pin=<secret>, account={id=1, pin=<secret>}
// CHECK: own:login password=<secret>, next=<secret>, pin=<secret>, account={id=1, pin=<secret>},
// CHECK: 7 tried <secret>

KEEP Pin Issue(const Pin& old, const Account* account, Either either) { return old + sink; }
WEFT_SECRET KEEP std::string Token() { return "SECR"; }

struct Service {
  virtual void Check(WEFT_SECRET const std::string& password) = 0;
};
struct Local : Service {
  KEEP void Check(const std::string& password) override { sink = 1; }
};

KEEP void Nested(const std::vector<Key>& keys, const std::optional<Account>& account,
                 const std::unique_ptr<Key>& key, const Derived& derived, const char* text) {
  sink = 1;
}
// CHECK: keys=<secret>, account={id=1, pin=<secret>}, key=<secret>,
// CHECK-SAME: derived={Key=<secret>, uses=1}, text="PUBL"

WEFT_NO_TRACE int main() {
  const Account account{1, kBytes};
  Login(7, "SECR", kBytes, account);
  sink = Issue(kBytes, &account, {kBytes}) - kBytes;
  Local().Check(Token());
  const Key key("SECR");
  sink = key.Reveal() != nullptr;
  const std::vector<Key> keys = {key};
  Nested(keys, account, std::make_unique<Key>(key), Derived("SECR"), "PUBL");
}
