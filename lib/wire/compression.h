// Runs of frames, as one Compressed frame. Each thread has one zstd context for all its peers.
#pragma once

#include <string>

#include "wire/frame_reader.h"

namespace weft::wire {

// `frames` themselves, if they do not shrink.
std::string CompressFrames(Bytes frames);
// `compressed` is a Compressed message's content. It may grow to `limit` bytes.
Result<> ExpandFrames(Bytes compressed, size_t limit, const FrameReader::OnFrame& on_frame);

}  // namespace weft::wire
