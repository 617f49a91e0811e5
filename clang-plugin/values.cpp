#include "clang-plugin/values.h"

#include "abi/module.h"
#include "clang-plugin/names.h"

namespace weft::plugin {

using abi::TypeKind;
using pass::SdtForm;

// As many as recorders take. The last stands for any beyond it.
constexpr size_t kMaxValues = 4096;

pass::ValueSpec* ValueList::Add(std::string name, clang::QualType type, abi::TypeKey key,
                                uint64_t words) {
  if (values_.size() == kMaxValues) {
    values_.back() = {};
    values_.back().argument = {"more", "...", types_.Add({})};
    return nullptr;
  }
  // The members of a parameter pack share a name.
  const std::string stem = name;
  while (uses_.contains(name)) name = stem + "_" + std::to_string(++uses_[stem]);
  uses_[name] = 1;
  const bool secret = types_.Get(key).kind == TypeKind::kSecret;
  const bool fits = word_count_ + words <= abi::kMaxPayloadWords;

  pass::ValueSpec& value = values_.emplace_back();
  value.argument = {std::move(name), TypeName(type, types_.context()),
                    fits || secret ? key : types_.Add({})};
  if (secret || !fits || words == 0) return nullptr;
  value.word_count = words;
  word_count_ += words;
  return &value;
}

void ValueList::AddInWords(std::string name, clang::QualType type, abi::TypeKey key, uint64_t size,
                           std::vector<pass::Piece> pieces) {
  pass::ValueSpec* value = Add(std::move(name), type, key, pieces.empty() ? 0 : (size + 7) / 8);
  if (value == nullptr) return;
  value->argument.passing = abi::Passing::kInWords;
  value->pieces = std::move(pieces);
  if (types_.HoldsSecret(key)) return;
  const bool in_first_word =
      type->isPointerType() || type->isReferenceType() || type->isArrayType();
  if (in_first_word || (type->isScalarType() && !type->isAnyComplexType() && size <= 8)) {
    value->sdt_form =
        type->isSignedIntegerOrEnumerationType() ? SdtForm::kSigned : SdtForm::kUnsigned;
    value->sdt_size = in_first_word ? types_.PointerSize() : size;
  } else {
    value->sdt_form = SdtForm::kAddressOfWords;
  }
}

void ValueList::AddByAddress(std::string name, clang::QualType type, abi::TypeKey key,
                             uint32_t source) {
  pass::ValueSpec* value = Add(std::move(name), type, key, 1);
  if (value == nullptr) return;
  value->argument.passing = abi::Passing::kByAddress;
  value->pieces = {{source}};
  if (!types_.HoldsSecret(key)) value->sdt_form = SdtForm::kUnsigned;
}

void ValueList::AddUnavailable(std::string name, clang::QualType type) {
  Add(std::move(name), type, types_.Add({}), 0);
}

}  // namespace weft::plugin
