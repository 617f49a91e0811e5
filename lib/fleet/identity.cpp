#include "fleet/identity.h"

#include <xxhash.h>

#include <algorithm>

namespace weft::fleet {

uint64_t Hash(std::string_view bytes, uint64_t seed) {
  return std::max<uint64_t>(XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed), 1);
}

uint64_t TraceId(const ctf::TraceNote& note) {
  return Hash(note.snapshot_of != 0 ? fmt::format("snapshots of {}", note.snapshot_of)
                                    : ctf::FormatUuid(note.uuid));
}

uint64_t ChunkId(const ctf::TraceNote& note) {
  return Hash(fmt::format("chunk {}", note.snapshot_of != 0 ? note.snapshot_time : note.start_time),
              TraceId(note));
}

uint64_t ProcessId(uint64_t trace, uint32_t index) {
  return Hash(fmt::format("process {}", index), trace);
}

uint64_t SnapshotProcessId(uint64_t trace, const ProcessInfo& process) {
  return Hash(fmt::format("process {} {}", process.pid, process.start_time), trace);
}

uint64_t FunctionId(const EventClass& event) {
  return Hash(event.provider + '\n' + event.subject, event.span_id);
}

std::string ClassNoteOf(const EventClass& event) {
  ctf::ClassNote note{0, event};
  note.event.build.clear();
  return ctf::EncodeNote(std::move(note));
}

}  // namespace weft::fleet
