// What WEFT_SECRET covers, for functions that the compiler plugin has seen. DWARF does not say.
#pragma once

#include <unordered_map>

#include "functions/signature.h"

namespace weft::functions {

class Secrets {
 public:
  // `list` is what the section kSecretsSection holds.
  Secrets(probes::ProbeTable& table, std::string_view list);

  // Gives the values that hold secrets the plugin's types, which leave those out.
  void Withhold(std::string_view symbol, Signature& signature);
  // Whether the file has any, which a plain pointer might then lead to.
  bool has_any() const { return !listed_.empty(); }
  bool HasProbes(std::string_view symbol) const;

 private:
  bool HoldsSecret(abi::TypeKey key, int depth = 0);
  void Withhold(const abi::Probe& probe, std::span<Value> values);
  void Withhold(std::string_view marks, std::span<Value> values);

  probes::ProbeTable& table_;
  // By SymbolKey.
  std::unordered_multimap<uint32_t, const abi::ProbeGroup*> groups_;
  std::unordered_multimap<uint32_t, std::string> listed_;
  std::unordered_map<abi::TypeKey, bool> holds_secret_;
};

}  // namespace weft::functions
