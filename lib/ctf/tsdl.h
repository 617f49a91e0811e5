// Describes the trace's bytes to other CTF readers. Weft's own reader uses the notes instead.
#pragma once

#include <string>

#include "ctf/notes.h"

namespace weft::ctf {

// How every metadata file of ours begins.
inline constexpr std::string_view kMetadataSignature = "/* CTF 1.8 */\n/* A Weft trace. */\n";

// The signature, the types, the clock and the layout of packets and event headers.
std::string TraceTsdl(const TraceNote& trace);

// `event` has passed CheckEventClass.
std::string EventTsdl(uint32_t id, const EventClass& event);

}  // namespace weft::ctf
