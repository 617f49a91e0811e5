#include <csignal>
#include <filesystem>

#include "base/units.h"
#include "converter/convert.h"
#include "converter/snapshot.h"
#include "tracectl/stm_commands.h"

namespace weft::tracectl {
namespace {

// In decimal, or in hex after 0x.
Result<uint8_t> ParseByte(const std::string& text, unsigned least, unsigned most) {
  char* end = nullptr;
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  const uint64_t number = std::strtoull(text.c_str(), &end, is_hex ? 16 : 10);
  if (text.empty() || *end != '\0' || number < least || number > most)
    return Fail("'{}' is not a number from {} to {:#x}", text, least, most);
  return number;
}

class StmConvert : public Command {
 public:
  StmConvert() : Command("stm convert", "Make a trace of a capture from the STM") {}

  std::vector<Option> Options() override {
    return {
        ListOption("captures", "RAW", "Files or a snapshot folder, oldest first (weft.stm)",
                   paths_),
        TextOption("-o,--output", "DIR",
                   "Where to write; an older trace there moves to DIR.old (weft.trace)", folder_),
        FlagOption("--packets", "Anybody's STP: one stm:data event for each data packet",
                   conversion_.wants_packets),
        ListOption("--binary", "FILE", "A program or library that made the events", schemas_),
        ListOption("--schema", "FILE", "What `tracectl stm schema` has saved", schemas_),
        ChoiceOption("--format", {"frames", "port", "raw"},
                     "A sink's frames, a trace port's, or bare STP (found out)", format_),
        {"--trace-id", "ID", "The STM's id in the frames (found out)", false,
         [this](const std::string& text) -> Result<> {
           WEFT_TRY_VALUE(id, ParseByte(text, 1, 0x6f));
           trace_id_ = id;
           return {};
         }},
        {"--master", "N", "Take only these masters (all)", true,
         [this](const std::string& text) -> Result<> {
           WEFT_TRY_VALUE(master, ParseByte(text, 0, 0xff));
           masters_.set(master);
           return {};
         }},
        NumberOption("--frequency", "HZ", "Of the timestamps (found out)", hertz_),
    };
  }

  Result<int> Run() override {
    using stm::Framing;
    if (paths_.empty()) paths_ = {"weft.stm"};
    for (const std::string& path : paths_) {
      std::error_code ignored;
      WEFT_TRY_VALUE(files, std::filesystem::is_directory(path, ignored)
                                ? stm::ReadSnapshot(path)
                                : std::vector<stm::CaptureFile>{{path}});
      for (stm::CaptureFile& file : files) {
        if (trace_id_) file.trace_id = trace_id_;
        if (!format_.empty())
          file.framing = format_ == "frames" ? Framing::kMemory : Framing::kPort;
        if (format_ == "raw") file.framing = Framing::kNone;
        conversion_.files.push_back(std::move(file));
      }
    }
    for (const std::string& path : schemas_) WEFT_TRY(AddSchema(path, conversion_.notes));
    if (masters_.any()) conversion_.ignored_masters = ~masters_;
    conversion_.hertz = hertz_.value_or(0);
    conversion_.on_notice = PrintMessage;
    signal(SIGXFSZ, SIG_IGN);
    WEFT_TRY_VALUE(totals, stm::ConvertToFolder(std::move(conversion_), folder_));
    PrintMessage(fmt::format("{} events, {} lost, {} in {}", totals.events, totals.lost,
                             FormatSize(totals.bytes), folder_));
    return 0;
  }

 private:
  stm::Conversion conversion_;
  std::vector<std::string> paths_;
  std::vector<std::string> schemas_;
  std::string folder_ = "weft.trace";
  std::string format_;
  std::optional<uint8_t> trace_id_;
  std::optional<uint64_t> hertz_;
  std::bitset<256> masters_;
};

}  // namespace

std::unique_ptr<Command> MakeStmConvertCommand() { return std::make_unique<StmConvert>(); }

}  // namespace weft::tracectl
