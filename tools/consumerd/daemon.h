// Puts the libraries together, and runs the loop.
#pragma once

#include "recording/pace.h"
#include "recording/signal_watch.h"
#include "sdt/module_files.h"
#include "service/control_server.h"

namespace weft::consumerd {

class Daemon {
 public:
  explicit Daemon(recording::SignalWatch signals);

  // Takes the folder, and listens.
  Result<> Start();
  // Creates the sessions that are saved in a file or folder.
  Result<> Load(const std::string& path);
  // Until a signal says to stop. Then it destroys all sessions.
  void Run();

  const std::string& folder() const { return folder_; }

 private:
  void Step();
  // Returns false if it has no more reason to run.
  bool StayReachable();

  recording::SignalWatch signals_;
  std::string folder_;
  ScopedFd lock_;
  discovery::Poller poller_;
  discovery::ProcessTable processes_;
  sdt::ProcModuleFinder finder_;
  sessions::UserDomain user_;
  std::unique_ptr<sessions::DomainDriver> kernel_;
  service::ControlServer server_;
  service::Service service_;
  recording::Pace pace_;
  int stop_requests_ = 0;
  std::string last_failure_;
};

}  // namespace weft::consumerd
