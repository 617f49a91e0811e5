// A user's folder for the STM: its settings, and the notes that recorders leave for the drain.
#pragma once

#include "base/scoped_fd.h"
#include "capture/notes.h"
#include "consumer/settings.h"

namespace weft::stm {

class State {
 public:
  // `daemon_folder` is gone after a reboot, as is all that was done to the hardware.
  explicit State(const std::string& daemon_folder) : folder_(daemon_folder + "/stm") {}

  // Nothing if there are none.
  Result<std::optional<Settings>> Load() const;
  Result<> Save(const Settings& settings) const;
  // With all notes.
  void Remove() const;

  // Each recorder holds this for as long as it sends to the STM.
  Result<ScopedFd> Share() const;
  // Keeps recorders from starting. Its error's code is EBUSY if one is at work.
  Result<ScopedFd> Exclude() const;

  Result<> Put(const ModuleNote& note) const;
  Result<> Put(const ProcessNote& note) const;
  // Leaves out the modules that `known` has.
  Result<Notes> ReadNotes(const Notes& known = {}) const;
  // Whether anything has been recorded since the last drain.
  bool HasNotes() const;
  void ForgetProcess(uint64_t image) const;
  void ForgetNotes() const;

 private:
  Result<> Prepare() const;
  Result<ScopedFd> Lock(int how) const;
  std::vector<std::string> List(std::string_view prefix) const;

  std::string folder_;
};

}  // namespace weft::stm
