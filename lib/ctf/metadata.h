// The metadata file is a run of blocks. Each is some TSDL, often none, and then one comment line:
//
//   // weft {"note":"class",...} 5c1f0e9a7b3d2468
//
// The number is the checksum of the block up to it. Notes hold all that Weft's reader needs.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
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
  std::vector<std::shared_ptr<ClassNote>> classes;
  std::vector<Note> notes;  // The other whole ones after the first, in order.
  std::vector<MetadataFault> faults;

  std::map<std::string, StreamNote> Streams() const;  // By name.
  // Null if the trace was never made whole, or has grown since.
  const EndNote* End() const;
};

// By the checksums of their blocks. Each chunk of a trace repeats them, and decoding is slow.
using KnownClasses = std::unordered_map<uint64_t, std::shared_ptr<ClassNote>>;

// The text of a folder's metadata file. One that is too large is refused unread.
Result<std::string> ReadMetadata(const std::string& folder);

// Fails only if nothing can be read: the text is not ours, is newer, or lacks its first note.
Result<Metadata> ParseMetadata(std::string_view text, KnownClasses* known = nullptr);

struct Block {
  std::string_view text;
  std::string_view json;  // Its note.
  std::string_view kind;  // "class", for instance.
};

// The blocks that `text` holds to their ends, unchecked. Much quicker than parsing them.
std::vector<Block> SplitBlocks(std::string_view text);

// The stream whose file is called `name`, if the metadata has one. Those of a trace without
// channels need no note.
std::optional<StreamNote> FindStream(const std::map<std::string, StreamNote>& streams,
                                     const std::string& name);

// A recorder holds a lock on the metadata file for as long as it writes the trace.
Result<> LockForWriting(int fd, const std::string& path);
bool IsBeingWritten(const std::string& folder);

}  // namespace weft::ctf
