#include "functions/code_map.h"

#include <algorithm>

#include "functions/names.h"

namespace weft::functions {
namespace {

using isa::Flow;
using isa::Instruction;

constexpr uint64_t kMaxFunctionSize = uint64_t{4} << 20;
constexpr size_t kMaxParts = 64;
constexpr size_t kMaxRun = 160;
// Assembly nests a few functions in another. Without a limit, all could overlap all.
constexpr size_t kMaxInnerFunctions = 64;

bool Jumps(const Instruction& one) { return one.flow == Flow::kJump || one.flow == Flow::kBranch; }
bool GoesOn(const Instruction& one) {
  return one.flow == Flow::kNext || one.flow == Flow::kCall || one.flow == Flow::kBranch;
}
bool MovesStack(const Instruction& one) {
  return (one.writes & isa::Only(isa::kMachine.stack_pointer)) != 0;
}

std::optional<Instruction> DecodeIn(const Binary& binary, Range range, uint64_t address) {
  const Bytes code = binary.CodeAt(address);
  return isa::Decode(code.first(std::min<uint64_t>(code.size(), range.end - address)), address);
}

bool HoldsTooManyFunctions(const Binary& binary, Range range) {
  const std::vector<Symbol>& all = binary.functions();
  uint64_t address = range.begin;
  for (size_t count = 0; count <= kMaxInnerFunctions; ++count) {
    const auto next = std::ranges::upper_bound(all, address, {}, &Symbol::address);
    if (next == all.end() || next->address >= range.end) return false;
    address = next->address;
  }
  return true;
}

}  // namespace

Result<CodeMap> CodeMap::Read(Binary& binary, Range range) {
  if (range.end - range.begin > kMaxFunctionSize) return Fail("it is larger than 4 MiB");
  if (HoldsTooManyFunctions(binary, range))
    return Fail("more than {} other functions start inside it", kMaxInnerFunctions);
  CodeMap map;
  map.binary_ = &binary;
  map.ranges_ = {range};
  map.is_local_ = std::ranges::all_of(binary.FunctionsAt(range.begin), [](const Symbol& symbol) {
    // ThinLTO gives a static function such a name after it has optimised it as one.
    return symbol.is_local || symbol.name.find(".llvm.") != std::string_view::npos;
  });
  for (size_t i = 0; i < map.ranges_.size(); ++i) {
    const Range part = map.ranges_[i];
    // A breakpoint in data would change it. So where the bytes are not all instructions, only
    // those are taken that are certain to be.
    if (!map.Sweep(binary, part)) {
      map.instructions_.erase(map.instructions_.lower_bound(part.begin),
                              map.instructions_.lower_bound(part.end));
      map.Follow(binary, part.begin);
      map.is_partial_ = true;
    }
    for (auto next = map.instructions_.lower_bound(part.begin);
         next != map.instructions_.end() && next->first < part.end; ++next) {
      const Instruction& one = next->second;
      if (!Jumps(one) || !one.target || map.Holds(*one.target) || map.ranges_.size() == kMaxParts)
        continue;
      if (const std::optional<Range> own = map.OwnPartAt(binary, one)) map.ranges_.push_back(*own);
    }
    if (map.ranges_.size() == 1) map.AddNamedColdPart(binary);
  }
  if (map.At(range.begin) == nullptr) return Fail("its first instruction cannot be decoded");
  map.FindExits(binary);
  return map;
}

const Instruction* CodeMap::At(uint64_t address) const {
  const auto found = instructions_.find(address);
  return found != instructions_.end() ? &found->second : nullptr;
}

bool CodeMap::Holds(uint64_t address) const {
  return std::ranges::any_of(ranges_, [&](const Range& range) { return range.Holds(address); });
}

bool CodeMap::Sweep(const Binary& binary, Range range) {
  std::vector<uint64_t> targets;
  for (uint64_t address = range.begin; address < range.end;) {
    const std::optional<Instruction> one = DecodeIn(binary, range, address);
    if (!one) return false;
    if (one->target && range.Holds(*one->target)) targets.push_back(*one->target);
    instructions_.emplace_hint(instructions_.end(), address, *one);
    address = one->end();
  }
  return std::ranges::all_of(targets, [&](uint64_t target) { return At(target) != nullptr; });
}

void CodeMap::Follow(const Binary& binary, uint64_t start) {
  const Range range =
      *std::ranges::find_if(ranges_, [&](const Range& one) { return one.Holds(start); });
  for (std::vector<uint64_t> pending = {start}; !pending.empty();) {
    const uint64_t address = pending.back();
    pending.pop_back();
    if (!range.Holds(address) || At(address) != nullptr) continue;
    const std::optional<Instruction> one = DecodeIn(binary, range, address);
    if (!one) continue;
    instructions_.emplace(address, *one);
    if (GoesOn(*one)) pending.push_back(one->end());
    if (Jumps(*one) && one->target) pending.push_back(*one->target);
  }
}

std::optional<Range> CodeMap::OwnPartAt(Binary& binary, const Instruction& jump) const {
  const std::optional<Range> part = binary.RangeAround(*jump.target);
  if (!part || part->end - part->begin > kMaxFunctionSize) return std::nullopt;
  if (const std::span<const Symbol> named = binary.FunctionsAt(part->begin); !named.empty()) {
    if (SplitSymbol(named[0].name).kind == SymbolParts::Kind::kCold) return part;
    if (part->begin == *jump.target) return std::nullopt;
  }
  if (isa::SlotOfStub(binary.CodeAt(*jump.target), *jump.target)) return std::nullopt;
  if (binary.CfaAt(jump.address).value_or(EntryCfa()) != EntryCfa()) return part;
  if (!binary.FunctionsAt(part->begin).empty()) return std::nullopt;
  // In a stripped file, a cold part of a function without a frame shows itself by jumping back.
  return JumpsBack(binary, *part) ? part : std::nullopt;
}

bool CodeMap::JumpsBack(const Binary& binary, Range part) const {
  for (uint64_t address = part.begin; const auto one = DecodeIn(binary, part, address);
       address = one->end()) {
    if (Jumps(*one) && one->target && Holds(*one->target) && *one->target != ranges_[0].begin)
      return true;
  }
  return false;
}

// No jump is seen to lead to it if only a switch's table or an exception does.
void CodeMap::AddNamedColdPart(Binary& binary) {
  for (const Symbol& symbol : binary.FunctionsAt(ranges_[0].begin)) {
    const Binary::ColdParts* parts = binary.ColdPartsOf(symbol.name);
    if (parts == nullptr) continue;
    const bool is_only_one =
        parts->ranges.size() == 1 && (!symbol.is_local || parts->owner_count == 1);
    for (const Range part : parts->ranges) {
      if (part.end - part.begin <= kMaxFunctionSize && !Holds(part.begin) &&
          (is_only_one || JumpsBack(binary, part))) {
        return ranges_.push_back(part);
      }
    }
  }
}

void CodeMap::FindExits(const Binary& binary) {
  bool calls = false;
  for (const auto& [address, one] : instructions_) {
    calls |= one.flow == Flow::kCall;
    has_indirect_jumps_ |= Jumps(one) && !one.target;
    if (Jumps(one) && one.target) targets_.insert(*one.target);
  }
  // Code that nothing is seen to lead to is reached by a switch or an exception, or else is data.
  if (!calls && !has_indirect_jumps_ && ranges_.size() == 1) {
    instructions_.clear();
    Follow(binary, ranges_[0].begin);
  }
  uint64_t lowest = UINT64_MAX;
  for (auto next = instructions_.rbegin(); next != instructions_.rend(); ++next) {
    const Instruction& one = next->second;
    if (Jumps(one) && one.target && *one.target <= one.address && ranges_[0].Holds(*one.target))
      lowest_targets_[one.address] = lowest = std::min(lowest, *one.target);
  }
  is_partial_ &= has_indirect_jumps_ || calls;
  for (const auto& [address, one] : instructions_) {
    if (one.flow == Flow::kReturn) exits_.push_back(address);
    if (!Jumps(one)) continue;
    if (one.target == ranges_[0].begin) loops_to_entry_.push_back(address);
    if (one.target ? !Holds(*one.target)
                   : !one.is_switch && binary.CfaAt(address).value_or(EntryCfa()) == EntryCfa()) {
      exits_.push_back(address);
    }
  }
}

std::vector<const Instruction*> CodeMap::FirstRun() const {
  std::vector<const Instruction*> run = {&entry()};
  while (run.back()->flow == Flow::kNext && run.size() < kMaxRun) {
    const Instruction* next = At(run.back()->end());
    if (next == nullptr || targets_.contains(next->address)) break;
    run.push_back(next);
  }
  return run;
}

std::vector<const Instruction*> CodeMap::LastRun(uint64_t exit) const {
  auto at = instructions_.find(exit);
  std::vector<const Instruction*> run = {&at->second};
  // Where an indirect jump leads is not known.
  while (!has_indirect_jumps_ && at != instructions_.begin() && run.size() < kMaxRun &&
         !targets_.contains(at->first) && at->first != ranges_[0].begin) {
    const Instruction& before = (--at)->second;
    if (before.end() != run.back()->address) break;
    if (before.flow == Flow::kBranch) {
      // A probe in a loop would be hit many times for each return.
      const auto later = lowest_targets_.lower_bound(before.address);
      const bool loops = later != lowest_targets_.end() && later->second <= before.address;
      if (!loops && before.condition) run.push_back(&before);
    }
    if (before.flow != Flow::kNext || !before.is_plain) break;
    run.push_back(&before);
  }
  std::ranges::reverse(run);
  return run;
}

CodeMap::Fate CodeMap::FateOf(isa::Register one, uint64_t from) const {
  constexpr size_t kMaxSteps = 2000;
  Fate fate;
  std::set<uint64_t> seen;
  for (std::vector<uint64_t> pending = {from}; !pending.empty() && !fate.is_read;) {
    const Instruction* next = At(pending.back());
    pending.pop_back();
    fate.is_passed_on |= next == nullptr;
    if (next == nullptr || !seen.insert(next->address).second) continue;
    fate.is_read = (next->reads & isa::Only(one)) != 0 || seen.size() > kMaxSteps;
    fate.is_returned |= next->flow == Flow::kReturn;
    const bool leaves = next->flow == Flow::kCall || (Jumps(*next) && !next->target);
    fate.is_passed_on |= leaves;
    if (leaves || (next->replaces & isa::Only(one)) != 0) continue;
    if (GoesOn(*next)) pending.push_back(next->end());
    if (Jumps(*next)) pending.push_back(*next->target);
  }
  return fate;
}

bool CodeMap::UsesArgument(const isa::Piece& argument, bool or_callee) const {
  if (!argument.from.in_memory) {
    const Fate fate = FateOf(argument.from.base, ranges_[0].begin);
    return fate.is_read || (or_callee && fate.is_passed_on);
  }
  const int64_t begin = argument.from.offset - isa::kMachine.entry_cfa;
  return std::ranges::any_of(instructions_, [&](const auto& found) {
    const Instruction& one = found.second;
    const isa::RegisterSet bases =
        isa::Only(isa::kMachine.stack_pointer) | isa::Only(isa::kMachine.frame_pointer);
    if ((one.reads & bases) == 0 || one.flow == Flow::kReturn) return false;
    const std::optional<Cfa> cfa = binary_->CfaAt(one.address);
    const auto is_inside = [&](isa::Register from, int64_t offset) {
      return from == cfa->base && offset - cfa->offset >= begin &&
             offset - cfa->offset < begin + argument.size;
    };
    return cfa && ((one.memory_size != 0 && is_inside(one.memory.base, one.memory.offset)) ||
                   (one.sum.to != isa::kZero && !MovesStack(one) &&
                    is_inside(one.sum.from, one.sum.constant)));
  });
}

bool CodeMap::SetsResult(isa::Register result) const {
  return std::ranges::any_of(instructions_, [&](const auto& found) {
    const Instruction& one = found.second;
    if (!one.only_computes || (one.writes & isa::Only(result)) == 0) return false;
    const Fate fate = FateOf(result, one.end());
    return fate.is_returned && !fate.is_read && !fate.is_passed_on &&
           ((one.writes & isa::Only(isa::kFlags)) == 0 || !FateOf(isa::kFlags, one.end()).is_read);
  });
}

bool CallerReads(Binary& binary, uint64_t address, isa::Register result) {
  constexpr int kMaxSteps = 32;
  return std::ranges::any_of(binary.CallersOf(address), [&](uint64_t at) {
    for (int i = 0; i < kMaxSteps; ++i) {
      const std::optional<Instruction> one = isa::Decode(binary.CodeAt(at), at);
      if (!one) break;
      // A push may only be aligning the stack, and a vector's old value only be merged into.
      const bool merges = isa::IsVector(result) && (one->writes & isa::Only(result)) != 0;
      if ((one->reads & isa::Only(result)) != 0 && !MovesStack(*one) && !merges) return true;
      if ((one->writes & isa::Only(result)) != 0) break;
      if (one->flow == Flow::kJump && one->target) {
        at = *one->target;
      } else if (one->flow == Flow::kNext || one->flow == Flow::kBranch) {
        at = one->end();
      } else {
        break;
      }
    }
    return false;
  });
}

}  // namespace weft::functions
