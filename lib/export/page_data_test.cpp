#include "export/page_data.h"

#include <gmock/gmock.h>

namespace weft::exporting {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Every string is unique, and grows sixfold when it is escaped.
PageData HostileData(uint32_t count) {
  PageData data{.end = 1000, .stretch_count = count, .event_count = count};
  for (uint32_t i = 0; i < count; ++i) {
    const std::string text = std::string(200, '<') + "/script>" + std::to_string(i);
    data.functions.push_back(
        {.name = text, .signature = text, .is_used = true, .total = count - i});
    data.threads.push_back({.name = "worker", .calls = 1, .activity = {{0, 1}}});
    data.longest.push_back(
        {.duration = count - i, .order = i, .thread = i, .function = i, .arguments = "x=" + text});
    data.events.push_back({.thread = i, .name = "net:rx", .fields = "y=" + text});
    data.flame.Add(data.flame.Child(StackTree::kRoot, i), 1);
  }
  return data;
}

TEST(RenderPage, ASmallTraceIsWhole) {
  const std::string page = RenderPage(HostileData(10));
  EXPECT_THAT(page, AllOf(HasSubstr(R"("notes":[])"), Not(HasSubstr("</script>0"))));
}

TEST(RenderPage, ShrinksToItsLimitAndSaysWhatIsLeftOut) {
  PageData data = HostileData(30000);
  data.slowest.push_back({{.duration = 500, .order = 99999, .thread = 29999, .arguments = "rare"}});
  for (const size_t limit : {kMaxPageSize, size_t{300'000}}) {
    const std::string page = RenderPage(data, limit);
    EXPECT_LE(page.size(), limit);
    for (const char* part : {"30,000 functions", "30,000 threads", "30,000 calls",
                             "30,000 hand-written events", "lightest", R"("rare")"}) {
      EXPECT_NE(page.find(part), std::string::npos) << part;
    }
  }
}

}  // namespace
}  // namespace weft::exporting
