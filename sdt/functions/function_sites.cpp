#include "functions/function_sites.h"

#include <algorithm>

#include "functions/pieces.h"
#include "functions/value_tracker.h"

namespace weft::functions {
namespace {

using isa::Cost;
using isa::Flow;
using isa::Instruction;
using isa::kMachine;
using isa::Placement;

// Values as they can be read at one instruction.
struct View {
  const Instruction* at = nullptr;
  Cfa cfa{};
  std::vector<Placement> places;
  size_t missing = 0;  // Bytes.
};

// Where what is in `places` when `then` holds can be read when `now` does.
std::optional<View> Relocate(const Instruction& at, std::span<const Placement> places,
                             const ValueTracker& then, const ValueTracker& now) {
  const std::optional<isa::Operand> cfa = now.StackAt(0);
  if (!cfa) return std::nullopt;
  View view{&at, {cfa->base, cfa->offset}};
  for (const Placement& place : places) {
    std::vector<isa::Piece>& pieces =
        view.places.emplace_back(Placement{place.is_by_address}).pieces;
    for (const isa::Piece& piece : place.pieces) {
      if (piece.from.base == isa::kZero) {
        pieces.push_back(piece);
      } else if (piece.from.in_memory) {
        pieces.push_back(
            {piece.offset, piece.size, *now.StackAt(piece.from.offset - kMachine.entry_cfa)});
      } else {
        isa::Operand hint = piece.from;
        for (uint32_t i = 0; i < piece.size; ++i) {
          const auto found = now.Find(then.IdOf(piece.from.base, piece.from.first_byte + i), hint);
          if (found) AddByte(pieces, piece.offset + i, *found);
          view.missing += found ? 0 : 1;
          hint = Advanced(found.value_or(hint), 1);
        }
      }
    }
  }
  return view;
}

// Empty if it is unknown.
std::string_view CalleeSymbol(Binary& binary, uint64_t address) {
  if (const std::span<const Symbol> named = binary.FunctionsAt(address); !named.empty())
    return named[0].name;
  const std::optional<uint64_t> slot = isa::SlotOfStub(binary.CodeAt(address), address);
  return slot ? binary.ImportAt(*slot) : "";
}

class Placer {
 public:
  Placer(Binary& binary, const CodeMap& code, const Signature& signature, const SdtPlaces& sdt,
         probes::ProbeTable& table, Target& target)
      : binary_(binary),
        code_(code),
        signature_(signature),
        sdt_(sdt),
        table_(table),
        target_(target) {}

  void Place() {
    if (!PlaceEntry()) return;
    for (const uint64_t address : code_.loops_to_entry()) {
      const Instruction& jump = *code_.At(address);
      if (!CanProbe(jump)) {
        target_.why_not = "it jumps to its own start in a way that cannot be told from a call";
        return target_.sites.clear();
      }
      target_.sites.push_back({.address = address,
                               .condition = jump.condition.value_or(isa::kAlways),
                               .is_emulated = true,
                               .is_loop = true});
    }
    if (signature_.result) result_ = ProvenResult();
    bool misses_exits = code_.is_partial();
    for (const uint64_t address : code_.exits()) {
      const Instruction& exit = *code_.At(address);
      misses_exits |= !(exit.flow == Flow::kReturn ? PlaceReturn(exit) : PlaceTailCall(exit));
    }
    if (misses_exits) target_.remarks.emplace_back("some of its returns cannot be probed");
    Remark(in_vectors_, "in floating-point registers, which BPF cannot read");
    Remark(lost_, "not to be found for certain in the code as it was compiled");
    Remark(without_room_, kNoRoomRemark);
  }

 private:
  static bool CanProbe(const Instruction& one) {
    return one.cost != Cost::kRefused && (one.flow != Flow::kBranch || one.condition);
  }

  void Remark(const std::vector<std::string>& names, std::string_view why) {
    if (!names.empty()) target_.remarks.push_back(RemarkOn(names, why));
  }

  void Add(Site& site, const Value& value, const Placement& usual, const Placement& place) {
    const Added added = AddValue(site, value, place, table_);
    if (added == Added::kWhole || value.name == "this") return;
    using Kind = isa::Layout::Kind;
    const bool is_vector =
        std::ranges::any_of(usual.pieces,
                            [](auto& piece) { return isa::IsVector(piece.from.base); }) ||
        (value.layout.leaves.size() == 1 && value.layout.leaves[0].kind != Kind::kInteger);
    std::vector<std::string>& names = added == Added::kNoRoom ? without_room_
                                      : is_vector             ? in_vectors_
                                                              : lost_;
    if (std::ranges::count(names, value.name) == 0) names.push_back(value.name);
  }

  Site& AddSite(const View& view, abi::ProbeRole role) {
    // The kernel takes two probes at one address only if they name the same semaphore.
    const auto shared = sdt_.find(view.at->address);
    return target_.sites.emplace_back(Site{.address = view.at->address,
                                           .semaphore = shared != sdt_.end() ? shared->second : 0,
                                           .is_emulated = view.at->cost == Cost::kEmulated,
                                           .cfa = view.cfa,
                                           .probe = {.role = role}});
  }

