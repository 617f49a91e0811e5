// Calls to outside functions, under the names that the source uses.
// DEFINE: %{run} = %s -o %t && %capture -e 'call:*' -- %t && %events
// RUN: %cc -O0 %{run} | FileCheck %s
// RUN: %cc -O2 -fexceptions %{run} | FileCheck %s
// RUN: %cc -O2 -D_FORTIFY_SOURCE=3 -D_FILE_OFFSET_BITS=64 %{run} | FileCheck %s
// RUN: %cc -O2 -fplugin-arg-weft-calls='get*' %{run} | FileCheck %s --check-prefix=OWN
// RUN: %cc -O2 -fplugin-arg-weft-calls='get*' -fplugin-arg-weft-calls=default %{run} \
// RUN:   | FileCheck %s --check-prefixes=CHECK,BOTH
// RUN: %cc -O2 -fplugin-arg-weft-calls=none %s -o %t && tracectl list %t | not grep call:

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile size_t size = 4;

int main(void) {
  char buffer[8];
  usleep(100);
  // CHECK:      call:usleep:entry useconds=100
  // CHECK-NEXT: call:usleep:return retval=0
  pthread_mutex_lock(&mutex);
  // CHECK-NEXT: call:pthread_mutex_lock:entry mutex=0x
  // CHECK-NEXT: call:pthread_mutex_lock:return retval=0
  if (read(-1, buffer, size) != -1 || errno != EBADF) return 1;
  // CHECK-NEXT: call:read:entry fd=-1, buf=0x{{[0-9a-f]+}}, nbytes=4
  // CHECK-NEXT: call:read:return retval=-1
  if (pread(-1, buffer, 2, 9) != -1) return 1;
  // CHECK-NEXT: call:pread:entry fd=-1, buf=0x{{[0-9a-f]+}}, nbytes=2, offset=9
  // CHECK-NEXT: call:pread:return retval=-1
  return getenv("WEFT_UNSET") != NULL;
  // OWN-NOT:   usleep
  // OWN:       call:getenv:entry name="WEFT_UNSET"
  // BOTH-NEXT: call:getenv:entry name="WEFT_UNSET"
}
