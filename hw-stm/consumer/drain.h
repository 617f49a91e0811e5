// Saves what a sink holds, with the notes that it takes to convert it. It decodes nothing.
#pragma once

#include "consumer/state.h"

namespace weft::stm {

// Of the hardware as it is now, and of this machine.
SourceNote DescribeSource(const Settings& settings);

// Whether `path` can be written, with nothing in the way but an older file of ours.
Result<> CheckOutput(const std::string& path);
// Moves that to `path`.old.
Result<> MoveAside(const std::string& path);

class Drain {
 public:
  // Touches `path` only once it has something to put there.
  Drain(State state, std::string path) : state_(std::move(state)), path_(std::move(path)) {}

  // Reads the sink once. A real one captures nothing meanwhile.
  Result<> Dump(const Settings& settings);
  // After the last: forgets the notes that no later capture needs.
  void Finish() const;

  uint64_t bytes() const { return bytes_; }
  bool has_wrapped() const { return has_wrapped_; }

 private:
  Result<> Write(std::string_view chunks);
  Result<> SaveNotes(Notes notes);
  Result<> SaveData(std::string_view bytes);
  Result<> ReadSink(const Settings& settings);

  State state_;
  std::string path_;
  ScopedFd fd_;
  Notes saved_;
  std::string before_data_;  // Written once there is data, so that an empty sink leaves no file.
  std::string chunk_;
  bool is_dump_start_ = false;
  uint64_t bytes_ = 0;
  bool has_wrapped_ = false;
};

}  // namespace weft::stm
