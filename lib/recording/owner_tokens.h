// Makes the kernel mark a slot's owner word when this process dies, however it dies.
//
// That is a robust futex. libc's robust mutexes keep list pointers beside the word, where a traced
// process could change them, so the list is kept here, in a private page just below each control
// page. A thread that does nothing else holds each list.
#pragma once

#include <cstdint>

#include "base/result.h"

namespace weft::recording {

// Watches `word`, whose page has a private page before it. Returns the value to store in it.
Result<uint32_t> WatchOwnerWord(uint32_t& word);
void ForgetOwnerWord(uint32_t& word);
// False where the kernel refuses the list, as an emulator does. Probes then find out only when they
// fill a ring.
bool IsOwnersDeathMarked();

}  // namespace weft::recording
