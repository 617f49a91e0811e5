// The SDT probes that a file has, whoever put them there.
#pragma once

#include "functions/target.h"
#include "sdt/notes.h"

namespace weft::functions {

// From the notes of one probe. `typed` gives names and types to its first arguments.
Target PlaceSdtSites(Binary& binary, std::span<const sdt::Note> notes, const Signature* typed,
                     probes::ProbeTable& table);

}  // namespace weft::functions
