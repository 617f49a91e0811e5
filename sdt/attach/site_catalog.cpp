#include "attach/site_catalog.h"

#include <algorithm>

namespace weft::attach {
namespace {

using functions::Site;
using functions::Target;

static_assert(functions::kMaxWordBytes == kWeftMaxWordBytes &&
              functions::kMaxFetches == kWeftMaxFetches);

constexpr size_t kMaxRemarks = 6;
// Where x86-64 keeps the return address, from the CFA.
constexpr int32_t kFrameOffset = -8;

WeftFetch ToFetch(const isa::Piece& piece) {
  const isa::Operand& from = piece.from;
  return {from.offset,
          static_cast<uint16_t>(piece.offset),
          static_cast<uint16_t>(piece.size),
          from.base,
          from.index,
          from.scale,
          from.in_memory ? uint8_t{kWeftInMemory} : from.first_byte};
}

bool IsSimple(const Site& site, const Target& target) {
  uint32_t next = 0;
  return site.condition == isa::kAlways && site.probe.word_count == site.fetches.size() &&
         site.fetches.size() <= kWeftMaxSimpleWords &&
         (&site != target.sites.data() || std::ranges::none_of(target.sites, &Site::is_loop)) &&
         std::ranges::all_of(site.fetches, [&](const isa::Piece& piece) {
           return piece.offset == 8 * next++ &&
                  piece.from == isa::Operand{.base = piece.from.base, .offset = piece.from.offset};
         });
}

// A function is the same under any name. SDT probes differ even where a linker has folded them.
std::pair<uint64_t, std::string> IdentityOf(const Target& target) {
  if (target.group.kind == abi::GroupKind::kFunction) return {target.ranges[0].begin, ""};
  return {target.sites[0].address, target.group.provider + ":" + target.group.name};
}

// Leaves the entry, as a plain event without a provider.
void Rename(Target& target, const std::string& name) {
  target.group.kind = abi::GroupKind::kEvent;
  target.group.provider.clear();
  target.group.name = name;
  std::erase_if(target.sites, [](const Site& site) {
    return site.probe.role == abi::ProbeRole::kReturn ||
           site.probe.role == abi::ProbeRole::kTailReturn;
  });
  for (Site& site : target.sites) site.probe.role = abi::ProbeRole::kPlain;
}

}  // namespace

EventClass SiteInfo::Describe(const Site& one) const {
  return table->Describe({&target->group, &one.probe});
}

bool SiteInfo::FiltersExits(const EventRule& rule) const {
  const Site exit{.probe = {.role = abi::ProbeRole::kReturn}};
  return !rule.filter.empty() && target->group.kind == abi::GroupKind::kFunction &&
         rule.Matches(Describe(exit));
}

probes::EventFormat SiteInfo::Format(const Site& one, probes::Deref deref) const {
  return probes::MakeEventFormat(*table, {&target->group, &one.probe}, deref);
}

Result<std::vector<Target>> FindTargets(functions::ProbeFile& file, const ProbeSpec& spec,
                                        bool entry_only, std::vector<std::string>& remarks) {
  const std::string& path = file.binary().path();
  WEFT_TRY_VALUE(targets, spec.sdt_provider ? file.FindSdtProbes(*spec.sdt_provider, spec.what)
                                            : file.FindFunctions(spec.what, spec.Provider(path)));
  if (std::ranges::all_of(targets, [](const Target& target) { return target.sites.empty(); }))
    return Fail("cannot probe {} in {}: {}", targets[0].group.name, path, targets[0].why_not);

  std::vector<std::string> lines;
  const auto add = [&](std::string line) {
    if (lines.size() > kMaxRemarks || std::ranges::count(lines, line) == 0)
      lines.push_back(std::move(line));
  };
  std::set<std::string_view> untyped;
  for (const Target& target : targets) {
    const std::string name = target.group.provider + ":" + target.group.name;
    if (target.sites.empty()) add(fmt::format("{} is not probed: {}", name, target.why_not));
    if (!target.sites.empty() && !target.has_types) untyped.insert(target.group.name);
    for (const std::string& remark : target.remarks) {
      if (!entry_only ||
          !(remark.starts_with("retval") || remark.starts_with("some of its returns")))
        add(fmt::format("{}: {}", name, remark));
    }
  }
  const size_t listed = lines.size();
  std::set<std::string_view> probed;
  for (const Target& target : targets) probed.insert(target.group.symbol);
  for (const Target& target : targets) {
    for (const std::string& callee : target.tail_callees) {
      if (entry_only || probed.contains(callee) || lines.size() >= kMaxRemarks) continue;
      const functions::SymbolParts parts = functions::SplitSymbol(callee);
      const bool is_part = parts.kind == functions::SymbolParts::Kind::kPart;
      add(fmt::format(
          "{}:{}: where it ends by jumping to {}{}, its result is seen only if that is probed too",
          target.group.provider, target.group.name, functions::FunctionName(parts.stem),
          is_part ? parts.suffix : ""));
    }
  }
  if (listed > kMaxRemarks) {
    const size_t more = lines.size() - (kMaxRemarks - 1);
    lines.resize(kMaxRemarks - 1);
    lines.push_back(fmt::format("and {} more such remarks, which `tracectl list --attach {}` shows",
                                more, path));
  }
  if (!untyped.empty()) {
    remarks.push_back(fmt::format("{}: the values of {} are not shown: {}", path,
                                  untyped.size() == 1 ? std::string(*untyped.begin())
                                                      : fmt::format("{} functions", untyped.size()),
                                  file.WhyUntyped()));
  }
  std::ranges::move(lines, std::back_inserter(remarks));
  std::erase_if(targets, [](const Target& target) { return target.sites.empty(); });
  return std::move(targets);
}

Result<uint32_t> SiteCatalog::Enter(SiteInfo info, WeftSite entry) {
  const Site& site = *info.site;
  std::vector<WeftFetch> fetches;
  for (const isa::Piece& piece : site.fetches) {
    fetches.push_back(ToFetch(piece));
    if (piece.from.base != isa::kThreadPointer) continue;
    entry.options |= kWeftNeedsThread;
    program_.NeedThreadPointer();  // Without it, the fetch fails and the value is unavailable.
  }
  std::vector<abi::ReadStep> steps = info.Format(site, deref_).steps;
  for (abi::ReadStep& step : steps) {
    if (deref_ == probes::Deref::kNone && (step.options & abi::kVouched) == 0)
      step.kind = abi::ReadKind{kWeftNoRead};
  }
  entry.condition = site.condition;
  entry.words_size = 8 * site.probe.word_count;
  entry.frame_register = site.cfa.base;
  if (site.cfa.base != isa::kZero)
    entry.frame_offset += static_cast<int32_t>(site.cfa.offset) + kFrameOffset;
  if (site.probe.role == abi::ProbeRole::kTailReturn && !site.callee) {
    entry.options |= kWeftIndirectTail;
    const std::vector<functions::Range>& ranges = info.target->ranges;
    for (size_t i = 0; i < std::min(ranges.size(), std::size(entry.inside)); ++i) {
      // A jump to its own start is a call.
      const uint64_t begin = ranges[i].begin + (i == 0 ? 1 : 0);
      entry.inside[i] = {static_cast<int32_t>(begin - site.address),
                         static_cast<uint32_t>(ranges[i].end - begin)};
    }
  }
  if (entry.options == 0 && steps.empty() && IsSimple(site, *info.target))
    entry.options = kWeftSimple;
  WEFT_TRY_VALUE(number, program_.AddSite(entry, fetches, steps));
  sites_.push_back(std::move(info));
  return number;
}

Result<> SiteCatalog::EnterTarget(SiteInfo info, Draft& draft) {
  const Request& request = draft.request;
  ProbeSet& set = *draft.set;
  info.request = &request;
  const functions::Binary& binary = info.file->binary();
  // Just above the frame of its compiled-in probes, so that readers nest the two.
  const int32_t shift =
      info.target->group.kind == abi::GroupKind::kFunction && info.file->IsCompiledIn(*info.target)
          ? 8
          : 0;
  uint32_t entry = 0;
  for (const Site& site : info.target->sites) {
    info.site = &site;
    const bool is_first = &site == info.target->sites.data();
    const auto takes = [&](const EventRule& rule) {
      return rule.Matches(info.Describe(site)) || (is_first && info.FiltersExits(rule));
    };
    if (request.is_hold ? !is_first
        : site.is_loop  ? entry == 0
                        : std::ranges::none_of(*info.rules, takes)) {
      continue;
    }
    const uint8_t options = (site.is_loop ? kWeftLoop : 0) | (request.is_hold ? kWeftHold : 0);
    WEFT_TRY_VALUE(number,
                   Enter(info, {.other = entry, .options = options, .frame_offset = shift}));
    if (is_first) entry = number;
    const uint64_t offset = binary.FileOffset(site.address).value_or(0);
    const auto [place, is_new] = draft.by_offset.try_emplace(offset, set.probes.size());
    uint32_t last = is_new ? 0 : set.probes[place->second].site;
    int length = 1;
    for (; last != 0 && program_.site(last).next != 0; ++length) last = program_.site(last).next;
    if (!is_new && length < kWeftMaxSitesAtOnce) {
      program_.site(last).next = number;
      continue;
    }
    // The program runs only so many at once, but the kernel takes any number of probes at an
    // offset.
    place->second = set.probes.size();
    set.probes.push_back(
        {offset, site.semaphore != 0 ? binary.FileOffset(site.semaphore).value_or(0) : 0, number});
  }
  return {};
}

Result<> SiteCatalog::EnterFollowed(SiteInfo info, bool is_callee, Draft& draft) {
  static const auto kEverything = std::make_shared<const std::vector<EventRule>>(1);
  const Target& target = *info.target;
  Claims& claims = draft.file.claims[target.ranges[0].begin];
  if (is_callee) {
    if (std::ranges::count(claims, &draft.request, &Claims::value_type::first) != 0) return {};
    info.rivals = &claims;
  } else if (std::ranges::none_of(target.sites, [&](const Site& site) {
               return !site.is_loop && std::ranges::any_of(*info.rules, [&](const EventRule& rule) {
                 return rule.Matches(info.Describe(site));
               });
             })) {
    return {};
  }
  claims.emplace(is_callee ? claims.end() : claims.begin(), &draft.request, &target);
  for (const Site& site : target.sites) {
    if (site.callee.value_or(0) != 0) draft.set->callees.push_back(*site.callee);
  }
  info.rules = kEverything;
  return EnterTarget(std::move(info), draft);
}

std::shared_ptr<ProbeSet> SiteCatalog::Finish(Draft draft) const {
  ProbeSet& set = *draft.set;
  for (const Probe& probe : set.probes) {
    if (probe.semaphore != 0 && set.binary->IsMappedTwice(probe.semaphore))
      set.shadowed_semaphore = probe.semaphore;
  }
  // Exits come first, so that no call is seen to begin whose end cannot be.
  std::ranges::partition(set.probes, [&](const Probe& probe) {
    return Find(probe.site)->site->probe.role != abi::ProbeRole::kEntry;
  });
  return std::move(draft.set);
}

Result<std::shared_ptr<ProbeSet>> SiteCatalog::Plan(const Request& request, FoundFile found,
                                                    std::vector<std::string>& remarks) {
  File& file = files_[functions::FileStamp::Of(fmt::format("/proc/self/fd/{}", found.fd.get()))];
  if (!file.planned.insert(&request).second) return nullptr;
  if (!file.probes) {
    WEFT_TRY_VALUE(opened,
                   functions::ProbeFile::Open(std::move(found.fd), found.path, found.root, deref_));
    file.probes = std::move(opened);
  }
  std::vector<Target> targets;
  if (request.is_hold) {
    // Its types would only take time to read.
    WEFT_TRY_VALUE(found_targets, file.probes->FindFunctions(request.spec.what + "(void)", ""));
    targets = std::move(found_targets);
  } else {
    WEFT_TRY_VALUE(found_targets,
                   FindTargets(*file.probes, request.spec, !request.event_name.empty(), remarks));
    targets = std::move(found_targets);
  }

  Draft draft{request, file,
              std::make_shared<ProbeSet>(ProbeSet{found.path, &file.probes->binary()})};
  const auto rules = std::make_shared<const std::vector<EventRule>>(request.rules);
  for (Target& target : targets) {
    if (target.sites.empty()) continue;
    if (!request.event_name.empty()) {
      Rename(target, request.event_name);
    } else if (request.is_shared && !file.taken.insert(IdentityOf(target)).second) {
      continue;
    }
    const bool follows =
        !callee_provider_.empty() && target.group.kind == abi::GroupKind::kFunction;
    SiteInfo info{file.probes.get(), &file.probes->table(),
                  std::make_shared<Target>(std::move(target)), nullptr, rules};
    WEFT_TRY(follows ? EnterFollowed(std::move(info), false, draft)
                     : EnterTarget(std::move(info), draft));
  }
  return Finish(std::move(draft));
}

Result<std::shared_ptr<ProbeSet>> SiteCatalog::PlanCallees(const Request& request,
                                                           const functions::Binary& binary,
                                                           std::vector<uint32_t> keys) {
  File& file = std::ranges::find_if(files_, [&](const auto& one) {
                 return one.second.probes && &one.second.probes->binary() == &binary;
               })->second;
  Draft draft{request, file, std::make_shared<ProbeSet>(ProbeSet{binary.path(), &binary})};
  std::vector<uint32_t>& pending = draft.set->callees = std::move(keys);
  for (std::set<uint32_t> seen; !pending.empty();) {
    const uint32_t key = pending.back();
    pending.pop_back();
    if (!seen.insert(key).second) continue;
    for (Target& target : file.probes->FindCallees(key, callee_provider_)) {
      if (target.sites.empty()) continue;
      WEFT_TRY(EnterFollowed(
          {file.probes.get(), &file.probes->table(), std::make_shared<Target>(std::move(target))},
          true, draft));
    }
  }
  return Finish(std::move(draft));
}

Result<std::shared_ptr<ProbeSet>> SiteCatalog::PlanRelocationHold(const ProbeSet& waiting) {
  auto set = std::make_shared<ProbeSet>(ProbeSet{waiting.path, waiting.binary});
  const uint64_t address = waiting.binary->InitAddress();
  if (address == 0) return set;
  SiteInfo info = *Find(waiting.probes[0].site);
  info.target = std::make_shared<Target>(Target{.sites = {{.address = address}}});
  info.site = info.target->sites.data();
  info.rules = std::make_shared<const std::vector<EventRule>>();
  WEFT_TRY_VALUE(number, Enter(std::move(info), {.options = kWeftHold}));
  set->probes.push_back({waiting.binary->FileOffset(address).value_or(0), 0, number});
  return set;
}

void SiteCatalog::Forget(const Request& request) {
  for (auto& [identity, file] : files_) {
    file.planned.erase(&request);
    for (auto& [address, claims] : file.claims)
      std::erase_if(claims, [&](const auto& claim) { return claim.first == &request; });
  }
}

}  // namespace weft::attach
