#include <fcntl.h>

#include "base/file.h"
#include "consumer/drain.h"
#include "sdt/module_files.h"
#include "tracectl/stm_commands.h"

namespace weft::tracectl {
namespace {

class StmSchema : public Command {
 public:
  StmSchema() : Command("stm schema", "Save what it takes to convert a capture made by a probe") {}

  std::vector<Option> Options() override {
    return {ListOption("binaries", "FILE",
                       "Programs and libraries (those recorded since the last drain)", paths_),
            TextOption("-o,--output", "FILE", "Where to write (weft.schema)", output_)};
  }

  Result<int> Run() override {
    stm::Notes notes;
    for (const std::string& path : paths_) WEFT_TRY(AddSchema(path, notes));
    if (paths_.empty()) {
      WEFT_TRY_VALUE(state, PrepareStmState());
      WEFT_TRY_VALUE(settings, state.Load());
      WEFT_TRY_VALUE(recorded, state.ReadNotes());
      if (!settings || recorded.modules.empty())
        return Fail("nothing has been recorded through the STM; name the programs and libraries");
      notes = std::move(recorded);
      notes.source = stm::DescribeSource(*settings);
    }
    WEFT_TRY(stm::MoveAside(output_));
    WEFT_TRY(stm::ReplaceFile(output_, stm::FileHead() + notes.Encode()));
    PrintMessage(fmt::format("the schema of {} module{} is in {}", notes.modules.size(),
                             notes.modules.size() == 1 ? "" : "s", output_));
    return 0;
  }

 private:
  std::vector<std::string> paths_;
  std::string output_ = "weft.schema";
};

}  // namespace

Result<> AddSchema(const std::string& path, stm::Notes& notes) {
  WEFT_TRY_VALUE(fd, OpenFile(path, O_RDONLY | O_NONBLOCK));
  WEFT_TRY_VALUE(is_saved, stm::HasFileHead(fd.get(), path));
  if (is_saved) return notes.Read(fd.get(), path);
  const Result<sdt::ElfFile> file = sdt::ElfFile::Open(path, path);
  if (!file || !file->IsLinked())
    return Fail("{} is neither a program, a library, nor a file from `tracectl stm schema`", path);
  std::optional<probes::ModuleImage> image = sdt::ReadModuleImage(*file, path);
  if (!image) return Fail("{} has no probes of Weft's; give the build that was traced", path);
  stm::ModuleNote note = stm::ModuleNote::Of(std::move(*image));
  const uint64_t schema = note.Schema();
  notes.modules.try_emplace(schema, std::move(note));
  return {};
}

std::unique_ptr<Command> MakeStmSchemaCommand() { return std::make_unique<StmSchema>(); }

}  // namespace weft::tracectl
