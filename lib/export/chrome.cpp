// Chrome's Trace Event Format, with one event to a line.
#include "export/formats.h"
#include "export/staged_output.h"
#include "schema/number_text.h"
#include "schema/value_json.h"

namespace weft::exporting {
namespace {

constexpr int32_t kGapTid = 0;  // No thread has it.

void AppendMicros(std::string& out, uint64_t nanos) {
  AppendUnsigned(out, nanos / 1000);
  const auto digit = [&](uint64_t unit) { return static_cast<char>('0' + nanos / unit % 10); };
  out += {'.', digit(100), digit(10), digit(1)};
}

std::string Heading(std::string_view name, std::string_view category) {
  std::string text = R"("name":)";
  AppendJsonString(text, name);
  text += R"(,"cat":)";
  AppendJsonString(text, category);
  return text;
}

class ChromeExporter final : public Exporter {
 public:
  ChromeExporter(const Job& job, StagedFile file)
      : Exporter(job),
        file_(std::move(file)),
        out_(file_.buffer()),
        named_processes_(catalog().processes.size()) {
    for (uint32_t function = 0; function < functions().size(); ++function) {
      headings_.push_back(Heading(functions()[function].name, ClassOfFunction(function).provider));
    }
    out_ += R"({"displayTimeUnit":"ns","traceEvents":[)";
  }

  bool IsSatisfied() const override { return !file_.status(); }

 private:
  void Open(std::string_view phase, int32_t pid, int32_t tid) {
    file_.Drain();
    out_.append(std::exchange(separator_, ",\n")).append(R"({"ph":")").append(phase);
    out_ += R"(","pid":)";
    AppendSigned(out_, pid);
    out_ += R"(,"tid":)";
    AppendSigned(out_, tid);
  }

  void Name(std::string_view what, int32_t pid, int32_t tid, std::string_view name) {
    Open("M", pid, tid);
    out_.append(R"(,"name":")").append(what).append(R"(","args":{"name":)");
    AppendJsonString(out_, name);
    out_ += "}}";
  }

  // Names the thread and its process if they are new, and returns the pid.
  int32_t Introduce(const Thread& thread) {
    const ProcessInfo& process = catalog().processes[thread.process];
    if (thread.index >= named_threads_.size()) named_threads_.resize(thread.index + 1);
    if (named_threads_[thread.index]) return process.pid;
    if (!named_processes_[thread.process]) Name("process_name", process.pid, 0, process.name);
    Name("thread_name", process.pid, thread.tid, NameOf(thread));
    named_threads_[thread.index] = true;
    named_processes_[thread.process] = true;
    return process.pid;
  }

  void Times(uint64_t begin, std::optional<uint64_t> end) {
    out_ += R"(,"ts":)";
    AppendMicros(out_, SinceStart(begin));
    if (end) {
      out_ += R"(,"dur":)";
      AppendMicros(out_, *end - begin);
    }
    out_ += ',';
  }

  void Key(std::string_view name) {
    if (out_.back() != '{') out_ += ',';
    AppendJsonString(out_, name);
    out_ += ':';
  }

  void Argument(std::string_view name, const Value& value) {
    Key(name);
    AppendValueJson(out_, value, name, incomplete_);
  }

  void CloseArguments() {
    if (!incomplete_.empty()) {
      Key("(incomplete)");
      out_.append("{").append(incomplete_).append("}");
      incomplete_.clear();
    }
    out_ += "}}";
  }

  void WriteEnd(const EndedCall& ended) override {
    const Call& call = ended.call();
    Open("X", Introduce(ended.thread), ended.thread.tid);
    Times(call.begin, call.end);
    out_.append(headings_[call.function]).append(R"(,"args":{)");
    for (const Value& value : Arguments(call)) Argument(value.field->name, value);
    if (const Value* result = ResultOf(call)) Argument(ResultName(call), *result);
    if (const std::string remark = RemarkOn(call); !remark.empty()) {
      Key("(note)");
      AppendJsonString(out_, remark);
    }
    CloseArguments();
  }

  void WriteEvent(const Thread& thread, const Event& event, uint64_t) override {
    const EventClass& kind = catalog().classes[event.class_index];
    Open("i", Introduce(thread), thread.tid);
    Times(event.time, std::nullopt);
    out_.append(Heading(kind.Name(), kind.provider)).append(R"(,"s":"t","args":)");
    AppendFieldsJson(out_, kind, Fields(event), incomplete_);
    out_.pop_back();
    CloseArguments();
  }

  void WriteGap(const Gap& gap) override {
    const int32_t pid = gap.process == kAnyProcess ? 0 : catalog().processes[gap.process].pid;
    Name("thread_name", pid, kGapTid, "Lost events");
    Open("X", pid, kGapTid);
    Times(gap.begin_time, gap.end_time);
    out_.append(Heading(DescribeGap(gap), "weft")).append(R"(,"args":{"lost":)");
    AppendJsonUnsigned(out_, gap.lost);
    out_ += "}}";
  }

  Result<uint64_t> Finish() override {
    for (const std::string& notice : TraceNotices(job().trace)) {
      Open("i", 0, 0);
      Times(job().selection.read_options().since, std::nullopt);
      out_.append(Heading(notice, "weft")).append(R"(,"s":"g"})");
    }
    out_ += "\n]}\n";
    return file_.Commit();
  }

  StagedFile file_;
  std::string& out_;
  const char* separator_ = "\n";
  std::vector<std::string> headings_;  // By function.
  std::vector<bool> named_processes_;
  std::vector<bool> named_threads_;
  std::string incomplete_;
};

}  // namespace

Result<std::unique_ptr<Exporter>> CreateChromeExporter(const Job& job) {
  WEFT_TRY_VALUE(file, StagedFile::Create(job.output));
  return std::make_unique<ChromeExporter>(job, std::move(file));
}

}  // namespace weft::exporting
