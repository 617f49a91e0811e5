#include "control/saved_files.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "control/messages.h"
#include "control/saved_sessions.h"

namespace weft::control {
namespace {

namespace fs = std::filesystem;

void MakeAbsolute(Destination& destination) {
  std::error_code ignored;
  if (!destination.path.empty()) destination.path = fs::absolute(destination.path, ignored);
}

Result<> ReadOne(const std::string& path, const std::string& name,
                 std::vector<SessionConfig>& sessions) {
  WEFT_TRY_VALUE(text, ReadFile(path, kMaxSavedSessionSize));
  WEFT_TRY_VALUE(found, ParseSavedSessions(text, path));
  for (SessionConfig& session : found) {
    MakeAbsolute(session.destination);
    if (session.snapshot_output) MakeAbsolute(session.snapshot_output->destination);
    if (name.empty() || session.name == name) sessions.push_back(std::move(session));
  }
  if (sessions.size() > kMaxSessions)
    return Fail("with {}, there are over {} sessions, which is a daemon's limit", path,
                kMaxSessions);
  return {};
}

}  // namespace

Result<std::vector<SessionConfig>> ReadSavedSessions(const std::string& path,
                                                     const std::string& name) {
  std::vector<SessionConfig> sessions;
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    WEFT_TRY(ReadOne(path, name, sessions));
    return sessions;
  }
  std::vector<fs::path> files;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    // A Mac leaves ._NAME beside each file that it copies.
    if (entry->path().extension() == kSavedSessionSuffix &&
        !entry->path().filename().string().starts_with('.'))
      files.push_back(entry->path());
  }
  if (error) return Fail("cannot read {}: {}", path, error.message());
  // The file of that name is enough, however damaged the others are.
  if (const auto own =
          std::ranges::find(files, name, [](const fs::path& file) { return file.stem().string(); });
      own != files.end()) {
    WEFT_TRY(ReadOne(*own, name, sessions));
    if (!sessions.empty()) return sessions;
  }
  std::ranges::sort(files);
  for (const fs::path& file : files) WEFT_TRY(ReadOne(file, name, sessions));
  return sessions;
}

Result<std::string> SaveSession(const SessionConfig& session, const std::string& folder,
                                bool replace) {
  const std::string text = WriteSavedSession(session);
  if (text.size() > kMaxSavedSessionSize || !EncodeRequest({CreateSession{session}}))
    return Fail("{} is too large to be loaded again; give it fewer rules", session.name);
  if (const auto loaded = ParseSavedSessions(text, "its file"); !loaded)
    return Fail("{} could not be loaded again: {}", session.name, loaded.error().message);
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return Fail("cannot create {}: {}", folder, error.message());
  std::string path = fmt::format("{}/{}{}", folder, session.name, kSavedSessionSuffix);
  if (!replace && fs::exists(path, error)) return Fail("{} exists; replace it with --force", path);
  const std::string draft = fmt::format("{}/.saving-{}", folder, getpid());
  WEFT_TRY_VALUE(file, OpenFile(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW));
  Result<> written = WriteAll(file.get(), text, path);
  if (written && (fsync(file.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0))
    written = FailErrno("cannot write {}", path);
  if (written) return path;
  unlink(draft.c_str());
  return tl::unexpected(written.error());
}

}  // namespace weft::control
