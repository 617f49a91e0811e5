#include "recording/pipeline.h"

namespace weft::recording {

void Pipeline::Notice(const std::string& text) {
  constexpr size_t kMaxNotices = 100;
  if (notices.size() > kMaxNotices || notices.contains(text)) return;
  const std::string said =
      notices.size() < kMaxNotices ? text : "there are more such notices, which are left out";
  notices.insert(text);
  (void)sink.AddNotice(said);  // A sink that fails goes on failing.
  options.on_notice(said);
}

}  // namespace weft::recording
