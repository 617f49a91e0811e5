// Which functions handle secrets, for probes that are attached to ones that have none compiled in.
// The section is not loaded. It is a run of texts, each ended by a NUL: a mark for the result, one
// for each parameter, a space and the function's symbol.
#pragma once

namespace weft::abi {

inline constexpr char kSecretsSection[] = ".weft_secrets";

inline constexpr char kNoSecret = '-';
inline constexpr char kPointsToSecret = 'p';  // A plain pointer, whose address is no secret.
inline constexpr char kHoldsSecret = 's';

}  // namespace weft::abi
