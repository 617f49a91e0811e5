// Chooses the instructions that a function's probes sit on.
#pragma once

#include "functions/code_map.h"
#include "functions/target.h"

namespace weft::functions {

// The key by which a tail call names the function at an address, or 0.
uint32_t CalleeKey(Binary& binary, uint64_t address);

// The file's SDT probes, by address, with their semaphores.
using SdtPlaces = std::map<uint64_t, uint64_t>;

// Fills in `target`'s ranges and sites, or else why it has none. Returns are seen at the
// instructions that return, so that no return address is ever changed. No site is moved across
// an SDT probe, whose events belong within the call.
void PlaceFunctionSites(Binary& binary, const CodeMap& code, const Signature& signature,
                        const SdtPlaces& sdt, probes::ProbeTable& table, Target& target);

}  // namespace weft::functions
