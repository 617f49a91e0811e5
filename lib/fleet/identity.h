// The numbers by which the tables know things, the same whoever loads them. None is 0.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ctf/notes.h"
#include "schema/event_class.h"

namespace weft::fleet {

uint64_t Hash(std::string_view bytes, uint64_t seed = 0);

// The snapshots of one flight recorder are the chunks of one trace.
uint64_t TraceId(const ctf::TraceNote& note);
uint64_t ChunkId(const ctf::TraceNote& note);
// `index` is that of the process's note.
uint64_t ProcessId(uint64_t trace, uint32_t index);
// Each snapshot has indexes of its own.
uint64_t SnapshotProcessId(uint64_t trace, const ProcessInfo& process);
// The same for the classes that analysis::FunctionTable takes for one function.
uint64_t FunctionId(const EventClass& event);
// Without its build, so that builds share what they have in common. Its hash is the class's id.
std::string ClassNoteOf(const EventClass& event);

}  // namespace weft::fleet
