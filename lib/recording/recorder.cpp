#include "recording/recorder.h"

#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "schema/context.h"

namespace weft::recording {
namespace {

constexpr uint64_t kShortestFlushPeriod = 1'000'000;
// The libraries of a program have come by then.
constexpr uint64_t kTimeUntilDoubt = 1'000'000'000;

std::string Quoted(const std::vector<std::string>& patterns) {
  return fmt::format("'{}'", fmt::join(patterns, "', '"));
}

}  // namespace

Recorder::Recorder(const Options& options, ModuleCatalog& catalog, std::unique_ptr<TraceSink> sink,
                   ExitStatus exit_status)
    : sink_(std::move(sink)),
      declarations_(*sink_),
      rings_(options, catalog, declarations_),
      exit_status_(std::move(exit_status)),
      flush_period_(std::clamp(options.max_flush_period, kShortestFlushPeriod, kFlushPeriod)),
      flushes_until_doubt_(kTimeUntilDoubt / flush_period_) {
  if (options.hardware != nullptr) (void)sink_->AddNotice(options.hardware->Describe());
}

Result<> Recorder::Add(Attacher& attacher) {
  attacher_ = &attacher;
  return attacher.Start(declarations_, [this](const std::string& text) { Notice(text); });
}

Result<> Recorder::Attach(SharedFile file, pid_t pid, bool launched) {
  WEFT_TRY_VALUE(status, ReadStatus(pid));
  std::erase_if(images_, [&](const Image& image) {
    if (image.pid != pid || MapsSharedFile(pid, image.inode)) return false;
    rings_.End(image.inode, std::nullopt);
    return true;
  });
  Image image{pid, file.inode(), ScopedFd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)))};
  WEFT_TRY(rings_.Attach(std::make_shared<SharedFile>(std::move(file)), pid, status,
                         launched ? Arrival::kLaunched : Arrival::kFound));
  images_.push_back(std::move(image));
  pace_.Note(true);
  return {};
}

// Also ends the images that have exited.
void Recorder::Wait(std::span<pollfd> others, uint64_t pause) {
  std::vector<pollfd> watched(others.begin(), others.end());
  for (const Image& image : images_) watched.push_back({image.exit.get(), POLLIN, 0});
  if (attacher_ != nullptr) attacher_->AddDescriptors(watched);
  const timespec timeout{0, static_cast<long>(pause)};
  ppoll(watched.data(), watched.size(), &timeout, nullptr);
  std::copy_n(watched.begin(), others.size(), others.begin());
  for (size_t i = 0; i < images_.size(); ++i) {
    Image& image = images_[i];
    if (image.exit ? watched[others.size() + i].revents != 0
                   : kill(image.pid, 0) != 0 && errno == ESRCH) {
      // Its last attached events must find it still running.
      if (attacher_ != nullptr) attacher_->Service(true);
      rings_.End(image.inode, exit_status_(std::exchange(image.pid, 0)));
    }
  }
  std::erase_if(images_, [](const Image& image) { return image.pid == 0; });
}

bool Recorder::Step(std::span<pollfd> others) {
  const uint64_t pause = pace_.Pause(!images_.empty() || attacher_ != nullptr ? 1 : 0);
  Wait(others, std::min(pause, flush_period_));
  const uint64_t now = MonotonicNow();
  const bool flush = now >= next_flush_;
  bool busy = rings_.Service(flush);
  if (attacher_ != nullptr) busy |= attacher_->Service(flush);
  pace_.Note(busy);
  if (!flush) return false;

  next_flush_ = now + flush_period_;
  // Events that are held come at the end, however old they are.
  const Options& options = rings_.pipeline().options;
  if (Result<> advanced = sink_->Advance(options.holds_events ? 0 : now); !advanced)
    error_ = advanced.error();
  if (rings_.pipeline().catalog.has_selected_probes() && flushes_until_doubt_ > 0) {
    if (--flushes_until_doubt_ == 0) DoubtOptions();
  }
  options.on_progress(sink_->Totals());
  return true;
}

void Recorder::DoubtOptions() {
  const Pipeline& pipeline = rings_.pipeline();
  if (attacher_ != nullptr) return;  // Its events may have the fields.
  for (const std::string& line : pipeline.catalog.FindDoubts(pipeline.options.rules))
    pipeline.options.on_notice(line);
  for (const ContextType type : pipeline.options.contexts) {
    if (NeedsKernel(type))
      Notice(fmt::format("only attached probes (--probe) have the context {}", ContextName(type)));
  }
}

std::string WhyNothingIsSelected(const ModuleCatalog& catalog) {
  if (catalog.has_selected_probes()) return "";
  const std::vector<std::string> unmatched = catalog.UnmatchedPatterns();
  if (unmatched.empty()) return "-x leaves out every probe";
  return fmt::format("no probe matches {}; `tracectl list PROGRAM` shows their names",
                     Quoted(unmatched));
}

std::string Recorder::WhyEmpty() {
  const Pipeline& pipeline = rings_.pipeline();
  if (attacher_ != nullptr) {
    std::string why = attacher_->WhyEmpty();
    return why.empty() ? "no call was slow enough" : why;
  }
  if (!pipeline.catalog.has_modules()) {
    return pipeline.notices.empty()
               ? "no program with Weft's probes ran; build it with weft-cc or weft-c++, and leave "
                 "WEFT_DISABLE unset"
               : "";
  }
  std::string why = WhyNothingIsSelected(pipeline.catalog);
  if (!why.empty()) return why;
  const auto has_filter = [](const EventRule& rule) { return !rule.filter.empty(); };
  return std::ranges::any_of(pipeline.options.rules, has_filter)
             ? "no event passed the filter"
             : "none of the selected probes was reached";
}

Summary Recorder::Finish() {
  Wait({}, 0);
  if (flushes_until_doubt_ > 0) DoubtOptions();
  if (attacher_ != nullptr) attacher_->Finish();
  rings_.Finish();
  images_.clear();

  const Pipeline& pipeline = rings_.pipeline();
  std::vector<std::string> unmatched = pipeline.catalog.UnmatchedPatterns();
  if (attacher_ != nullptr)
    std::erase_if(unmatched,
                  [this](const std::string& one) { return attacher_->HasProbeFor(one); });
  if (pipeline.catalog.has_selected_probes() && !unmatched.empty())
    Notice("no probe matches " + Quoted(unmatched));
  if (Result<> closed = sink_->Close(MonotonicNow()); !closed && !error_) error_ = closed.error();
  Summary summary{.totals = sink_->Totals(), .error = error_};
  if (summary.totals.events + summary.totals.lost == 0 && !error_) {
    summary.why_empty = pipeline.met_events ? "no call was slow enough" : WhyEmpty();
  }
  return summary;
}

}  // namespace weft::recording
