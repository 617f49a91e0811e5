#include "control/saved_sessions.h"

#include <gmock/gmock.h>

#include "control/messages.h"
#include "control/sample_session.h"

namespace weft::control {
namespace {

std::string Reload(const std::string& text) {
  const auto sessions = ParseSavedSessions(text, "f");
  return sessions ? ToJson(SessionState{sessions->at(0)}) : sessions.error().message;
}

std::string Replace(std::string text, const std::string& from, const std::string& to) {
  for (size_t i = 0; (i = text.find(from, i)) != std::string::npos; i += to.size())
    text.replace(i, from.size(), to);
  return text;
}

TEST(SavedSessions, EverySettingComesBack) {
  for (const char* text : {"x", "é]]>-->", "a\tb"}) {
    SessionConfig session = SampleSession(text);
    EXPECT_EQ(Reload(WriteSavedSession(session)), ToJson(SessionState{session}));
    session.is_snapshot = true;
    session.snapshot_output = {1, "name", std::exchange(session.destination, {}), 4096};
    EXPECT_EQ(Reload(WriteSavedSession(session)), ToJson(SessionState{session}));
  }
}

TEST(SavedSessions, ReadTheSameHoweverTheyWereSaved) {
  const std::string text = WriteSavedSession(SampleSession("x"));
  const std::string expected = Reload(text);
  EXPECT_EQ(Reload("\xef\xbb\xbf" + Replace(text, "\n", "\r\n")), expected);
  EXPECT_EQ(Reload("\n\n" + Replace(text, "\n", " \n\n")), expected);
  EXPECT_EQ(Reload(Replace(Replace(text, "104857600", "100 MiB"), ">30000000<", "> 30s <")),
            expected);
  std::string wide = "\xff\xfe";
  for (const char c : text) wide += {c, '\0'};
  EXPECT_EQ(Reload(wide), expected);
}

TEST(SavedSessions, AMistakeIsShownWithItsLine) {
  EXPECT_EQ(Reload("<sessions><session><name>s</name>\n<started>maybe</started></session>"
                   "</sessions>"),
            "f:2: <started>: Weft has no 'maybe'");
  EXPECT_THAT(Reload("<sessions>\n\n<session"), testing::StartsWith("f:3: it is not XML"));
  EXPECT_THAT(Reload(Replace(WriteSavedSession(SampleSession("x")), "version=1 ", "version=2 ")),
              testing::HasSubstr("a newer Weft"));
}

}  // namespace
}  // namespace weft::control
