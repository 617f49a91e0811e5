#include <unistd.h>

#include <atomic>
#include <csignal>

#include "analysis/call_text.h"
#include "base/file.h"
#include "fleet-load/loader.h"
#include "schema/value_json.h"
#include "tracectl/commands.h"
#include "tracectl/fleet_options.h"

namespace weft::tracectl {
namespace {

using analysis::Counted;

constexpr uint64_t kSecond = 1'000'000'000;
constexpr uint64_t kDefaultRetryTime = 20 * kSecond;
constexpr uint64_t kDefaultTimeout = 120 * kSecond;

std::atomic<bool> is_stopping = false;

std::string Describe(const fleet::ChunkCounts& counts) {
  return fmt::format("{} ({}), {}, {} lost", Counted(counts.calls, "call"),
                     Counted(counts.call_rows, "row"), Counted(counts.plain_events, "plain event"),
                     counts.lost);
}

void ShowJson(const fleet::SentChunk& sent) {
  std::string line = R"({"chunk":)";
  AppendJsonString(line, sent.load.folder);
  AppendJsonString(line += R"(,"host":)", sent.load.host);
  if (!sent.load.is_whole()) AppendJsonString(line += R"(,"damage":)", sent.load.damage);
  line += fmt::format(R"(,"calls":{},"rows":{},"plain_events":{},"lost":{}}})", sent.counts.calls,
                      sent.counts.call_rows, sent.counts.plain_events, sent.counts.lost);
  static_cast<void>(WriteAll(STDOUT_FILENO, line + '\n', "standard output"));
}

void ShowSummary(const fleet::LoadSummary& summary) {
  std::string line = fmt::format("loaded {}", Counted(summary.loaded, "chunk"));
  if (summary.loaded > 0) line += ": " + Describe(summary.counts);
  for (const auto& [count, state] : {std::pair{summary.already_loaded, "already loaded"},
                                     {summary.deleted, "deleted"},
                                     {summary.expired, "older than --retain"},
                                     {summary.being_written, "still being recorded"},
                                     {summary.damaged, "damaged"}}) {
    if (count > 0) line += fmt::format("; {} {}", count, state);
  }
  PrintMessage(line);
}

class LoadFleetCommand : public Command {
 public:
  LoadFleetCommand() : Command("load-fleet", "Load finished chunks of traces into ClickHouse") {}

  std::vector<Option> Options() override {
    std::vector<Option> options =
        AddressOptions(address_, "The server, as in http://localhost:8123");
    options.insert(
        options.end(),
        {TextOption("trace", "DIR", "A trace, a session or a relay's folder (default: weft.trace)",
                    options_.folder),
         FlagOption("--follow", "Go on, and load each chunk as it finishes", options_.follows),
         DurationOption("--min-duration", "Give only calls this slow a row; totals stay exact",
                        min_duration_),
         FlagOption("--delete", "Delete each chunk once it is stored", options_.deletes),
         DurationOption("--retain", "Drop the days that are older than this, as in 14d",
                        options_.retention),
         TextOption("--cluster", "NAME", "Spread the tables over this cluster", cluster_.name),
         ListOption("--shard", "URL",
                    "Each other server of the cluster, to make and expire its tables",
                    cluster_.shards),
         DurationOption("--retry-for",
                        "Give up on a server after this long (default: 20s; with --follow, never)",
                        retry_time_),
         DurationOption("--timeout", "Try again after this much silence (default: 2m)", timeout_),
         FlagOption("--json", "One JSON object for each chunk that is loaded", json_)});
    return options;
  }

  Result<int> Run() override {
    if (address_.url.empty())
      return Fail("name the server, as in --clickhouse http://localhost:8123");
    if (options_.retention == 0u)
      return Fail("--retain 0 would keep nothing; leave it out to keep all");
    // Before the server is touched.
    WEFT_TRY(fleet::ListChunkFolders(options_.folder));
    std::signal(SIGPIPE, SIG_IGN);
    for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int) { is_stopping = true; });

    options_.min_duration = min_duration_.value_or(0);
    options_.on_message = PrintMessage;
    options_.on_stored = [this](const fleet::SentChunk& sent) {
      if (json_) {
        ShowJson(sent);
      } else if (options_.follows && !General().quiet) {
        PrintMessage(fmt::format("loaded {}: {}", sent.load.folder, Describe(sent.counts)));
      }
    };
    const clickhouse::Patience patience{
        retry_time_.value_or(options_.follows ? UINT64_MAX : kDefaultRetryTime),
        timeout_.value_or(kDefaultTimeout), &is_stopping,
        [](const std::string& trouble) { PrintMessage(trouble + "; trying again"); }};

    fleet::LoadSummary summary;
    const Result<fleet::Database> database = fleet::Database::Create(address_, cluster_, patience);
    const Result<> loaded = database ? fleet::LoadFolder(*database, options_, summary)
                                     : tl::unexpected(database.error());
    if (!General().quiet && (loaded || summary.loaded > 0)) ShowSummary(summary);
    if (is_stopping && options_.follows) return 0;
    if (is_stopping || !loaded) {
      if (!is_stopping) PrintMessage(loaded.error().message);
      return Fail("not all of {} is loaded, and nothing is lost; run this again to go on",
                  options_.folder);
    }
    return summary.damaged > 0 ? 1 : 0;
  }

 private:
  fleet::Address address_;
  fleet::Cluster cluster_;
  fleet::LoadOptions options_{.folder = "weft.trace"};
  std::optional<uint64_t> min_duration_;
  std::optional<uint64_t> retry_time_;
  std::optional<uint64_t> timeout_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeLoadFleetCommand() { return std::make_unique<LoadFleetCommand>(); }

}  // namespace weft::tracectl
