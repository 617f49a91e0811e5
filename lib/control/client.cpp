#include "control/client.h"

#include <spawn.h>
#include <sys/wait.h>

#include <filesystem>

#include "control/paths.h"

namespace weft::control {
namespace {

// Longer than the daemon waits for an output.
constexpr int kReplyTimeoutMs = 120'000;

}  // namespace

Result<Reply> Call(Connection& connection, const Request& request) {
  WEFT_TRY_VALUE(line, EncodeRequest(request));
  WEFT_TRY(connection.Send(std::move(line)));
  WEFT_TRY_VALUE(answer, connection.Receive(kReplyTimeoutMs));
  if (!answer) {
    return Fail(
        "the daemon in {} has not answered in {} s; it may be stopped, or its disk may hang",
        DaemonFolder(), kReplyTimeoutMs / 1000);
  }
  return DecodeReply(*answer);
}

Result<Reply> Call(const Request& request) {
  WEFT_TRY_VALUE(connection, Connection::Open());
  return Call(connection, request);
}

Result<Reply> Ask(const Request& request) {
  WEFT_TRY_VALUE(reply, Call(request));
  if (reply.status == Status::kError) return Fail("{}", reply.message);
  return std::move(reply);
}

Result<> StartDaemon(const std::string& program, std::vector<std::string> arguments) {
  std::error_code error;
  std::string path = std::filesystem::read_symlink("/proc/self/exe", error).parent_path() / program;
  if (program.find('/') != std::string::npos || access(path.c_str(), X_OK) != 0) path = program;
  arguments.insert(arguments.begin(), {path, "--daemonize"});
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);

  pid_t child = 0;
  errno = posix_spawnp(&child, path.c_str(), nullptr, nullptr, words.data(), environ);
  if (errno != 0) return FailErrno("cannot start {}", path);
  int status = 0;
  // It fails if the caller has inherited an ignored SIGCHLD, but only once the child has exited.
  if (waitpid(child, &status, 0) == child && status != 0) return Fail("{} did not start", path);
  return {};
}

}  // namespace weft::control
