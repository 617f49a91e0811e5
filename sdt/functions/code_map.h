// A function's instructions, and the places where control leaves it.
#pragma once

#include <set>

#include "functions/binary.h"

namespace weft::functions {

class CodeMap {
 public:
  static Result<CodeMap> Read(Binary& binary, Range range);

  const isa::Instruction* At(uint64_t address) const;
  const isa::Instruction& entry() const { return *At(ranges_[0].begin); }
  // Its own range, and then those of its cold parts.
  const std::vector<Range>& ranges() const { return ranges_; }

  // Returns, jumps to other functions, and indirect jumps that may be either those or switches.
  const std::vector<uint64_t>& exits() const { return exits_; }
  // Jumps from within to the first instruction.
  const std::vector<uint64_t>& loops_to_entry() const { return loops_to_entry_; }
  // Whether no other object file can have called it, be that because it is static or through LTO.
  bool is_local() const { return is_local_; }
  bool has_indirect_jumps() const { return has_indirect_jumps_; }
  // Whether some of its bytes are no instructions, so that exits may have been missed.
  bool is_partial() const { return is_partial_; }

  // The instructions from the entry that run once in each call, up to one that changes the flow.
  std::vector<const isa::Instruction*> FirstRun() const;
  // Those before an exit that lead nowhere else, and the exit. The first may be a branch, which
  // leads there when it is not taken.
  std::vector<const isa::Instruction*> LastRun(uint64_t exit) const;

  // Whether the function reads what a register or the stack holds on entry. With `or_callee`, also
  // if a function that it calls may.
  bool UsesArgument(const isa::Piece& argument, bool or_callee) const;
  // Whether it puts something into a register for no purpose but to return it.
  bool SetsResult(isa::Register result) const;

 private:
  struct Fate {
    bool is_read = false;
    bool is_passed_on = false;  // To a call, or to code that is not known.
    bool is_returned = false;
  };

  bool Holds(uint64_t address) const;
  bool Sweep(const Binary& binary, Range range);
  void Follow(const Binary& binary, uint64_t start);
  std::optional<Range> OwnPartAt(Binary& binary, const isa::Instruction& jump) const;
  bool JumpsBack(const Binary& binary, Range part) const;
  void AddNamedColdPart(Binary& binary);
  void FindExits(const Binary& binary);
  Fate FateOf(isa::Register one, uint64_t from) const;

  const Binary* binary_ = nullptr;
  std::vector<Range> ranges_;
  std::map<uint64_t, isa::Instruction> instructions_;
  std::set<uint64_t> targets_;
  // By the address of each jump backwards, the lowest target of it and of all later ones.
  std::map<uint64_t, uint64_t> lowest_targets_;
  std::vector<uint64_t> exits_;
  std::vector<uint64_t> loops_to_entry_;
  bool has_indirect_jumps_ = false;
  bool is_local_ = false;
  bool is_partial_ = false;
};

// Whether some caller reads a register after calling the function at `address`.
bool CallerReads(Binary& binary, uint64_t address, isa::Register result);

}  // namespace weft::functions