  // The instruction near the start that shows the most, and of those the cheapest.
  bool PlaceEntry() {
    std::vector<Placement> places;
    places.reserve(signature_.parameters.size());
    for (const Value& parameter : signature_.parameters) places.push_back(parameter.place);
    const ValueTracker start(EntryCfa());
    ValueTracker now = start;
    std::optional<View> best;
    bool has_frame = false;
    const Instruction* previous = nullptr;
    for (const Instruction* one : code_.FirstRun()) {
      if (best && previous != nullptr && sdt_.contains(previous->address)) break;
      // An indirect jump could lead to anything but the making of the frame.
      const bool builds_frame = one->sum.to == kMachine.stack_pointer;
      const bool spills =
          previous != nullptr && previous->copy.from != isa::kZero && previous->stores;
      if (best && code_.has_indirect_jumps() && !builds_frame && !(has_frame && spills)) {
        if (!now.Step(*one)) break;
        previous = one;
        continue;
      }
      const bool may_be_better = !best || (one->cost == Cost::kEmulated) ||
                                 (best->missing != 0 && previous->copy.size != 0);
      if (one->cost != Cost::kRefused && may_be_better) {
        std::optional<View> view = Relocate(*one, places, start, now);
        if (view && (!best || std::pair(view->missing, one->cost) <
                                  std::pair(best->missing, best->at->cost)))
          best = std::move(view);
      }
      if ((best && best->missing == 0 && best->at->cost == Cost::kEmulated) || !now.Step(*one))
        break;
      has_frame |= builds_frame;
      previous = one;
    }
    if (!best) {
      target_.why_not = "the kernel cannot probe the instructions that it starts with";
      return false;
    }
    Site& site = AddSite(*best, abi::ProbeRole::kEntry);
    for (size_t i = 0; i < places.size(); ++i)
      Add(site, signature_.parameters[i], places[i], best->places[i]);
    return true;
  }

  Placement ProvenResult() {
    const Placement& place = signature_.result->place;
    const bool is_there = !signature_.doubts_result ||
                          std::ranges::all_of(place.pieces, [&](const isa::Piece& piece) {
                            return code_.SetsResult(piece.from.base) ||
                                   CallerReads(binary_, code_.entry().address, piece.from.base);
                          });
    return is_there ? place : Placement();
  }

  bool PlaceReturn(const Instruction& exit) {
    std::vector<const Instruction*> run = code_.LastRun(exit.address);
    // In place of a return that the kernel refuses, the instruction before it is the surest.
    if (exit.cost == Cost::kRefused && run.size() > 2) run.erase(run.begin(), run.end() - 2);
    const std::optional<Cfa> first_cfa =
        run.size() > 1 ? binary_.CfaAt(run[0]->address) : std::nullopt;
    if (!first_cfa || first_cfa->base == isa::kZero) run = {&exit};
    ValueTracker now(run.size() > 1 ? *first_cfa : EntryCfa());
    // The cheap instructions after which nothing happens but the return.
    std::vector<std::pair<const Instruction*, ValueTracker>> cheap;
    for (const Instruction* one : std::span(run).first(run.size() - 1)) {
      const bool will_do =
          one->cost == Cost::kEmulated || (exit.cost == Cost::kRefused && CanProbe(*one));
      if (will_do && one->address >= target_.sites[0].address) cheap.emplace_back(one, now);
      if (one->flow == Flow::kNext &&
          (!now.Step(*one) || one->stores || sdt_.contains(one->address)))
        cheap.clear();
    }
    now.Settle(EntryCfa());
    std::optional<View> best =
        exit.cost != Cost::kRefused ? Relocate(exit, {&result_, 1}, now, now) : std::nullopt;
    for (const auto& [one, then] : cheap) {
      std::optional<View> view = Relocate(*one, {&result_, 1}, now, then);
      // Where the return itself is as cheap, only more of the result is a reason to leave it.
      const size_t margin = exit.cost == Cost::kEmulated ? 1 : 0;
      if (view && (!best || view->missing + margin <= best->missing)) best = std::move(view);
    }
    if (!best) return false;
    Site& site = AddSite(*best, abi::ProbeRole::kReturn);
    if (best->at->flow == Flow::kBranch) site.condition = ~*best->at->condition;
    if (signature_.result) Add(site, *signature_.result, result_, best->places[0]);
    return true;
  }

  bool PlaceTailCall(const Instruction& jump) {
    if (!CanProbe(jump) || jump.through.base == isa::kThreadPointer) return false;
    Site& site = AddSite({&jump, EntryCfa()}, abi::ProbeRole::kTailReturn);
    site.condition = jump.condition.value_or(isa::kAlways);
    const std::string_view imported = jump.through.base == kMachine.program_counter
                                          ? binary_.ImportAt(jump.address + jump.through.offset)
                                          : "";
    const std::string_view callee = jump.target ? CalleeSymbol(binary_, *jump.target) : imported;
    if (!callee.empty() && signature_.result) target_.tail_callees.emplace(callee);
    if (jump.target) {
      site.callee = CalleeKey(binary_, *jump.target);
    } else if (!imported.empty()) {
      site.callee = abi::SymbolKey(imported);
    } else {
      site.fetches = {{0, 8, jump.through}};
      site.probe.word_count = 1;
    }
    return true;
  }

  Binary& binary_;
  const CodeMap& code_;
  const Signature& signature_;
  const SdtPlaces& sdt_;
  probes::ProbeTable& table_;
  Target& target_;
  Placement result_;
  std::vector<std::string> in_vectors_;
  std::vector<std::string> lost_;
  std::vector<std::string> without_room_;
};

}  // namespace

uint32_t CalleeKey(Binary& binary, uint64_t address) {
  const std::string_view symbol = CalleeSymbol(binary, address);
  return symbol.empty() ? 0 : abi::SymbolKey(symbol);
}

void PlaceFunctionSites(Binary& binary, const CodeMap& code, const Signature& signature,
                        const SdtPlaces& sdt, probes::ProbeTable& table, Target& target) {
  target.ranges = code.ranges();
  Placer(binary, code, signature, sdt, table, target).Place();
}

}  // namespace weft::functions
