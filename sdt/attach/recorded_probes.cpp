#include "attach/recorded_probes.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "attach/child_gate.h"
#include "attach/probe_source.h"
#include "filter/filter_check.h"
#include "schema/event_selector.h"
#include "sdt/elf_file.h"

namespace weft::attach {
namespace {

using Kind = ChildGate::Message::Kind;
using Origin = ProcessInfo::Origin;

// Why a program cannot run under the gate's ptrace, or null.
const char* WhyNotGated(pid_t pid) {
  const std::string path = fmt::format("/proc/{}/exe", pid);
  const Result<sdt::ElfFile> file = sdt::ElfFile::Open(path, path);
  for (const sdt::ElfFile::Section& names :
       file ? file->Sections(".dynstr") : std::vector<sdt::ElfFile::Section>()) {
    const auto has = [&](std::string_view name) {
      return names.bytes.find(fmt::format("{0}{1}{0}", '\0', name)) != std::string_view::npos;
    };
    if (has("__asan_init") || has("__lsan_init")) return "LeakSanitizer needs ptrace for itself";
    if (has("ptrace")) return "it uses ptrace itself";
  }
  return nullptr;
}

class RecordingAttacher final : public recording::Attacher {
 public:
  RecordingAttacher(RecordedProbes probes, std::vector<ProbeSpec> specs,
                    const recording::Options& options)
      : probes_(std::move(probes)), specs_(std::move(specs)), options_(options) {}

  Result<> Prepare(pid_t pid) override {
    pid_ = pid;
    const bool is_gated = !probes_.command.empty() && !probes_.all_processes;
    const bool has_filter = std::ranges::any_of(options_.rules, [](const EventRule& rule) {
      return rule.filter.find("$ctx") != std::string::npos;
    });
    WEFT_TRY_VALUE(source, ProbeSource::Create(
                               {.contexts = options_.contexts,
                                .needs_all_contexts = has_filter,
                                .deref = options_.deref,
                                .buffer_size = options_.buffers.budget,
                                .blocks = is_gated && options_.policy == abi::FullPolicy::kBlock,
                                .keeps_newest = options_.holds_events,
                                .on_notice = [this](const std::string& text) { Say(text); }},
                               [this](ProbeSource& loading) { return AddAll(loading); }));
    source_ = std::move(source);
    for (const std::string& name : source_->UnfoundFiles()) {
      const std::string missing = fmt::format(
          "there is no {} in this folder, among the system's libraries or on the PATH", name);
      if (probes_.all_processes) return Fail("{}; name it by its path", missing);
      Say(fmt::format("{}; it will be probed if it is loaded", missing));
    }
    if (pid != 0 && !probes_.all_processes) {
      for (const std::string& path : source_->FilesNotMappedBy(pid))
        Say(fmt::format("process {} has not loaded {}; it will be probed if it does", pid, path));
    }
    if (!is_gated) return {};
    if (std::ranges::any_of(specs_, &ProbeSpec::has_short_name) ||
        options_.contexts.Has(ContextType::kCallstackUser))
      WEFT_TRY(
          source_->Add({.spec = {.file = "ld", .what = "_dl_debug_state"}, .is_hold = true}, 0));
    WEFT_TRY_VALUE(gate,
                   ChildGate::Start(source_->program().controls(), options_.block_timeout_ms));
    gate_ = std::move(gate);
    return {};
  }

  Result<> Start(Declarations& declarations, Notice notice) override {
    notice_ = std::move(notice);
    for (const std::string& text : std::exchange(unsaid_, {})) notice_(text);
    source_->Start(declarations);
    // Without multi-links, each probe takes a descriptor. Launch sees to that for a command.
    if (rlimit limit{}; probes_.command.empty() && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
      limit.rlim_cur = limit.rlim_max;
      setrlimit(RLIMIT_NOFILE, &limit);
    }
    if (probes_.all_processes) return source_->WatchAll(true);
    return pid_ != 0 ? source_->Watch(pid_, Origin::kAttach, false) : Result<>();
  }

  void OnLaunch(pid_t child) override {
    const Result<> seized = gate_ ? gate_->Seize(child) : Result<>();
    if (seized) return;
    gate_.reset();
    Say(fmt::format("the command's children are not probed: {}; is tracectl under a debugger?",
                    seized.error().message));
    Watch(child, Origin::kAttach, false);
  }

  void AddDescriptors(std::vector<pollfd>& descriptors) const override {
    if (gate_) descriptors.push_back({gate_->fd(), POLLIN, 0});
  }

  bool Service(bool flush) override {
    ServeGate();
    if (flush) FindUnheldLibraries();
    return source_->Service(flush);
  }

  void Finish() override {
    // The gate tells of an exit just after the parent can have seen it.
    const auto has_gone = [](pid_t pid) { return kill(pid, 0) != 0 && errno == ESRCH; };
    for (ServeGate(); gate_ && std::ranges::any_of(gated_, has_gone); ServeGate()) {
      if (pollfd watched{gate_->fd(), POLLIN, 0}; poll(&watched, 1, 2000) <= 0) break;
    }
    for (const pid_t pid : std::exchange(gated_, {})) source_->Ungate(pid);
    source_->Finish();
    gate_.reset();
    if (source_->writer().event_count() == 0) return;
    for (const std::string& name : source_->UnfoundFiles()) Say(NeverLoaded(name));
  }

  bool IsActive() const override {
    return probes_.all_processes ? pid_ == 0 || kill(pid_, 0) == 0 : source_->process_count() != 0;
  }

