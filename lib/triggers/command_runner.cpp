#include "triggers/command_runner.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include <fmt/core.h>

namespace weft::triggers {

void CommandRunner::Tick() {
  std::erase_if(running_, [this](const auto& child) {
    int status = 0;
    if (waitpid(child.first, &status, WNOHANG) == 0) return false;
    if (status != 0) {
      on_failure_(child.second, WIFEXITED(status)
                                    ? fmt::format("its command exited with {}", WEXITSTATUS(status))
                                    : fmt::format("its command got signal {}", WTERMSIG(status)));
    }
    return true;
  });
  for (; !waiting_.empty() && running_.size() < kMaxRunning; waiting_.pop_front())
    Start(std::move(waiting_.front()));
}

void CommandRunner::Start(Job job) {
  // A shell takes the last of two with one name.
  std::vector<char*> environment;
  for (char** variable = environ; *variable != nullptr; ++variable)
    environment.push_back(*variable);
  for (std::string& variable : job.variables) environment.push_back(variable.data());
  environment.push_back(nullptr);
  char shell[] = "/bin/sh";
  char option[] = "-c";
  char* const words[] = {shell, option, job.command.data(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addchdir_np(&actions, job.folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  // In a session of its own, so that `kill 0` in it spares the daemon.
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
  pid_t child = 0;
  const int error = posix_spawn(&child, shell, &actions, &attributes, words, environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    on_failure_(job.trigger,
                fmt::format("cannot run its command in {}: {}", job.folder, std::strerror(error)));
  } else {
    running_.emplace(child, std::move(job.trigger));
  }
}

}  // namespace weft::triggers
