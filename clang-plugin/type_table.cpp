#include "clang-plugin/type_table.h"

#include <clang/AST/DeclCXX.h>
#include <clang/AST/RecordLayout.h>
#include <llvm/Support/xxhash.h>

#include "abi/descriptor_encoding.h"
#include "clang-plugin/annotations.h"
#include "clang-plugin/clang_version.h"
#include "clang-plugin/library_types.h"

namespace weft::plugin {
namespace {

using abi::PointerUse;
using abi::TypeKind;

constexpr size_t kMaxMembers = 64;
constexpr size_t kMaxLabels = 4096;
// Laying out or describing a class takes the compiler's stack for each level of members and bases.
constexpr int kMaxNesting = 512;

// What a member stands for: itself, or in a lambda the variable that it captures. Null for `this`.
const clang::ValueDecl* DeclarationOf(const clang::FieldDecl& field) {
  const auto* closure = llvm::dyn_cast<clang::CXXRecordDecl>(field.getParent());
  if (closure == nullptr || !closure->isLambda() ||
      field.getFieldIndex() >= closure->capture_size()) {
    return &field;
  }
  const clang::LambdaCapture& capture = closure->captures_begin()[field.getFieldIndex()];
  return capture.capturesVariable() ? capture.getCapturedVar() : nullptr;
}

}  // namespace

bool IsTextCharacter(clang::QualType type) {
  return type->isSpecificBuiltinType(clang::BuiltinType::Char_S) ||
         type->isSpecificBuiltinType(clang::BuiltinType::Char_U) || type->isChar8Type();
}

abi::TypeKey TypeTable::Add(abi::Type type) {
  type.key = 0;
  const abi::TypeKey key = llvm::xxh3_64bits(abi::Encoder::Encode(type)) | 1;
  type.key = key;
  const bool is_secret = type.kind == TypeKind::kSecret;
  const bool indirect = type.kind == TypeKind::kPointer || type.kind == TypeKind::kSequence;
  Reach reach{ReadDepth(type.element), is_secret || (!indirect && HoldsSecret(type.element)),
              is_secret || LeadsToSecret(type.element)};
  for (const abi::Member& member : type.members) {
    reach.read_depth = std::max(reach.read_depth, ReadDepth(member.type));
    reach.holds_secret |= HoldsSecret(member.type);
    reach.leads_to_secret |= LeadsToSecret(member.type);
  }
  if (type.kind == TypeKind::kSequence || type.kind == TypeKind::kShortString ||
      (type.kind == TypeKind::kPointer && type.element != 0)) {
    ++reach.read_depth;
  }
  reaches_[key] = reach;
  types_.try_emplace(key, std::move(type));
  return key;
}

// The levels of classes within it. Above kMaxNesting if that takes more than `room` to find out.
int TypeTable::Nesting(clang::QualType type, int room) {
  const clang::RecordDecl* record = type->getBaseElementTypeUnsafe()->getAsRecordDecl();
  if (record != nullptr) record = record->getDefinition();
  if (record == nullptr) return 0;
  if (const int known = nestings_.lookup(record)) return known;
  if (room == 0) return kMaxNesting + 1;
  int inner = 0;
  const auto enter = [&](clang::QualType part) {
    if (inner <= kMaxNesting) inner = std::max(inner, Nesting(part, room - 1));
  };
  for (const clang::FieldDecl* field : record->fields()) enter(field->getType());
  if (const auto* derived = llvm::dyn_cast<clang::CXXRecordDecl>(record)) {
    for (const clang::CXXBaseSpecifier& base : derived->bases()) enter(base.getType());
  }
  if (inner <= kMaxNesting) nestings_[record] = inner + 1;
  return inner + 1;
}

bool TypeTable::HasLayout(clang::QualType type) {
  const clang::TagDecl* tag = type->getBaseElementTypeUnsafe()->getAsTagDecl();
  return !type->isIncompleteType() && !type->isFunctionType() && !type->isSizelessType() &&
         type->isConstantSizeType() && (tag == nullptr || !tag->isInvalidDecl()) &&
         Nesting(type, kMaxNesting) <= kMaxNesting;
}

abi::TypeKey TypeTable::Describe(clang::QualType type, int hops, bool complete) {
  // By the type as written, since a typedef can be secret.
  const std::pair<void*, int> request(type.getAsOpaquePtr(), 2 * hops + (complete ? 1 : 0));
  if (const abi::TypeKey key = known_.lookup(request)) return key;
  const abi::TypeKey key = DescribeAnew(type, hops, complete);
  return known_[request] = key;
}

abi::TypeKey TypeTable::DescribeAnew(clang::QualType type, int hops, bool complete) {
  if (IsSecretType(type)) return Add({.kind = TypeKind::kSecret});
  if (type->isReferenceType()) {
    return DescribePointer(type->getPointeeType(), PointerUse::kReference, hops);
  }
  if (!HasLayout(type)) return Add({});
  if (type->isPointerType()) {
    const clang::QualType pointee = type->getPointeeType();
    const bool is_text = IsTextCharacter(pointee) && pointee.isConstQualified();
    return DescribePointer(pointee, is_text ? PointerUse::kText : PointerUse::kPlain, hops);
  }
  if (const auto* atomic = type->getAs<clang::AtomicType>())
    return Describe(atomic->getValueType(), hops);

  abi::Type described;
  if (const clang::ConstantArrayType* array = context_.getAsConstantArrayType(type)) {
    described = ArrayOf(array->getElementType(), array->getZExtSize(), hops);
  } else if (const auto* vector = type->getAs<clang::VectorType>();
             vector && !type->isExtVectorBoolType()) {
    described = ArrayOf(vector->getElementType(), vector->getNumElements(), hops);
    described.is_text = false;
  } else if (const auto* complex = type->getAs<clang::ComplexType>()) {
    const abi::TypeKey part = Describe(complex->getElementType(), hops);
    described.kind = TypeKind::kStruct;
    described.members = {{"real", part},
                         {"imag", part, context_.getTypeSize(complex->getElementType())}};
  } else if (const clang::RecordDecl* record = type->getAsRecordDecl()) {
    if (const abi::TypeKey library = DescribeLibraryType(*this, *record->getDefinition(), hops)) {
      return library;
    }
    described = DescribeRecord(*record->getDefinition(), hops, complete);
  } else {
    described = DescribeScalar(type);
  }
  described.size = context_.getTypeSizeInChars(type).getQuantity();
  return Add(std::move(described));
}

abi::Type TypeTable::DescribeScalar(clang::QualType type) {
  const bool is_signed = type->isSignedIntegerOrEnumerationType();
  if (type->isBooleanType()) return {.kind = TypeKind::kBool};
  if (IsTextCharacter(type)) return {.kind = TypeKind::kChar, .detail = is_signed};
  if (const auto* enumeration = type->getAs<clang::EnumType>();
      enumeration && context_.getTypeSize(type) <= 64) {
    abi::Type described{.kind = TypeKind::kEnum, .detail = is_signed};
    for (const clang::EnumConstantDecl* label : enumeration->getDecl()->enumerators()) {
      if (described.members.size() == kMaxLabels) break;
      const llvm::APSInt& value = label->getInitVal();
      described.members.push_back(
          {label->getNameAsString(), 0, value.extOrTrunc(64).getZExtValue()});
    }
    if (!described.members.empty()) return described;
  }
  if ((type->isIntegralOrEnumerationType() || type->isMemberDataPointerType()) &&
      context_.getTypeSize(type) <= 128) {
    // `count` is a _BitInt's width: the bits above it are unspecified.
    return {.kind = is_signed || type->isMemberDataPointerType() ? TypeKind::kSigned
                                                                 : TypeKind::kUnsigned,
            .count = type->isBitIntType() ? context_.getIntWidth(type) : 0};
  }
  if (type->isRealFloatingType()) {
    const llvm::fltSemantics* semantics = &context_.getFloatTypeSemantics(type);
    abi::FloatFormat format = abi::FloatFormat::kIeee;
    if (semantics == &llvm::APFloat::x87DoubleExtended()) format = abi::FloatFormat::kX87;
    if (semantics == &llvm::APFloat::BFloat()) format = abi::FloatFormat::kBfloat;
    return {.kind = TypeKind::kFloat, .detail = static_cast<uint8_t>(format)};
  }
  if (type->isNullPtrType() || type->isBlockPointerType()) return {.kind = TypeKind::kPointer};
  if (type->isMemberFunctionPointerType()) {
    return {
        .kind = TypeKind::kStruct,
        .members = {{"function", Describe(context_.VoidPtrTy, 0)},
                    {"adjustment", Describe(context_.getPointerDiffType(), 0), 8 * PointerSize()}}};
  }
  return {};
}

abi::TypeKey TypeTable::DescribePointer(clang::QualType pointee, PointerUse use, int hops) {
  abi::Type pointer{
      .kind = TypeKind::kPointer, .detail = static_cast<uint8_t>(use), .size = PointerSize()};
  // Reading a device's register can change it.
  bool follow = hops > 0 && HasLayout(pointee) && !pointee.isVolatileQualified() &&
                pointee.getAddressSpace() == clang::LangAS::Default;
  if (use == PointerUse::kPlain && !IsTextCharacter(pointee)) {
    follow = follow && pointee->isRecordType() && hops >= kMaxHops - 1;
  }
  if (follow) pointer.element = Describe(pointee, hops - 1, false);
  const bool secret =
      follow ? Get(pointer.element).kind == TypeKind::kSecret : IsSecretType(pointee);
  if (secret && use != PointerUse::kPlain) return Add({.kind = TypeKind::kSecret});
  if (!follow || secret || Get(pointer.element).kind == TypeKind::kOpaque) {
    pointer = {.kind = TypeKind::kPointer, .size = PointerSize()};
  }
  return Add(std::move(pointer));
}

abi::Type TypeTable::Sequence(clang::QualType element, abi::Extent extent, uint64_t size,
                              int hops) {
  if (IsSecretType(element)) return {.kind = TypeKind::kSecret};
  if (hops == 0 || !HasLayout(element) || element.isVolatileQualified()) return {.size = size};
  abi::Type sequence{.kind = TypeKind::kSequence,
                     .detail = static_cast<uint8_t>(extent),
                     .is_text = IsTextCharacter(element),
                     .size = size,
                     .element = Describe(element, hops - 1)};
  sequence.stride = context_.getTypeSizeInChars(element).getQuantity();
  return sequence;
}

abi::Type TypeTable::ArrayOf(clang::QualType element, uint64_t count, int hops) {
  return {.kind = TypeKind::kArray,
          .is_text = IsTextCharacter(element),
          .element = Describe(element, hops),
          .count = count,
          .stride = static_cast<uint64_t>(context_.getTypeSizeInChars(element).getQuantity())};
}

// The members of bases and of unnamed structs and unions count as the class's own, as in the
// source.
void TypeTable::AddMembers(abi::Type& type, const clang::RecordDecl& record, uint64_t bit_offset,
                           int hops, const clang::RecordDecl* base) {
  const auto add = [&](abi::Member member) {
    const auto same_name = [&](const abi::Member& other) { return other.name == member.name; };
    if (base != nullptr && llvm::any_of(type.members, same_name)) {
      member.name = base->getNameAsString() + "::" + member.name;
    }
    // The one past the limit stands for all the rest, and must keep any secret among them.
    if (type.members.size() <= kMaxMembers) {
      type.members.push_back(std::move(member));
    } else if (HoldsSecret(member.type)) {
      type.members.back().type = member.type;
    }
  };
  if (base != nullptr) {
    const abi::TypeKey whole = IsSecretType(TypeOfRecord(*base))
                                   ? Add({.kind = TypeKind::kSecret})
                                   : DescribeLibraryType(*this, record, hops);
    if (whole != 0) return add({record.getNameAsString(), whole, bit_offset});
  }
  const clang::ASTRecordLayout& layout = context_.getASTRecordLayout(&record);
  const size_t first = type.members.size();
  if (const auto* derived = llvm::dyn_cast<clang::CXXRecordDecl>(&record)) {
    for (const clang::CXXBaseSpecifier& specifier : derived->bases()) {
      const clang::CXXRecordDecl* parent = specifier.getType()->getAsCXXRecordDecl();
      if (specifier.isVirtual() || parent->isEmpty()) continue;
      AddMembers(type, *parent, bit_offset + context_.toBits(layout.getBaseClassOffset(parent)),
                 hops, parent);
    }
  }
  // Which member of a union is in use is unknown, so none of its pointers is followed.
  if (record.isUnion()) hops = 0;
  for (const clang::FieldDecl* field : record.fields()) {
    const uint64_t offset = bit_offset + layout.getFieldOffset(field->getFieldIndex());
    if (field->isUnnamedBitField()) continue;
    const clang::ValueDecl* declaration = DeclarationOf(*field);
    const bool secret = declaration != nullptr && HasAnnotation(*declaration, kSecretAnnotation);
    if (field->isAnonymousStructOrUnion() && !secret) {
      AddMembers(type, *field->getType()->getAsRecordDecl(), offset, hops, nullptr);
      continue;
    }
    // A member hides one of a base, which then goes by its longer name.
    const std::string name = declaration != nullptr ? declaration->getNameAsString() : "this";
    for (abi::Member& hidden : llvm::drop_begin(type.members, first)) {
      if (hidden.name == name) hidden.name = "base::" + name;
    }
    add({name, secret ? Add({.kind = TypeKind::kSecret}) : Describe(field->getType(), hops), offset,
         field->isBitField() ? BitWidth(*field) : 0});
  }
  // All members of a union are the same bytes.
  const auto own = llvm::drop_begin(type.members, first);
  if (record.isUnion() &&
      llvm::any_of(own, [&](auto& member) { return HoldsSecret(member.type); })) {
    for (abi::Member& member : own) member.type = Add({.kind = TypeKind::kSecret});
  }
}

abi::Type TypeTable::DescribeRecord(const clang::RecordDecl& record, int hops, bool complete) {
  abi::Type type{.kind = record.isUnion() ? TypeKind::kUnion : TypeKind::kStruct};
  if (const auto* derived = llvm::dyn_cast<clang::CXXRecordDecl>(&record)) {
    for (const clang::CXXBaseSpecifier& specifier : derived->vbases()) {
      const clang::CXXRecordDecl* base = specifier.getType()->getAsCXXRecordDecl();
      if (base->isEmpty()) continue;
      if (complete || derived->isEffectivelyFinal()) {
        const clang::CharUnits offset =
            context_.getASTRecordLayout(derived).getVBaseClassOffset(base);
        AddMembers(type, *base, context_.toBits(offset), hops, base);
      } else {
        type.members.push_back({base->getNameAsString(), Add({})});
      }
    }
  }
  AddMembers(type, record, 0, hops, nullptr);
  if (type.members.size() > kMaxMembers) {
    const bool secret = llvm::any_of(llvm::drop_begin(type.members, kMaxMembers),
                                     [&](auto& member) { return HoldsSecret(member.type); });
    type.members.resize(kMaxMembers);
    type.members.push_back({"more", Add({.kind = secret ? TypeKind::kSecret : TypeKind::kOpaque})});
  }
  return type;
}

}  // namespace weft::plugin
