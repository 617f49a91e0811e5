#include "selftest/selftest.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <filesystem>

#include "base/file.h"
#include "base/units.h"
#include "capture/scratch_folder.h"
#include "converter/convert.h"
#include "selftest/checking_sink.h"

namespace weft::stm {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr uint64_t kMaxLag = 1'000'000;

// Returns its output. Its messages are the error, if it fails.
Result<std::string> Run(const Words& words, const std::string& folder) {
  const std::string out = folder + "/out";
  const std::string errors = folder + "/errors";
  std::vector<char*> arguments;
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, out.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_addopen(&actions, 2, errors.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child = 0;
  errno = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (errno != 0) return FailErrno("cannot run {}", words[0]);
  int status = 0;
  if (waitpid(child, &status, 0) == child && status == 0) return ReadFile(out);
  std::string said = ReadFile(errors).value_or("");
  said = said.substr(0, said.find('\n'));
  if (said.starts_with("weft: ")) said.erase(0, 6);
  return Fail("{}", said.empty() ? words[0] + " has failed" : said);
}

Result<std::string> BuildProgram(const Selftest& selftest, const std::string& folder) {
  const fs::path bin = fs::path(selftest.tracectl).parent_path();
  const std::string source = bin.parent_path() / "share/weft/stm-selftest.c";
  std::string program = folder + "/stm-selftest";
  const Result<std::string> built =
      Run({bin / "weft-cc", "-O2", "-pthread", source, "-o", program}, folder);
  if (built) return program;
  return Fail(
      "cannot build the test's program: {}; build {} elsewhere, with `weft-cc -O2 -pthread "
      "-static`, and give it as --program",
      built.error().message, source);
}

}  // namespace

Result<bool> RunSelftest(const Selftest& selftest) {
  std::error_code ignored;
  WEFT_TRY_VALUE(scratch, ScratchFolder::Make(fs::temp_directory_path(ignored) / "weft-selftest"));
  const std::string& folder = scratch.path();
  const std::string raw = folder + "/raw";
  WEFT_TRY_VALUE(program, selftest.program.empty() ? BuildProgram(selftest, folder)
                                                   : fs::absolute(selftest.program).string());
  const auto drain = [&](const char* task) {
    Words words = {selftest.tracectl, "stm", "drain", "-o", raw, "-e", "selftest:*"};
    if (selftest.has_own_home) words.insert(words.begin(), {"env", "WEFT_HOME=" + folder});
    words.insert(words.end(), selftest.drain_options.begin(), selftest.drain_options.end());
    words.insert(words.end(), {"--", program, task});
    return Run(words, folder);
  };
  WEFT_TRY_VALUE(answer, drain("check"));
  const uint64_t made = std::strtoull(answer.c_str(), nullptr, 10);

  CheckingSink sink;
  SourceNote source;
  Words notices;
  bool has_timestamps = true;
  const Result<SinkTotals> converted =
      Convert({.files = {{raw}},
               .on_notice = [&](const std::string& text) { notices.push_back(text); },
               .on_rough_times = [&] { has_timestamps = false; }},
              [&](uint64_t start_time, const Notes& notes) {
                source = notes.source.value_or(source);
                return Output{sink, start_time};
              });
  bool is_well = true;
  const auto show = [&](bool ok, std::string_view topic, const std::string& detail) {
    is_well = is_well && ok;
    selftest.show(ok ? "ok" : "failed", topic, detail);
  };
  if (!converted) {
    show(false, "capture", converted.error().message);
    return false;
  }
  show(true, "capture",
       source.is_model ? "from the software model of an STM, so this says nothing of any hardware"
                       : fmt::format("from {}, through {}", source.device, source.sink));
  const auto& [events, lost, bytes] = *converted;
  show(events > 0 && sink.wrong() == 0, "events",
       fmt::format("{} from {} threads, of which {} are wrong or out of order", events,
                   sink.thread_count(), sink.wrong()));
  show(events + lost == made, "losses",
       fmt::format("{} made, {} read, {} counted as lost", made, events, lost));
  const uint64_t lag = sink.MedianLag();
  show(
      has_timestamps && events > 0 && lag < kMaxLag, "times",
      fmt::format("typically {} from the program's own reading of the clock", FormatDuration(lag)));
  for (size_t i = source.is_model ? 1 : 0; i < notices.size(); ++i)
    selftest.show("note", "", notices[i]);

  WEFT_TRY_VALUE(through_stm, drain("cost"));
  WEFT_TRY_VALUE(through_ring, Run({"env", "WEFT_HOME=" + folder, selftest.tracectl, "record", "-o",
                                    folder + "/trace", "--overwrite", "--buffer-size", "1M", "-e",
                                    "selftest:*", "--", program, "cost"},
                                   folder));
  show(true, "cost",
       fmt::format("{:.1f} ns an event through the {}, and {:.1f} ns through a ring",
                   std::strtod(through_stm.c_str(), nullptr), source.is_model ? "model" : "STM",
                   std::strtod(through_ring.c_str(), nullptr)));
  return is_well;
}

}  // namespace weft::stm
