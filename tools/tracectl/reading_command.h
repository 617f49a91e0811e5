// What the commands that read a trace share: the folder, the selectors, progress and the report of
// damage.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "analysis/selection.h"
#include "analysis/text_output.h"
#include "ctf/trace.h"
#include "tracectl/command.h"

namespace weft::tracectl {

class ReadingCommand : public Command {
 public:
  using Command::Command;

  std::vector<Option> Options() final;
  // The status is not 0 if the trace is damaged, though what is whole has been shown.
  Result<int> Run() final;

 protected:
  virtual std::vector<Option> OwnOptions() = 0;
  virtual Result<> Read(ctf::Trace& trace, const analysis::Selection& selection) = 0;

  // For a command that can read `source` in a way of its own. Returns the exit status, if it has.
  virtual std::optional<Result<int>> ReadOtherwise(const std::string& /*source*/,
                                                   const analysis::Selectors& /*selectors*/) {
    return std::nullopt;
  }

  // A bare word that may come beside the folder, such as the optional value of a flag. TakeWords
  // removes it from among the words.
  Option WordOption(std::string name, std::string value_name, std::string help) {
    return ListOption(std::move(name), std::move(value_name), std::move(help), words_);
  }
  virtual Result<> TakeWords(std::vector<std::string>& /*words*/) { return {}; }

  // Shows progress on a terminal, once a read has taken a while, until EndProgress.
  std::function<void(double)> Progress();
  void EndProgress();

  // Standard output. Ends any progress line.
  analysis::TextOutput& Output();
  Option JsonOption();
  // --wide, for a command that shortens names and cuts lines at the edge of the terminal.
  Option WideOption();
  bool has_trace() const { return !words_.empty(); }
  bool json() const { return json_; }
  bool wide() const { return wide_; }

  // For a second trace: the same selectors, and the same report of damage.
  Result<analysis::Selection> Select(const ctf::Trace& trace) const;
  void ReportState(const ctf::Trace& trace);
  // For output that is drawn from many events, and so cannot show each gap. Also gives the notices.
  void ReportLosses(const ctf::Trace& trace, const analysis::Selection& selection);
  // Says that the selection held no `things`, and why, if the trace shows that.
  void ReportNothing(const ctf::Trace& trace, std::string_view things);

 private:
  std::vector<std::string> words_;
  analysis::Selectors selectors_;
  std::string filter_;
  bool json_ = false;
  bool wide_ = true;
  bool is_damaged_ = false;
  std::optional<analysis::TextOutput> output_;
  std::chrono::steady_clock::time_point next_progress_;
  bool shows_progress_ = false;
};

std::unique_ptr<Command> MakePrintCommand();
std::unique_ptr<Command> MakeTreeCommand();
std::unique_ptr<Command> MakeReportCommand();
std::unique_ptr<Command> MakeSlowestCommand();
std::unique_ptr<Command> MakeInfoCommand();
std::unique_ptr<Command> MakeRepairCommand();
std::unique_ptr<Command> MakeExportCommand();

}  // namespace weft::tracectl
