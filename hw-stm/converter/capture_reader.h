// Reads the packets of a file from `tracectl stm drain`, or of one that holds nothing but a trace.
#pragma once

#include <memory>

#include "base/scoped_fd.h"
#include "capture/notes.h"
#include "converter/frames.h"
#include "converter/packets.h"

namespace weft::stm {

struct CaptureFile {
  std::string path;
  // Guessed, unless given.
  std::optional<Framing> framing;
  std::optional<uint8_t> trace_id;
};

class Capture {
 public:
  // Adds the file's notes, if it has any, to `notes`. It is an error if it has no STP.
  static Result<Capture> Open(const CaptureFile& file, Notes& notes);

  Result<> Read(PacketHandler& handler) const;
  // Whether damage to the file would be noticed.
  bool is_checked() const { return has_chunks_; }

 private:
  // Gives the bytes of the trace, until `take` returns false.
  Result<> ReadBytes(const std::function<bool(Bytes)>& take,
                     const std::function<void(Break)>& on_break) const;

  std::string path_;
  ScopedFd fd_;
  bool has_chunks_ = false;
  Format format_;
};

}  // namespace weft::stm
