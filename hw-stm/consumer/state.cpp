#include "consumer/state.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/file.h"

namespace weft::stm {
namespace {

constexpr std::string_view kModulePrefix = "module-";
constexpr std::string_view kProcessPrefix = "process-";

std::string NameOf(std::string_view prefix, uint64_t key) {
  return fmt::format("{}{:016x}", prefix, key);
}

template <typename Note>
Result<> Store(const std::string& path, const Note& note) {
  std::string bytes = FileHead();
  AppendNote(bytes, note);
  return ReplaceFile(path, bytes);
}

}  // namespace

Result<> State::Prepare() const {
  if (mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST)
    return FailErrno("cannot create {}", folder_);
  return {};
}

Result<std::optional<Settings>> State::Load() const {
  const std::string path = folder_ + "/settings";
  const Result<ScopedFd> fd = OpenFile(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  // Another user's are not this one's to obey.
  if (struct stat status{}; !fd || fstat(fd->get(), &status) != 0 || status.st_uid != geteuid())
    return std::nullopt;
  WEFT_TRY_VALUE(is_ours, HasFileHead(fd->get(), path));
  std::optional<Settings> settings;
  const auto take = [&settings](Tag, std::string_view body) {
    if (!abi::Decoder::Decode(body, settings.emplace())) settings.reset();
    return false;
  };
  if (is_ours)
    WEFT_TRY(ReadChunks(fd->get(), path, {[](Tag tag) { return tag == Tag::kSettings; }, take}));
  if (!settings)
    return Fail("{} is damaged; remove it, and run `tracectl use-hardware` again", path);
  return settings;
}

Result<> State::Save(const Settings& settings) const {
  WEFT_TRY(Prepare());
  return Store(folder_ + "/settings", settings);
}

void State::Remove() const {
  ForgetNotes();
  unlink((folder_ + "/settings").c_str());
}

Result<ScopedFd> State::Lock(int how) const {
  WEFT_TRY(Prepare());
  WEFT_TRY_VALUE(fd, OpenFile(folder_, O_RDONLY | O_DIRECTORY));
  if (flock(fd.get(), how) == 0) return std::move(fd);
  if (errno != EWOULDBLOCK) return FailErrno("cannot lock {}", folder_);
  return tl::unexpected(
      Error{"a recording or a session is sending events to the STM; stop that first", EBUSY});
}

Result<ScopedFd> State::Share() const { return Lock(LOCK_SH); }
Result<ScopedFd> State::Exclude() const { return Lock(LOCK_EX | LOCK_NB); }

Result<> State::Put(const ModuleNote& note) const {
  return Store(folder_ + "/" + NameOf(kModulePrefix, note.Schema()), note);
}

Result<> State::Put(const ProcessNote& note) const {
  return Store(folder_ + "/" + NameOf(kProcessPrefix, note.image), note);
}

std::vector<std::string> State::List(std::string_view prefix) const {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, error)) {
    std::string name = entry.path().filename();
    if (name.starts_with(prefix) && !name.ends_with(".new")) names.push_back(std::move(name));
  }
  return names;
}

Result<Notes> State::ReadNotes(const Notes& known) const {
  Notes notes;
  // In this order, since a module is stored before any process that names it.
  for (const std::string_view prefix : {kProcessPrefix, kModulePrefix}) {
    for (const std::string& name : List(prefix)) {
      if (prefix == kModulePrefix &&
          known.modules.contains(std::strtoull(&name[prefix.size()], nullptr, 16))) {
        continue;
      }
      const std::string path = folder_ + "/" + name;
      const Result<ScopedFd> fd = OpenFile(path, O_RDONLY);
      if (!fd && fd.error().system_code == ENOENT) continue;  // Another drain has taken it.
      if (!fd) return tl::unexpected(fd.error());
      WEFT_TRY(notes.Read(fd->get(), path));
    }
  }
  return notes;
}

bool State::HasNotes() const { return !List(kProcessPrefix).empty(); }

void State::ForgetProcess(uint64_t image) const {
  unlink((folder_ + "/" + NameOf(kProcessPrefix, image)).c_str());
}

void State::ForgetNotes() const {
  for (const std::string_view prefix : {kProcessPrefix, kModulePrefix}) {
    for (const std::string& name : List(prefix)) unlink((folder_ + "/" + name).c_str());
  }
}

}  // namespace weft::stm
