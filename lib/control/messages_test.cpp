#include "control/messages.h"

#include <random>

#include <gmock/gmock.h>

#include "control/sample_session.h"

namespace weft::control {
namespace {

using testing::HasSubstr;

TEST(Messages, ARequestComesBackAsItWasSent) {
  const std::string line =
      *EncodeRequest({CreateSession{SampleSession("é\n"), true, false}, "other", false});
  EXPECT_EQ(line.find('\n'), std::string::npos);
  const Result<Request> request = DecodeRequest(line);
  ASSERT_TRUE(request);
  EXPECT_EQ(std::get<CreateSession>(request->order).config.channels[1].rules[0].rule.log_level, 6);
  EXPECT_EQ(*EncodeRequest(*request), line);
}

TEST(Messages, SaysWhatIsWrongWithARequest) {
  const auto error = [](const std::string& line) { return DecodeRequest(line).error().message; };
  EXPECT_THAT(error(R"({"version":2,"command":"list"})"), HasSubstr("restart weft-consumerd"));
  EXPECT_THAT(error(R"({"version":1,"command":"dance"})"), HasSubstr("'dance' is unknown"));
  EXPECT_THAT(error(std::string(1'000'000, '[')), HasSubstr("nested too deeply"));
  EXPECT_THAT(EncodeRequest({StartSession{}, "\xff"}).error().message, HasSubstr("UTF-8"));
}

TEST(Messages, ANumberThatDoesNotFitIsRefused) {
  for (const std::string number : {"10000022200000000000402", "-1", "1.5", "1e300"}) {
    const Result<Request> request = DecodeRequest(
        R"({"version":1,"command":"schedule-rotation","arguments":{"value":)" + number + "}}");
    ASSERT_FALSE(request) << number;
    EXPECT_THAT(request.error().message, HasSubstr("is not a whole number within range"));
  }
  EXPECT_FALSE(DecodeRequest(R"({"version":4294967297,"command":"list"})"));
}

TEST(Messages, ADamagedRequestIsRefusedOrCanBeSentAgain) {
  const std::string line = *EncodeRequest({CreateSession{SampleSession("x")}});
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    std::string damaged = line;
    damaged[random() % line.size()] = "0-9e\"{}[],: n"[random() % 13];
    if (const Result<Request> request = DecodeRequest(damaged)) {
      EXPECT_TRUE(EncodeRequest(*request));
    }
  }
}

}  // namespace
}  // namespace weft::control
