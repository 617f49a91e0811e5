// The memfd, and the runtime's mappings of it. Every range can be reached by growing a spare
// mapping, so nothing depends on a descriptor that the program may close.
// All but SharedFileDescriptor need a ScopedSetup.
#pragma once

#include <cstdint>

#include "abi/control.h"

namespace weft::runtime {

// Makes a new file and maps its control page, in place of any earlier one. Null on failure.
// `used`, here and below, is how many of the first bytes must be sure of memory.
abi::Control* CreateSharedFile(uint64_t used);
bool ReserveControl(uint64_t used);

// In a forked child: lets go of the parent's file.
void LeaveParentsFile();

// The descriptor, or -1 if the program has closed it or put something else there.
int SharedFileDescriptor();

// Maps a new range of the file over `size` bytes at `address`. Returns its offset, or 0.
uint64_t ShareRange(void* address, uint64_t size, uint64_t used);
// Gives a range's memory back.
void DiscardRange(uint64_t offset, uint64_t size);

// Maps the ranges of all recordings so far, and room for a small one more, while system calls are
// still allowed.
void MapAhead();

// The address of a range that a consumer has laid out, or a negated error number.
long MapConsumersRange(uint64_t offset, uint64_t size);

}  // namespace weft::runtime
