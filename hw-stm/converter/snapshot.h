// A snapshot folder, as Arm's debuggers and OpenCSD have it: snapshot.ini and the files it names.
#pragma once

#include "converter/capture_reader.h"

namespace weft::stm {

// The buffer of each STM in it.
Result<std::vector<CaptureFile>> ReadSnapshot(const std::string& folder);

}  // namespace weft::stm
