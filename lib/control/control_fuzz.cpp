// A request, a reply or a saved session that is accepted survives being written and read again.
#include "control/messages.h"
#include "control/saved_sessions.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weft::control;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (const auto request = DecodeRequest(text)) {
    const std::string line = EncodeRequest(*request).value();
    if (EncodeRequest(DecodeRequest(line).value()).value() != line) std::abort();
  }
  if (const auto reply = DecodeReply(text)) {
    const std::string line = EncodeReply(*reply);
    if (EncodeReply(DecodeReply(line).value()) != line) std::abort();
  }
  if (const auto sessions = ParseSavedSessions(text, "input")) {
    for (const SessionConfig& session : *sessions) {
      const std::string saved = WriteSavedSession(session);
      if (WriteSavedSession(ParseSavedSessions(saved, "saved").value().at(0)) != saved)
        std::abort();
    }
  }
  return 0;
}
