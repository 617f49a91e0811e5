#include "clang-plugin/library_types.h"

#include <clang/AST/DeclTemplate.h>
#include <clang/AST/RecordLayout.h>

#include <numeric>

#include "abi/library_layouts.h"

namespace weft::plugin {
namespace {

using abi::Extent;
using abi::TypeKind;
using abi::library::Names;
using abi::library::Shape;

struct Place {
  uint64_t offset;
  clang::QualType type;
  const clang::FieldDecl* field;
};

bool IsInLibrary(const clang::Decl& declaration) {
  const clang::NamespaceDecl* outermost = nullptr;
  for (const clang::DeclContext* scope = declaration.getDeclContext(); scope;
       scope = scope->getParent()) {
    if (const auto* space = llvm::dyn_cast<clang::NamespaceDecl>(scope)) outermost = space;
  }
  return outermost != nullptr && abi::library::IsNamespace(outermost->getName());
}

const clang::TemplateArgument* ArgumentOf(const clang::Decl* record, unsigned index,
                                          clang::TemplateArgument::ArgKind kind) {
  const auto* instance = llvm::dyn_cast_or_null<clang::ClassTemplateSpecializationDecl>(record);
  if (instance == nullptr || index >= instance->getTemplateArgs().size()) return nullptr;
  const clang::TemplateArgument& argument = instance->getTemplateArgs()[index];
  return argument.getKind() == kind ? &argument : nullptr;
}

std::optional<uint64_t> NumberArgument(const clang::Decl* record, unsigned index) {
  const auto* argument = ArgumentOf(record, index, clang::TemplateArgument::Integral);
  return argument != nullptr ? argument->getAsIntegral().tryZExtValue() : std::nullopt;
}

class LibraryType {
 public:
  LibraryType(TypeTable& types, const clang::CXXRecordDecl& record, int hops)
      : types_(types),
        context_(types.context()),
        record_(record),
        layout_(abi::library::LayoutOf(record.getName())),
        hops_(hops),
        size_(context_.getASTRecordLayout(&record).getSize().getQuantity()) {
    if (const auto* argument = ArgumentOf(&record, 0, clang::TemplateArgument::Type)) {
      element_ = argument->getAsType();
    }
    Collect(record, 0);
  }

  // 0 if the layout is not a known one.
  abi::TypeKey Describe() {
    if (element_.isNull() && layout_.shape != Shape::kTuple && layout_.shape != Shape::kPath)
      return Wrapper();
    return abi::library::DescribeAs(layout_.shape, *this);
  }

 private:
  template <typename Describer>
  friend abi::TypeKey abi::library::DescribeAs(Shape, Describer&);

  // Lists the members of the class, of its bases and of the library's helper classes in it.
  void Collect(const clang::RecordDecl& record, uint64_t offset) {
    const clang::ASTRecordLayout& layout = context_.getASTRecordLayout(&record);
    for (const clang::FieldDecl* field : record.fields()) {
      const uint64_t at = offset + layout.getFieldOffset(field->getFieldIndex()) / 8;
      places_.push_back({at, field->getType(), field});
      const clang::RecordDecl* inner = field->getType()->getAsRecordDecl();
      if (inner != nullptr && IsInLibrary(*inner) &&
          abi::library::IsHelper(inner->getName(), record_.getName())) {
        Collect(*inner, at);
      }
    }
    for (const clang::CXXBaseSpecifier& base : llvm::cast<clang::CXXRecordDecl>(record).bases()) {
      const clang::CXXRecordDecl* parent = base.getType()->getAsCXXRecordDecl();
      if (!base.isVirtual() && IsInLibrary(*parent)) {
        Collect(*parent, offset + layout.getBaseClassOffset(parent).getQuantity());
      }
    }
  }

  template <typename Predicate>
  const Place* Find(const Names& names, Predicate accepts) const {
    const auto found = llvm::find_if(places_, [&](const Place& place) {
      return names.Has(place.field->getName()) && accepts(place.type);
    });
    return found != places_.end() ? &*found : nullptr;
  }
  const Place* FindScalar(const Names& names) const {
    return Find(names, [](clang::QualType type) { return type->isScalarType(); });
  }
  const Place* FindElementPointer(const Names& names) const {
    return Find(names, [&](clang::QualType type) {
      return type->isPointerType() &&
             context_.hasSameUnqualifiedType(type->getPointeeType(), element_);
    });
  }

  abi::TypeKey Sequence(bool is_text) {
    const Place* data = FindElementPointer(layout_.value);
    const Place* extent = FindScalar(layout_.extent);
    const std::optional<uint64_t> fixed = NumberArgument(&record_, 1);
    if (data == nullptr || (extent == nullptr && !fixed)) return 0;
    Extent kind = Extent::kFixed;
    if (extent != nullptr) kind = extent->type->isPointerType() ? Extent::kEnd : Extent::kCount;
    abi::Type type = types_.Sequence(element_, kind, size_, hops_);
    type.is_text = type.is_text && is_text;
    type.first = data->offset;
    type.second = extent != nullptr ? extent->offset : 0;
    type.count = extent != nullptr ? 0 : *fixed;
    return types_.Add(type);
  }

  abi::TypeKey String() {
    if (const abi::TypeKey key = Sequence(true)) return key;
    if (!IsTextCharacter(element_) || hops_ == 0) return 0;
    if (const Place* old_abi = FindElementPointer(layout_.value); old_abi && old_abi->offset == 0) {
      return types_.DescribePointer(element_, abi::PointerUse::kText, hops_);
    }
    const Place* data = FindElementPointer(abi::library::kLongStringData);
    const bool default_layout = data != nullptr && data->offset == 2 * types_.PointerSize();
    return default_layout ? types_.Add({.kind = TypeKind::kShortString, .size = size_}) : 0;
  }