  bool HasProbeFor(const std::string& pattern) const override {
    return std::ranges::any_of(source_->Classes(false), [&](const EventClass& event) {
      return PatternNamesEvent(pattern, event);
    });
  }

  std::string WhyEmpty() const override {
    if (source_->writer().event_count() != 0) return "";
    if (const std::vector<std::string> names = source_->UnfoundFiles(); !names.empty())
      return NeverLoaded(fmt::to_string(fmt::join(names, ", "))) + "; name it by its path";
    if (!source_->has_selected_probes()) return "-e and -x leave out every attached probe";
    if (source_->writer().record_count() == 0) return "none of the attached probes was reached";
    const std::vector<std::string> doubts =
        filter::FindDoubts(options_.rules[0].filter, source_->Classes(true));
    for (const std::string& line : doubts) options_.on_notice(line);
    return "no event passed the filter";
  }

 private:
  Result<> AddAll(ProbeSource& source) const {
    for (ProbeSpec spec : specs_) {
      // The command goes by its own name, wherever it is.
      if (spec.has_short_name() && probes_.command.find('/') != std::string::npos &&
          spec.Names(probes_.command))
        spec.file = probes_.command;
      WEFT_TRY(
          source.Add({.spec = std::move(spec), .rules = options_.rules, .is_shared = true}, pid_));
    }
    return {};
  }

  uint64_t holds_sent() const { return source_->program().controls()[kWeftLibraryHolds]; }

  std::string NeverLoaded(const std::string& name) const {
    return name + (holds_sent() > holds_served_
                       ? " was never loaded, or only briefly by a thread that blocks signals"
                       : " was never loaded");
  }

  // A thread that blocks the hold's signal loads a library without stopping at the gate.
  void FindUnheldLibraries() {
    const uint64_t overdue = std::exchange(holds_at_flush_, holds_sent());
    if (overdue <= holds_served_ || overdue == std::exchange(holds_looked_into_, overdue)) return;
    for (const pid_t pid : gated_) source_->OnLibraries(pid, false);
  }

  void Say(const std::string& text) { notice_ ? notice_(text) : unsaid_.push_back(text); }

  void Watch(pid_t pid, Origin origin, bool is_gated) {
    const Result<> watched = source_->Watch(pid, origin, is_gated);
    if (watched && is_gated) gated_.insert(pid);
    if (!watched && watched.error().system_code != ESRCH)
      Say(fmt::format("process {} is not probed: {}", pid, watched.error().message));
  }

  // Returns the answer for a thread that waits.
  Kind Handle(const ChildGate::Message& message) {
    const pid_t pid = message.thread;
    switch (message.kind) {
      case Kind::kFork:
        Watch(pid, Origin::kFork, true);
        break;
      case Kind::kExec:
        gated_.contains(pid) ? source_->OnExec(pid, message.value != 0)
                             : Watch(pid, Origin::kExec, true);
        if (const char* why = WhyNotGated(pid)) {
          Say(fmt::format("the children of {} are not probed, because {}",
                          recording::ReadThreadName(pid, pid), why));
          gated_.erase(pid);
          source_->Ungate(pid);
          return Kind::kRelease;
        }
        break;
      case Kind::kLibrary:
        ++holds_served_;
        source_->OnLibraries(recording::ReadStatus(pid).value_or(recording::ProcessStatus{}).leader,
                             true);
        break;
      case Kind::kExit:
        gated_.erase(pid);
        source_->OnExit(pid, message.value);
        break;
      default:
        source_->Service(false);
    }
    return Kind::kPass;
  }

  void ServeGate() {
    // A command that forks without end must not keep the rest waiting.
    constexpr int kMaxAtOnce = 64;
    if (!gate_) return;
    for (int i = 0; i < kMaxAtOnce; ++i) {
      const std::optional<ChildGate::Message> message = gate_->Next();
      if (!message) break;
      const Kind answer = Handle(*message);
      if (message->kind != Kind::kExit) gate_->Send({answer, message->thread});
    }
    if (gate_->is_open()) return;
    gate_.reset();
    for (const pid_t pid : std::exchange(gated_, {})) source_->Ungate(pid);
    Say("weft-gate has been killed, so processes that start from now on are not probed");
  }

  RecordedProbes probes_;
  std::vector<ProbeSpec> specs_;
  const recording::Options& options_;
  pid_t pid_ = 0;
  std::unique_ptr<ProbeSource> source_;
  std::unique_ptr<ChildGate> gate_;
  std::set<pid_t> gated_;
  uint64_t holds_served_ = 0;
  uint64_t holds_at_flush_ = 0;
  uint64_t holds_looked_into_ = 0;
  Notice notice_;
  std::vector<std::string> unsaid_;
};

}  // namespace

Result<std::unique_ptr<recording::Attacher>> MakeAttacher(const RecordedProbes& probes,
                                                          const recording::Options& options) {
  // Of two that name a function, the first counts, and that should be a prototype. Of two probes at
  // one address, the kernel runs the later first, and that should be a function's entry.
  std::multimap<std::pair<bool, bool>, ProbeSpec> ranked;
  for (const std::string& text : probes.specs) {
    WEFT_TRY_VALUE(spec, ProbeSpec::Parse(text));
    ranked.emplace(std::pair(!spec.sdt_provider, spec.what.find('(') == std::string::npos), spec);
  }
  std::vector<ProbeSpec> specs;
  specs.reserve(ranked.size());
  for (auto& [rank, spec] : ranked) specs.push_back(std::move(spec));
  return std::make_unique<RecordingAttacher>(probes, std::move(specs), options);
}

}  // namespace weft::attach
