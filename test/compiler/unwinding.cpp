// Each function that an exception leaves has an unwind event in place of its return.
// RUN: %cxx -O0 %s -o %t && %capture -- %t && %events | FileCheck %s
// RUN: %cxx -O2 %s -o %t && %capture -- %t && %events | FileCheck %s
// RUN: %cxx -O2 %s -o %t -DKEEP=WEFT_FUNCTION && %capture -- %t && %events | FileCheck %s
// RUN: %t

#include <pthread.h>
#include <weft/trace.h>

#ifndef KEEP
#define KEEP __attribute__((noinline))
#endif

volatile int sink;

struct Guard {
  KEEP ~Guard() { sink = 1; }
};

KEEP void Throw(int code) {
  if (code != 0) throw int{code};
}

KEEP int CatchOther(int code) {
  try {
    Throw(code);
  } catch (const char*) {
    return 1;
  }
  return 0;
}

KEEP void Rethrow(int code) {
  const Guard guard;
  try {
    CatchOther(code);
  } catch (...) {
    throw;
  }
}

KEEP int Catch(int code) {
  try {
    Rethrow(code);
  } catch (int caught) {
    return caught;
  }
  return 0;
}
// CHECK:      app:Catch:entry code=7
// CHECK-NEXT: app:Rethrow:entry code=7
// CHECK-NEXT: app:CatchOther:entry code=7
// CHECK-NEXT: app:Throw:entry code=7
// CHECK-NEXT: app:Throw:unwind
// CHECK-NEXT: app:CatchOther:unwind
// CHECK-NEXT: app:Guard::~Guard:entry
// CHECK-NEXT: app:Guard::~Guard:return
// CHECK-NEXT: app:Rethrow:unwind
// CHECK-NEXT: app:Catch:return retval=7

KEEP void Leave(void* result) { pthread_exit(result); }

KEEP void* Thread(void* result) {
  const Guard guard;
  Leave(result);
  return nullptr;
}
// CHECK: app:Thread:entry
// CHECK: app:Leave:entry
// CHECK: app:Leave:unwind
// CHECK: app:Guard::~Guard:return
// CHECK: app:Thread:unwind
// CHECK: app:main:return retval=0

int main() {
  if (Catch(7) != 7) return 1;
  pthread_t thread;
  void* result = nullptr;
  pthread_create(&thread, nullptr, Thread, &thread);
  pthread_join(thread, &result);
  return result == &thread ? 0 : 1;
}
