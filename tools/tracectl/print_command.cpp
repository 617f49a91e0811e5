#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/event_printer.h"
#include "follow/follow.h"
#include "net/relay.h"
#include "tracectl/reading_command.h"

namespace weft::tracectl {
namespace {

// Applies the selectors anew whenever the catalog grows.
class GrowingPrinter final : public follow::Follower {
 public:
  GrowingPrinter(const analysis::Selectors& selectors, bool json, analysis::TextOutput& out)
      : selectors_(selectors), json_(json), out_(out) {}

  Result<> OnCatalog(const Catalog& catalog) override {
    WEFT_TRY_VALUE(selection, analysis::Selection::Bind(selectors_, catalog));
    printer_.reset();
    selection_.emplace(std::move(selection));
    printer_.emplace(catalog, *selection_, json_, out_, PrintMessage);
    // A time before the end counts from when the following began.
    if (!selectors_.since.empty()) since_ = selection_->read_options().since;
    if (!selectors_.until.empty()) until_ = selection_->read_options().until;
    selectors_.since = selectors_.until = "";
    return {};
  }

  bool OnEvents(std::span<const Event> events) override {
    for (const Event& event : events) {
      if (event.time > until_) return false;
      if (event.time >= since_ && Wants(event.process)) printer_->OnEvents({&event, 1});
    }
    return out_.is_open();
  }

  bool OnGap(const Gap& gap) override {
    return gap.end_time < since_ || gap.begin_time > until_ || !Wants(gap.process) ||
           printer_->OnGap(gap);
  }

  bool OnPause(uint64_t time) override {
    out_.Flush();
    // As when `head` has had enough.
    pollfd output{STDOUT_FILENO, 0, 0};
    return out_.is_open() && time <= until_ && poll(&output, 1, 0) == 0;
  }

  void OnDamage(const ctf::Damage& damage) override {
    out_.Flush();
    PrintMessage(damage.Message());
    is_damaged_ = true;
  }

  void OnCutOff() override {
    out_.Flush();
    PrintMessage("the recording was cut off, so its last events may be missing");
  }

  bool is_damaged() const { return is_damaged_; }

 private:
  bool Wants(uint32_t process) const {
    const std::vector<bool>& wanted = selection_->read_options().processes;
    return process >= wanted.size() || wanted[process];
  }

  analysis::Selectors selectors_;
  bool json_;
  analysis::TextOutput& out_;
  std::optional<analysis::Selection> selection_;
  std::optional<analysis::EventPrinter> printer_;
  uint64_t since_ = 0;
  uint64_t until_ = UINT64_MAX;
  bool is_damaged_ = false;
};

class PrintCommand : public ReadingCommand {
 public:
  PrintCommand() : ReadingCommand("print", "Show a trace's events in time order") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {JsonOption(),
            FlagOption(
                "-F,--follow",
                "Go on until the recording ends; a URL, net://RELAY/host/HOST/SESSION, implies it",
                follows_)};
  }

  std::optional<Result<int>> ReadOtherwise(const std::string& source,
                                           const analysis::Selectors& selectors) override {
    const bool is_live = net::IsRelayUrl(source);
    if (!follows_ && !is_live) return std::nullopt;
    GrowingPrinter printer(selectors, json(), Output());
    const Result<> followed =
        is_live ? follow::FollowLive(source, printer) : follow::FollowFolder(source, printer);
    WEFT_TRY(Output().Finish());
    WEFT_TRY(followed);
    return printer.is_damaged() ? 1 : 0;
  }

  Result<> Read(ctf::Trace& trace, const analysis::Selection& selection) override {
    analysis::EventPrinter printer(trace.catalog, selection, json(), Output(),
                                   [this](std::string_view words) {
                                     EndProgress();
                                     PrintMessage(words);
                                   });
    ctf::ReadOptions options = selection.read_options();
    // Through a pipe, the lines may be going to the same screen.
    struct stat output{};
    if (fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode)) {
      options.on_progress = Progress();
    }
    ctf::ReadEvents(trace, options, printer);
    if (trace.catalog.classes.empty()) ReportNothing(trace, "events");
    return {};
  }

  bool follows_ = false;
};

}  // namespace

std::unique_ptr<Command> MakePrintCommand() { return std::make_unique<PrintCommand>(); }

}  // namespace weft::tracectl
