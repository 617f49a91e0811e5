// The container of captures, saved schemas and settings: a head, and then chunks with checksums.
// docs/formats/stm-capture.md describes it.
#pragma once

#include <functional>
#include <string>

#include "abi/descriptor_encoding.h"
#include "base/bytes.h"
#include "base/result.h"

namespace weft::stm {

enum class Tag : uint32_t {
  kSource = 0x45435253,    // "SRCE"
  kModule = 0x4c444f4d,    // "MODL"
  kProcess = 0x434f5250,   // "PROC"
  kDump = 0x504d5544,      // "DUMP"
  kData = 0x41544144,      // "DATA"
  kSettings = 0x53544553,  // "SETS"
};

// A multiple of a frame's size, so that no frame is split.
inline constexpr size_t kDataChunkSize = 64 << 10;

std::string FileHead();
void AppendChunk(std::string& out, Tag tag, std::string_view body);

template <typename Note>
void AppendNote(std::string& out, const Note& note) {
  AppendChunk(out, Note::kTag, abi::Encoder::Encode(note));
}

// Whether the file is one of ours. A newer one is an error.
Result<bool> HasFileHead(int fd, const std::string& path);

struct ChunkVisitor {
  std::function<bool(Tag)> wants;
  // Returns whether to go on.
  std::function<bool(Tag, std::string_view body)> on_chunk;
  // Something is missing or unreadable from this offset on.
  std::function<void(uint64_t offset)> on_damage = [](uint64_t) {};
};

// Goes on after damage, at the next chunk that is whole. Data that the end of the file cuts short
// is passed on unchecked.
Result<> ReadChunks(int fd, const std::string& path, const ChunkVisitor& visitor);

// Up to `size` bytes, and fewer only at the end of the file.
Result<> ReadAt(int fd, const std::string& path, uint64_t offset, size_t size, std::string& out);

// Readers see the old file or the new one, whole.
Result<> ReplaceFile(const std::string& path, std::string_view contents);

}  // namespace weft::stm
