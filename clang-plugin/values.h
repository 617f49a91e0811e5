#pragma once

#include <llvm/ADT/StringMap.h>

#include <vector>

#include "clang-plugin/type_table.h"
#include "llvm-pass/probe_spec.h"

namespace weft::plugin {

// Collects the values of one probe.
class ValueList {
 public:
  explicit ValueList(TypeTable& types) : types_(types) {}

  // A value of `size` bytes, made of `pieces`.
  void AddInWords(std::string name, clang::QualType type, abi::TypeKey key, uint64_t size,
                  std::vector<pass::Piece> pieces);
  // A value at the address `source`, which is certain to be readable.
  void AddByAddress(std::string name, clang::QualType type, abi::TypeKey key, uint32_t source);
  void AddUnavailable(std::string name, clang::QualType type);

  std::vector<pass::ValueSpec> Take() { return std::move(values_); }

 private:
  // Returns null if the value gets no words.
  pass::ValueSpec* Add(std::string name, clang::QualType type, abi::TypeKey key, uint64_t words);

  TypeTable& types_;
  std::vector<pass::ValueSpec> values_;
  llvm::StringMap<int> uses_;  // Of each name.
  uint64_t word_count_ = 0;
};

}  // namespace weft::plugin
