#include "recording/owner_tokens.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <list>
#include <thread>

#include "abi/module.h"
#include "abi/shared_word.h"

namespace weft::recording {
namespace {

constexpr int kMaxWordsPerList = ROBUST_LIST_LIMIT - 1;

struct Keeper {
  robust_list_head head{};
  uint32_t tid = 0;
  int count = 0;
  bool is_registered = false;
};

// Never destroyed: the kernel reads the lists after this process's last instruction.
std::list<Keeper>& Keepers() {
  static auto* keepers = new std::list<Keeper>;
  return *keepers;
}

robust_list* NodeOf(uint32_t& word) {
  return reinterpret_cast<robust_list*>(reinterpret_cast<uint8_t*>(&word) - abi::kMaxPageSize);
}

void StartKeeper(Keeper& keeper) {
  keeper.head = {{&keeper.head.list}, abi::kMaxPageSize, nullptr};
  std::promise<uint32_t> started;
  std::future<uint32_t> tid = started.get_future();
  std::thread([&keeper, started = std::move(started)]() mutable {
    keeper.is_registered = syscall(SYS_set_robust_list, &keeper.head, sizeof keeper.head) == 0;
    started.set_value(gettid());
    for (;;) pause();
  }).detach();
  keeper.tid = tid.get();
}

}  // namespace

Result<uint32_t> WatchOwnerWord(uint32_t& word) {
  std::list<Keeper>& keepers = Keepers();
  auto keeper =
      std::ranges::find_if(keepers, [](const Keeper& one) { return one.count < kMaxWordsPerList; });
  if (keeper == keepers.end()) {
    keeper = keepers.emplace(keepers.end());
    try {
      StartKeeper(*keeper);
    } catch (const std::system_error& error) {
      keepers.pop_back();
      return Fail("cannot start a thread: {}", error.what());
    }
  }
  robust_list* node = NodeOf(word);
  node->next = keeper->head.list.next;
  abi::StoreRelease(keeper->head.list.next, node);  // The kernel may walk the list at any moment.
  ++keeper->count;
  return keeper->tid;
}

bool IsOwnersDeathMarked() { return std::ranges::all_of(Keepers(), &Keeper::is_registered); }

void ForgetOwnerWord(uint32_t& word) {
  for (Keeper& keeper : Keepers()) {
    for (robust_list* at = &keeper.head.list; at->next != &keeper.head.list; at = at->next) {
      if (at->next != NodeOf(word)) continue;
      abi::StoreRelease(at->next, at->next->next);
      --keeper.count;
      return;
    }
  }
}

}  // namespace weft::recording
