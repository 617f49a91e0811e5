// The metadata file is a run of blocks. Each is some TSDL, often none, and then one comment line:
//
//   // weft {"note":"class",...} 5c1f0e9a7b3d2468
//
// The number is the checksum of the block up to it. Notes hold all that Weft's reader needs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "ctf/notes.h"

namespace weft::ctf {

// Appends the block for `note`, with its TSDL.
void AppendBlock(std::string& metadata, const Note& note);

struct MetadataFault {
  uint64_t offset = 0;
  std::string cause;
  bool is_cut = false;  // The text ends inside this block.
};

struct Metadata {
  TraceNote trace;
  std::vector<Note> notes;  // The whole ones after the first, in order.
  std::vector<MetadataFault> faults;
};

// Fails only if nothing can be read: the text is not ours, is newer, or lacks its first note.
Result<Metadata> ParseMetadata(std::string_view text);

// A recorder holds a lock on the metadata file for as long as it writes the trace.
Result<> LockForWriting(int fd, const std::string& path);
bool IsBeingWritten(const std::string& folder);

}  // namespace weft::ctf
