#pragma once

namespace weft::runtime {

// Notes where this user's daemon would be. Children use the same, whatever becomes of the
// environment. `is_filtered` says that the program has started under a seccomp filter.
void FindDaemons(bool is_filtered);

// Hands the memfd to the user's daemon and to the system's, and gives each a short time to set the
// flags. Returns whether there was one.
bool OfferToDaemons();

}  // namespace weft::runtime
