#pragma once

#include <sys/types.h>

namespace weft::recording {

// Tells a signal that went to this whole process group, and so to the command too, from one that
// came to this process alone. Only another member of the group can: an idle child that blocks them.
class GroupWitness {
 public:
  // The signals must be blocked already.
  GroupWitness();
  GroupWitness(const GroupWitness&) = delete;
  GroupWitness& operator=(const GroupWitness&) = delete;
  ~GroupWitness();

  bool HasSeen(int signal) const;

 private:
  pid_t child_;
};

}  // namespace weft::recording
