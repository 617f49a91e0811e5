#include "clickhouse/endpoint.h"

#include <gmock/gmock.h>

namespace weft::clickhouse {
namespace {

TEST(Endpoint, CompletesUrls) {
  EXPECT_EQ(CheckUrl("db").value(), "http://db:8123");
  EXPECT_EQ(CheckUrl("[::1]").value(), "http://[::1]:8123");
  EXPECT_EQ(CheckUrl("db:9").value(), "http://db:9");
  EXPECT_EQ(CheckUrl("https://db/weft/\r\n").value(), "https://db/weft");
}

TEST(Endpoint, RefusesUrlsWithoutRepeatingThem) {
  for (const char* url : {"http://me:hunter2@db", "http://db/?password=hunter2", "ftp://hunter2",
                          "http://hunter2 x", "http://", ""}) {
    const Result<std::string> checked = CheckUrl(url);
    ASSERT_FALSE(checked) << url;
    EXPECT_THAT(checked.error().message, testing::Not(testing::HasSubstr("hunter2")));
  }
}

TEST(Endpoint, KnowsLoopback) {
  EXPECT_TRUE(IsLoopback("http://127.0.0.2:8123"));
  EXPECT_TRUE(IsLoopback("https://localhost/x"));
  EXPECT_FALSE(IsLoopback("http://127.example:8123"));
}

TEST(Endpoint, ReadsCredentialsAsEditorsSaveThem) {
  for (const char* text : {"me:a: b#", "\xef\xbb\xbfme:a: b#\r\n", "# mine\n\n me:a: b#\n\n"}) {
    const Credentials credentials = ParseCredentials(text, "file").value();
    EXPECT_EQ(credentials.user, "me");
    EXPECT_EQ(credentials.password, "a: b#");
  }
  for (const char* text : {"", "password", ":password", "a:b\nc:d"}) {
    EXPECT_FALSE(ParseCredentials(text, "file")) << text;
  }
}

}  // namespace
}  // namespace weft::clickhouse
