// A small record that survives the death of its writer at any moment.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"

namespace weft::relay {

// Two files, PATH.0 and PATH.1, are overwritten in turn. They have room to spare, so that a full
// disk does not keep a loss from being counted.
class Checkpoint {
 public:
  explicit Checkpoint(std::string path) : path_(std::move(path)) {}

  // The latest that is whole.
  std::optional<std::string> Load();
  Result<> Save(std::string_view record);
  void Remove() const;

 private:
  std::string FileOf(uint64_t generation) const;

  std::string path_;
  uint64_t generation_ = 0;
  size_t room_ = 0;
};

}  // namespace weft::relay
