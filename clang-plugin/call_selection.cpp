#include "clang-plugin/call_selection.h"

#include <llvm/ADT/STLExtras.h>

namespace weft::plugin {
namespace {

// clang-format off
constexpr llvm::StringLiteral kBlockingCalls[] = {
    "read", "readv", "pread", "preadv", "write", "writev", "pwrite", "pwritev", "sendfile",
    "fsync", "fdatasync", "msync", "flock",
    "accept", "accept4", "connect", "recv", "recvfrom", "recvmsg", "recvmmsg", "send", "sendto",
    "sendmsg", "sendmmsg", "getaddrinfo", "getnameinfo",
    "poll", "ppoll", "select", "pselect", "epoll_wait", "epoll_pwait",
    "sleep", "usleep", "nanosleep", "clock_nanosleep", "pause", "sigsuspend", "sigwait",
    "sigwaitinfo", "sigtimedwait", "wait", "waitpid", "waitid", "wait4", "system",
    "pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_mutex_clocklock",
    "pthread_rwlock_rdlock", "pthread_rwlock_wrlock", "pthread_cond_wait", "pthread_cond_timedwait",
    "pthread_cond_clockwait", "pthread_barrier_wait", "pthread_join", "sem_wait", "sem_timedwait",
    "sem_clockwait", "mtx_lock", "cnd_wait", "cnd_timedwait", "thrd_join", "thrd_sleep",
    "mq_receive", "mq_send", "msgrcv", "msgsnd", "semop", "swapcontext",
};
// clang-format on

}  // namespace

llvm::StringRef LibcName(llvm::StringRef symbol) {
  llvm::StringRef name = symbol;
  if (name.starts_with("__") && name.consume_back("_chk")) name = name.drop_front(2);
  name.consume_back("64");
  return IsBlockingCall(name) ? name : symbol;
}

bool IsBlockingCall(llvm::StringRef name) { return llvm::is_contained(kBlockingCalls, name); }

}  // namespace weft::plugin
