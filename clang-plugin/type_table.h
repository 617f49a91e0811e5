// Describes Clang's types in the terms of abi/descriptors.h. It never instantiates a template.
#pragma once

#include <clang/AST/ASTContext.h>

#include <map>

#include "abi/descriptors.h"

namespace weft::plugin {

// How many pointers in a row can be followed. Since each one takes a hop, descriptions have no
// cycles.
inline constexpr int kMaxHops = 3;

class TypeTable {
 public:
  explicit TypeTable(clang::ASTContext& context) : context_(context) {}

  // `complete` says that it is an object of just this type, whose virtual bases can be found.
  abi::TypeKey Describe(clang::QualType type, int hops, bool complete = true);
  abi::TypeKey DescribePointer(clang::QualType pointee, abi::PointerUse use, int hops);
  // Elements elsewhere. The caller says where the pointer and the extent are.
  abi::Type Sequence(clang::QualType element, abi::Extent extent, uint64_t size, int hops);
  abi::TypeKey Add(abi::Type type);

  const abi::Type& Get(abi::TypeKey key) const { return types_.at(key); }
  // Whether the value's own bytes hold a secret.
  bool HoldsSecret(abi::TypeKey key) const { return reaches_.lookup(key).holds_secret; }
  // Whether they do, or anything that is read to show it.
  bool LeadsToSecret(abi::TypeKey key) const { return reaches_.lookup(key).leads_to_secret; }
  // How many pointers in a row are followed to show it.
  uint32_t ReadDepth(abi::TypeKey key) const { return reaches_.lookup(key).read_depth; }
  const std::map<abi::TypeKey, abi::Type>& all() const { return types_; }
  uint32_t PointerSize() const { return context_.getTypeSize(context_.VoidPtrTy) / 8; }
  clang::ASTContext& context() const { return context_; }

 private:
  // Kept for each type, since one that is used twice at each level has too many paths to walk.
  struct Reach {
    uint32_t read_depth = 0;
    bool holds_secret = false;
    bool leads_to_secret = false;
  };

  bool HasLayout(clang::QualType type);
  int Nesting(clang::QualType type, int room);
  abi::TypeKey DescribeAnew(clang::QualType type, int hops, bool complete);
  abi::Type DescribeScalar(clang::QualType type);
  abi::Type DescribeRecord(const clang::RecordDecl& record, int hops, bool complete);
  abi::Type ArrayOf(clang::QualType element, uint64_t count, int hops);
  void AddMembers(abi::Type& type, const clang::RecordDecl& record, uint64_t bit_offset, int hops,
                  const clang::RecordDecl* base);

  clang::ASTContext& context_;
  std::map<abi::TypeKey, abi::Type> types_;
  llvm::DenseMap<abi::TypeKey, Reach> reaches_;
  llvm::DenseMap<const clang::RecordDecl*, int> nestings_;
  llvm::DenseMap<std::pair<void*, int>, abi::TypeKey> known_;
};

// char or char8_t: signed and unsigned char are bytes.
bool IsTextCharacter(clang::QualType type);

}  // namespace weft::plugin
