#include <cstdio>
#include <set>

#include "base/terminal_text.h"
#include "schema/event_selector.h"
#include "schema/value_json.h"
#include "sdt/module_files.h"
#include "sdt/notes.h"
#include "tracectl/attach_listing.h"
#include "tracectl/commands.h"
#include "tracectl/session_listing.h"

namespace weft::tracectl {
namespace {

std::string AsText(const EventClass& event, const abi::Probe& probe) {
  std::string line = event.Name() + "(";
  for (const abi::Argument& argument : probe.arguments) {
    const bool binds = argument.type_name.ends_with('*') || argument.type_name.ends_with('&');
    line +=
        (line.ends_with('(') ? "" : ", ") + argument.type_name + (binds ? "" : " ") + argument.name;
  }
  line += event.role == EventRole::kTailReturn ? "tail)" : ")";
  if (!event.format.empty()) line += fmt::format(" \"{}\"", event.format);
  if (!event.file.empty()) line += fmt::format("  {}:{}", event.file, event.line);
  return Printable(line) + "\n";
}

std::string AsJson(const EventClass& event, const probes::ProbeRef& probe) {
  std::string line;
  const auto add = [&line](const char* before, std::string_view text) {
    line += before;
    AppendJsonString(line, text);
  };
  add("{\"name\":", event.Name());
  add(",\"sdt\":", probe.group->provider + ":" + probe.group->SdtName(probe.probe->role));
  add(",\"signature\":", event.signature);
  add(",\"file\":", event.file);
  line += fmt::format(",\"line\":{},\"log_level\":{},\"tail\":{},\"fields\":[", event.line,
                      event.log_level, event.role == EventRole::kTailReturn);
  for (const abi::Argument& argument : probe.probe->arguments) {
    add(line.ends_with('[') ? "{\"name\":" : ",{\"name\":", argument.name);
    add(",\"type\":", argument.type_name);
    line += '}';
  }
  return line + "]}\n";
}

class List : public Command {
 public:
  List() : Command("list", "Show the probes of a program or library, or the sessions") {}

  std::vector<Option> Options() override {
    return sessions_.With(
        {TextOption("file", "FILE|SESSION",
                    "An executable, a shared library or a session (all sessions)", path_),
         PatternsOption("-e,--event", "Only these events or functions", selector_.include),
         PatternsOption("-x,--exclude", "Leave these out", selector_.exclude),
         FlagOption("--attach",
                    "What --probe can attach to, even if the file has probes of its own", attach_),
         FlagOption("--json", "One JSON object a line", json_)});
  }

  Result<int> Run() override {
    WEFT_TRY_VALUE(is_shown, sessions_.TryShow(path_, json_));
    if (is_shown) return 0;
    if (attach_ || access(path_.c_str(), F_OK) != 0) return ListAttachable(path_, selector_, json_);
    WEFT_TRY_VALUE(file, sdt::ElfFile::Open(path_, path_));
    if (!file.IsLinked())
      return Fail("{} is not linked yet; list the program or library that it goes into", path_);
    const std::optional<probes::ModuleImage> image = sdt::ReadModuleImage(file, path_);
    if (!image) return ListAttachable(path_, selector_, json_);
    WEFT_TRY_VALUE(table, probes::ProbeTable::Parse(*image));

    // Descriptors outlive functions that the linker drops. Their SDT notes do not.
    std::set<std::pair<std::string, std::string>> live;
    for (const sdt::Note& note : sdt::ReadNotes(file)) live.emplace(note.provider, note.name);
    std::set<std::tuple<std::string, std::string, uint32_t, EventRole, std::string>> lines;
    for (const probes::ProbeRef& probe : table.probes()) {
      if (probe.probe == nullptr ||
          (!live.empty() &&
           !live.contains({probe.group->provider, probe.group->SdtName(probe.probe->role)}))) {
        continue;
      }
      const EventClass event = table.Describe(probe);
      if (!selector_.Selects(event)) continue;
      lines.emplace(event.provider + ":" + event.subject, event.file, event.line, event.role,
                    json_ ? AsJson(event, probe) : AsText(event, *probe.probe));
    }
    if (lines.empty()) return Fail("no probe of {} is selected", path_);
    for (const auto& line : lines) std::fputs(std::get<4>(line).c_str(), stdout);
    if (std::fflush(stdout) != 0) return FailErrno("cannot write the list");
    return 0;
  }

 private:
  std::string path_;
  EventSelector selector_;
  bool attach_ = false;
  bool json_ = false;
  SessionListing sessions_;
};

}  // namespace

std::unique_ptr<Command> MakeListCommand() { return std::make_unique<List>(); }

}  // namespace weft::tracectl