  abi::TypeKey Path() {
    const Place* text = Find(layout_.value, [](clang::QualType) { return true; });
    return text != nullptr && text->offset == 0 ? types_.Describe(text->type, hops_) : 0;
  }

  abi::TypeKey Array() {
    const std::optional<uint64_t> count = NumberArgument(&record_, 1);
    if (!count || element_->isIncompleteType()) return 0;
    return types_.Add(
        {.kind = TypeKind::kFixedList,
         .size = size_,
         .element = types_.Describe(element_, hops_),
         .count = *count,
         .stride = static_cast<uint64_t>(context_.getTypeSizeInChars(element_).getQuantity())});
  }

  abi::TypeKey Optional() {
    const Place* engaged = FindScalar(layout_.extent);
    const Place* value = Find(layout_.value, [](clang::QualType) { return true; });
    if (engaged == nullptr || value == nullptr) return 0;
    return types_.Add({.kind = TypeKind::kOptional,
                       .size = size_,
                       .element = types_.Describe(element_, hops_),
                       .first = value->offset,
                       .second = engaged->offset});
  }

  abi::TypeKey Duration() {
    const auto* period = ArgumentOf(&record_, 1, clang::TemplateArgument::Type);
    const clang::Decl* ratio = period != nullptr ? period->getAsType()->getAsTagDecl() : nullptr;
    const std::optional<uint64_t> seconds = NumberArgument(ratio, 0);
    const std::optional<uint64_t> ticks = NumberArgument(ratio, 1);
    if (!seconds || !ticks || *ticks == 0 || !element_->isArithmeticType()) return 0;
    const uint64_t divisor = std::gcd(*seconds, *ticks);
    return types_.Add({.kind = TypeKind::kDuration,
                       .size = size_,
                       .element = types_.Describe(element_, hops_),
                       .first = *seconds / divisor,
                       .second = *ticks / divisor});
  }

  abi::TypeKey Pointer(abi::PointerUse use) {
    const bool is_array = element_->isArrayType();
    if (is_array) element_ = context_.getAsArrayType(element_)->getElementType();
    const Place* pointer = FindElementPointer(layout_.value);
    if (pointer == nullptr) return 0;
    abi::Type type = types_.Get(types_.DescribePointer(element_, use, is_array ? 0 : hops_));
    type.first = pointer->offset;
    type.size = size_;
    return types_.Add(type);
  }

  abi::TypeKey Complex() {
    return element_->isArithmeticType() ? types_.Describe(context_.getComplexType(element_), hops_)
                                        : 0;
  }

  abi::TypeKey Tuple() {
    std::map<uint64_t, abi::Member> elements;
    for (const Place& place : places_) {
      const std::optional<uint64_t> index = NumberArgument(place.field->getParent(), 0);
      if (index && layout_.value.Has(place.field->getName())) {
        elements.try_emplace(*index,
                             abi::Member{std::to_string(*index), types_.Describe(place.type, hops_),
                                         8 * place.offset});
      }
    }
    abi::Type type{.kind = TypeKind::kStruct, .size = size_};
    for (const auto& element : elements) type.members.push_back(element.second);
    return types_.Add(type);
  }

  abi::TypeKey SizeOnly() {
    const Place* count = Find(layout_.value, [&](clang::QualType type) {
      return context_.hasSameType(type, context_.getSizeType());
    });
    if (count == nullptr) return 0;
    return types_.Add({.kind = TypeKind::kStruct,
                       .size = size_,
                       .members = {{"size", types_.Describe(count->type, 0), 8 * count->offset}}});
  }

  abi::TypeKey Wrapper() {
    if (record_.isEmpty()) return types_.Add({.kind = TypeKind::kStruct, .size = size_});
    for (const Place& place : places_) {
      const clang::RecordDecl* inner = place.type->getAsRecordDecl();
      const bool shown =
          inner != nullptr ? inner->getName() == "duration" : !place.type->isArrayType();
      if (shown && !place.field->isBitField() && !place.type->isReferenceType() &&
          context_.getTypeSizeInChars(place.type).getQuantity() == static_cast<int64_t>(size_) &&
          !place.field->getParent()->isUnion()) {
        return types_.Describe(place.type, place.type->isPointerType() ? 0 : hops_);
      }
    }
    return 0;
  }

  TypeTable& types_;
  clang::ASTContext& context_;
  const clang::CXXRecordDecl& record_;
  abi::library::Layout layout_;
  int hops_;
  uint64_t size_;
  clang::QualType element_;
  std::vector<Place> places_;
};

}  // namespace

abi::TypeKey DescribeLibraryType(TypeTable& types, const clang::RecordDecl& record, int hops) {
  const auto* library = llvm::dyn_cast<clang::CXXRecordDecl>(&record);
  if (library == nullptr || !IsInLibrary(record)) return 0;
  // pair, from_chars_result and the like.
  if (!record.field_empty() && llvm::none_of(record.fields(), [](const clang::FieldDecl* field) {
        return abi::library::IsReserved(field->getName()) || field->getAccess() != clang::AS_public;
      })) {
    return 0;
  }
  const abi::TypeKey key = LibraryType(types, *library, hops).Describe();
  return key != 0 ? key : types.Add({});
}

}  // namespace weft::plugin
