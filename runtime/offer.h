#pragma once

namespace weft::runtime {

// Notes which recorders the environment names. Children use the same, whatever becomes of that.
void FindRecorders();

// Hands the memfd to each of them, and waits until it has set the flags or is gone.
// Returns whether any took it.
bool OfferToRecorders();

}  // namespace weft::runtime
