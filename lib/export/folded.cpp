// Folded stacks: a line for each chain of calls, with its self time in nanoseconds.
#include <algorithm>

#include "base/terminal_text.h"
#include "export/formats.h"
#include "export/staged_output.h"
#include "schema/number_text.h"

namespace weft::exporting {
namespace {

// With this many chains in memory they are written out. Readers add up repeated lines.
constexpr size_t kMaxNodes = 1'000'000;

class FoldedExporter final : public Exporter {
 public:
  FoldedExporter(const Job& job, StagedFile file) : Exporter(job), file_(std::move(file)) {
    for (uint32_t function = 0; function < functions().size(); ++function) {
      std::string& name = names_.emplace_back(Printable(functions()[function].name));
      std::ranges::replace(name, ';', ',');
    }
    names_.insert(names_.end(), {"[incomplete]", "[deeper]"});
  }

  bool IsSatisfied() const override { return !file_.status(); }

 private:
  void WriteEnd(const EndedCall& ended) override {
    const Call& call = ended.call();
    uint32_t node = NodeOf(ended, tree_);
    if (call.spans_gap || !call.has_entry() || call.outcome >= analysis::Outcome::kExitLost) {
      node = tree_.Child(node, functions().size());
    }
    tree_.Add(node, ended.uncovered());
    if (tree_.nodes().size() >= kMaxNodes) WriteLines();
  }

  void WriteLines() {
    const std::vector<StackTree::Node>& nodes = tree_.nodes();
    std::string& out = file_.buffer();
    std::vector<uint32_t> chain;
    for (uint32_t leaf = 1; leaf < nodes.size(); ++leaf) {
      if (nodes[leaf].calls == 0) continue;
      for (uint32_t at = leaf; at != StackTree::kRoot; at = nodes[at].parent) {
        chain.push_back(nodes[at].function);
      }
      for (; !chain.empty(); chain.pop_back()) {
        out += chain.back() == kDeeper ? names_.back() : names_[chain.back()];
        out += chain.size() > 1 ? ';' : ' ';
      }
      AppendUnsigned(out, nodes[leaf].self);
      out += '\n';
      file_.Drain();
    }
    tree_.Clear();
    ForgetNodes();
  }

  Result<uint64_t> Finish() override {
    WriteLines();
    return file_.Commit();
  }

  StagedFile file_;
  std::vector<std::string> names_;  // By function, then the two markers.
  StackTree tree_;
};

}  // namespace

Result<std::unique_ptr<Exporter>> CreateFoldedExporter(const Job& job) {
  WEFT_TRY_VALUE(file, StagedFile::Create(job.output));
  return std::make_unique<FoldedExporter>(job, std::move(file));
}

}  // namespace weft::exporting
