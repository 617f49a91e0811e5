#include "net/address.h"

#include <gmock/gmock.h>

#include "net/relay.h"

namespace weft::net {
namespace {

TEST(Url, HasAHostPortsAndAPath) {
  const Url url = ParseUrl("net6://[::1]:1:2//a/b/").value();
  EXPECT_EQ(url.host, "::1");
  EXPECT_THAT(url.ports, testing::ElementsAre(1, 2));
  EXPECT_EQ(url.path, "a/b");
  for (const char* text :
       {"host", "http://a", "net://", "net://::1", "net://[::1", "net://[::1]x1",
        "net://a:", "net://a:65536", "net://a:-1", "net://a:1:2:3", "tcp://a:1:2"}) {
    EXPECT_FALSE(ParseUrl(text)) << text;
  }
}

TEST(Endpoint, TakesWhatItLacksFromTheDefaults) {
  const Endpoint defaults{"here", 9};
  EXPECT_EQ(ParseEndpoint("80", defaults)->Text(), "here:80");
  EXPECT_EQ(ParseEndpoint("tcp://a", defaults)->Text(), "a:9");
  EXPECT_EQ(ParseEndpoint("[::1]:0", defaults)->Text(), "[::1]:0");
  EXPECT_FALSE(ParseEndpoint("70000", defaults));
}

TEST(RelaySettings, ComeBackAsTheyWere) {
  EXPECT_TRUE(RelaySettings({}).empty());
  const RelayTarget target{.tls = true,
                           .tls_ca = "/a",
                           .token_file = "/t",
                           .compress = true,
                           .resend_budget = 5 << 20,
                           .timeout = 1'500'000'000};
  RelayTarget loaded;
  ASSERT_TRUE(ApplyRelaySettings(RelaySettings(target), loaded));
  EXPECT_EQ(RelaySettings(loaded), RelaySettings(target));
  EXPECT_EQ(RelaySettings(loaded).size(), 6);
  EXPECT_FALSE(ApplyRelaySettings({{"tls-cs", "/a"}}, loaded));
  EXPECT_FALSE(ApplyRelaySettings({{"resend-budget", "1"}}, loaded));
}

}  // namespace
}  // namespace weft::net
