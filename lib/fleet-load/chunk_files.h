// The chunks under a folder, as they come, finish and go.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/result.h"

namespace weft::fleet {

struct ChunkFile {
  enum class State : uint8_t { kUnreadable, kBeingWritten, kFinished };

  std::string folder;
  State state = State::kUnreadable;
  std::string fault;  // Why it is unreadable.
  uint64_t trace = 0;
  uint64_t chunk = 0;
  uint64_t start_clock = 0;
  // 0 if its recorder did not finish it. A snapshot's is always the time that it was asked for.
  uint64_t finish_clock = 0;
  bool is_snapshot = false;        // With a key, by which those of its flight recorder are known.
  uint64_t events = 0;             // As its recorder counted them.
  uint64_t day = 0;                // On which it finished, or else started.
  bool can_grow = false;           // Its session is only stopped, or its sender may come back.
  uint64_t signature = 0;          // Changes with its metadata, and when its writer comes or goes.
  uint64_t streams_signature = 0;  // Damage can be mended without either.

  // These are the loader's. A change in the files clears them.
  bool is_handled = false;
  bool is_damaged = false;
};

// A folder without traces is no error: all may have been deleted, or be still to come.
Result<std::vector<std::string>> ListChunkFolders(const std::string& root);

class ChunkFinder {
 public:
  explicit ChunkFinder(std::string root) : root_(std::move(root)) {}

  // By folder. A chunk that has not changed is not read again.
  Result<std::map<std::string, ChunkFile>*> Scan();

 private:
  std::string root_;
  std::map<std::string, ChunkFile> chunks_;
};

// Whether its files are no longer as they were found.
bool HasChanged(const ChunkFile& chunk);

// Leaves any file that is not the trace's. The metadata goes last, so a chunk that is half deleted
// is still known for what it was.
Result<> DeleteChunk(const ChunkFile& chunk);

}  // namespace weft::fleet
