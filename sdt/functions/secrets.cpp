#include "functions/secrets.h"

#include <algorithm>

#include "abi/secrets.h"

namespace weft::functions {

Secrets::Secrets(probes::ProbeTable& table, std::string_view list) : table_(table) {
  for (const probes::ProbeRef& probe : table.probes()) {
    const abi::ProbeGroup* group = probe.group;
    if (group != nullptr && probe.probe == group->probes.data() && !group->IsHandWritten() &&
        group->kind != abi::GroupKind::kCall) {
      groups_.emplace(abi::SymbolKey(group->Stem()), group);
    }
  }
  while (!list.empty()) {
    const std::string_view entry = list.substr(0, list.find('\0'));
    list.remove_prefix(std::min(list.size(), entry.size() + 1));
    if (const size_t space = entry.find(' '); space != std::string_view::npos && space != 0)
      listed_.emplace(abi::SymbolKey(entry.substr(space + 1)), entry.substr(0, space));
  }
}

bool Secrets::HasProbes(std::string_view symbol) const {
  return groups_.contains(abi::SymbolKey(symbol));
}

bool Secrets::HoldsSecret(abi::TypeKey key, int depth) {
  if (const auto known = holds_secret_.find(key); known != holds_secret_.end())
    return known->second;
  holds_secret_[key] = false;
  const abi::Type& type = table_.TypeOf(key);
  const bool holds = type.kind == abi::TypeKind::kSecret || depth > 200 ||
                     (type.element != 0 && HoldsSecret(type.element, depth + 1)) ||
                     std::ranges::any_of(type.members, [&](auto& member) {
                       return HoldsSecret(member.type, depth + 1);
                     });
  return holds_secret_[key] = holds;
}

void Secrets::Withhold(const abi::Probe& probe, std::span<Value> values) {
  const auto holds = [&](const abi::Argument& argument) { return HoldsSecret(argument.type); };
  const abi::TypeKey secret = table_.AddType({.kind = abi::TypeKind::kSecret});
  const bool holds_any = std::ranges::any_of(probe.arguments, holds);
  for (size_t i = 0; i < values.size(); ++i) {
    Value& value = values[i];
    // A typed prototype can say anything, so a value is trusted only in its own place and size.
    const abi::Argument* same =
        values.size() == probe.arguments.size() ? &probe.arguments[i] : nullptr;
    if (value.type == secret || (same == nullptr && !holds_any)) continue;
    const abi::Type& theirs = table_.TypeOf(same != nullptr ? same->type : secret);
    const abi::Type& ours = table_.TypeOf(value.type);
    if (holds_any &&
        (same == nullptr || (theirs.size != ours.size && ours.kind != abi::TypeKind::kOpaque &&
                             theirs.kind != abi::TypeKind::kOpaque))) {
      value.type = secret;
    } else if (holds(*same) || (has_any() && theirs.kind == abi::TypeKind::kPointer)) {
      // Only the plugin knows which plain pointers may be followed.
      value.type = same->type;
    }
  }
}

void Secrets::Withhold(std::string_view marks, std::span<Value> values) {
  if (marks.find_first_not_of(abi::kNoSecret) == std::string_view::npos) return;
  for (size_t i = 0; i < values.size(); ++i) {
    const char mark = marks.size() == values.size() ? marks[i] : abi::kHoldsSecret;
    if (mark == abi::kNoSecret) continue;
    const bool shows_address = mark == abi::kPointsToSecret &&
                               table_.TypeOf(values[i].type).kind == abi::TypeKind::kPointer;
    values[i].type =
        table_.AddType(shows_address ? abi::Type{.kind = abi::TypeKind::kPointer, .size = 8}
                                     : abi::Type{.kind = abi::TypeKind::kSecret});
  }
}

void Secrets::Withhold(std::string_view symbol, Signature& signature) {
  const uint32_t key = abi::SymbolKey(symbol);
  const std::span<Value> result(signature.result ? &*signature.result : nullptr,
                                signature.result ? 1 : 0);
  for (auto [found, last] = groups_.equal_range(key); found != last; ++found) {
    for (const abi::Probe& probe : found->second->probes) {
      if (probe.role == abi::ProbeRole::kEntry) Withhold(probe, signature.parameters);
      if (probe.role == abi::ProbeRole::kReturn) Withhold(probe, result);
    }
  }
  // A description is finer than the list. Its place tells it from a static of the same name.
  for (auto [found, last] = groups_.equal_range(key); found != last; ++found) {
    const abi::ProbeGroup& group = *found->second;
    const auto has = [&](abi::ProbeRole role) {
      return std::ranges::count(group.probes, role, &abi::Probe::role) != 0;
    };
    if (group.line == signature.line &&
        signature.file.ends_with(group.file.substr(group.file.rfind('/') + 1)) &&
        (result.empty() || has(abi::ProbeRole::kReturn))) {
      return;
    }
  }
  for (auto [found, last] = listed_.equal_range(key); found != last; ++found) {
    const std::string_view marks = found->second;
    Withhold(marks.substr(0, 1), result);
    Withhold(marks.substr(1), signature.parameters);
  }
}

}  // namespace weft::functions
