#include "clang-plugin/event_reader.h"

#include <clang/AST/ExprCXX.h>
#include <clang/Basic/CharInfo.h>
#include <clang/Basic/SourceManager.h>

#include "clang-plugin/annotations.h"
#include "clang-plugin/errors.h"
#include "clang-plugin/names.h"
#include "clang-plugin/values.h"

namespace weft::plugin {
namespace {

using abi::PointerUse;
using abi::TypeKind;

enum Macro : uint8_t { kTrace, kScope, kLog };
// Larger objects are read by the runtime, so that they take no room in the function's code.
constexpr uint64_t kMaxCopiedSize = 32;

struct Field {
  const clang::Expr* expression;  // As written, without WEFT_FIELD; of WEFT_ARRAY, the pointer.
  clang::QualType stored_type;    // Of what the call's argument points to.
  std::string name;
  bool is_named = false;
  bool is_array = false;
};

// What printf does with one argument.
struct Conversion {
  char letter;
  std::optional<uint64_t> precision;
  bool star_precision = false;
};

const clang::Expr* Strip(const clang::Expr* expression) {
  for (const clang::Expr* last = nullptr; last != expression;) {
    last = expression;
    expression = expression->IgnoreImplicit()->IgnoreParens();
    if (const auto* copy = llvm::dyn_cast<clang::CXXConstructExpr>(expression);
        copy && copy->isElidable()) {
      expression = copy->getArg(0);
    }
  }
  return expression;
}

// The first operand of a call in C++, or of a compound literal in C.
const clang::Expr* FirstOperand(const clang::Expr* wrapper) {
  if (const auto* call = llvm::dyn_cast<clang::CallExpr>(wrapper)) return Strip(call->getArg(0));
  const auto* literal = llvm::cast<clang::CompoundLiteralExpr>(wrapper);
  return Strip(llvm::cast<clang::InitListExpr>(literal->getInitializer())->getInit(0));
}

// `len` for p->len, or with `path`, `p_len`. Empty if the expression suggests no name.
std::string NameOf(const clang::Expr* expression, bool path) {
  expression = Strip(Strip(expression)->IgnoreParenCasts());
  if (const auto* variable = llvm::dyn_cast<clang::DeclRefExpr>(expression)) {
    return variable->getDecl()->getIdentifier() != nullptr ? variable->getDecl()->getNameAsString()
                                                           : "";
  }
  if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(expression)) {
    const std::string own = member->getMemberDecl()->getIdentifier() != nullptr
                                ? member->getMemberDecl()->getNameAsString()
                                : "";
    // s.c_str() and p.get() are about s and p.
    const bool passes_on =
        own.empty() || llvm::is_contained({"c_str", "data", "get", "load", "count"}, own);
    const bool is_method = llvm::isa<clang::CXXMethodDecl>(member->getMemberDecl());
    std::string base = path || passes_on ? NameOf(member->getBase(), path) : "";
    if (passes_on && (is_method || own.empty()) && !base.empty()) return base;
    return path && !base.empty() ? base + "_" + own : own;
  }
  if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(expression)) {
    const bool same_thing = unary->getOpcode() == clang::UO_Deref ||
                            unary->getOpcode() == clang::UO_AddrOf ||
                            unary->isIncrementDecrementOp();
    return same_thing ? NameOf(unary->getSubExpr(), path) : "";
  }
  if (const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(expression)) {
    return NameOf(element->getBase(), path);
  }
  if (const auto* overloaded = llvm::dyn_cast<clang::CXXOperatorCallExpr>(expression)) {
    return overloaded->isInfixBinaryOp() ? "" : NameOf(overloaded->getArg(0), path);
  }
  if (const auto* call = llvm::dyn_cast<clang::CallExpr>(expression)) {
    const std::string callee = NameOf(call->getCallee(), path);
    return callee == "__errno_location" ? "errno" : callee;
  }
  return llvm::isa<clang::CXXThisExpr>(expression) && !path ? "this" : "";
}

// Whatever is computed from a secret is one too.
bool UsesSecret(const clang::Stmt* statement) {
  if (statement == nullptr || llvm::isa<clang::UnaryExprOrTypeTraitExpr>(statement)) return false;
  const clang::ValueDecl* named = nullptr;
  if (const auto* variable = llvm::dyn_cast<clang::DeclRefExpr>(statement))
    named = variable->getDecl();
  if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(statement))
    named = member->getMemberDecl();
  const auto* expression = llvm::dyn_cast<clang::Expr>(statement);
  return (named != nullptr && HasAnnotation(*named, kSecretAnnotation)) ||
         (expression != nullptr && IsSecretType(expression->getType())) ||
         llvm::any_of(statement->children(), UsesSecret);
}

// One for each argument that `format` takes; a `*` has the letter '*'.
std::vector<Conversion> ParseFormat(llvm::StringRef format) {
  std::vector<Conversion> conversions;
  while (!(format = format.substr(format.find('%'))).empty()) {
    format = format.drop_front().ltrim("-+ #0'");
    if (format.consume_front("*")) conversions.push_back({'*'});
    format = format.ltrim("0123456789");
    Conversion conversion{};
    if (format.consume_front(".")) {
      conversion.star_precision = format.consume_front("*");
      if (conversion.star_precision) conversions.push_back({'*'});
      uint64_t precision = 0;
      format.consumeInteger(10, precision);
      if (!conversion.star_precision) conversion.precision = precision;
    }
    const bool wide = format.starts_with("ls");
    format = format.ltrim("hljztLq");
    if (format.empty()) break;
    conversion.letter = wide ? 'S' : format.front();
    format = format.drop_front();
    if (conversion.letter != '%') conversions.push_back(conversion);
  }
  return conversions;
}

class EventReader {
 public:
  EventReader(const clang::CallExpr& call, TypeTable& types)
      : call_(call), types_(types), context_(types.context()), values_(types) {}

  std::optional<pass::ProbeSpec> Read(const std::string& default_provider) {
    const auto macro =
        static_cast<Macro>(call_.getArg(1)->EvaluateKnownConstInt(context_).getZExtValue());
    pass::ProbeSpec spec;
    abi::ProbeGroup& group = spec.group;
    group.kind = macro == kScope ? abi::GroupKind::kScope : abi::GroupKind::kEvent;
    SetLocation(group, call_.getBeginLoc(), context_);
    const auto level = call_.getArg(2)->getIntegerConstantExpr(context_);
    if (!level || *level < 0 || *level > 14) {
      Refuse(call_.getArg(2), "a log level is a constant from WEFT_EMERG (0) to WEFT_DEBUG (14)");
    } else {
      group.log_level = level->getZExtValue();
    }

    std::vector<Field> fields;
    for (unsigned i = pass::kFirstEventField; i < call_.getNumArgs(); ++i)
      fields.push_back(ReadField(i));
    NameFields(fields, macro == kLog);
    if (macro == kLog) {
      group.provider = default_provider;
      group.name = "log";
      ReadFormat(group, fields.size());
    } else {
      group.provider = Identifier(3);
      group.name = Identifier(4);
    }
    for (size_t i = 0; i < fields.size() && ok_; ++i) AddValue(fields[i], i);
    spec.parameters = values_.Take();
    return ok_ ? std::optional(std::move(spec)) : std::nullopt;
  }

 private:
  void Refuse(const clang::Expr* expression, const llvm::Twine& message) {
    const clang::SourceManager& sources = context_.getSourceManager();
    ReportError(context_.getDiagnostics(), message, sources.getFileLoc(expression->getBeginLoc()),
                {sources.getFileLoc(expression->getBeginLoc()),
                 sources.getFileLoc(expression->getEndLoc())});
    ok_ = false;
  }

  // The macro passes the name with all that follows it, so that it is not expanded.
  std::string Identifier(unsigned index) {
    const auto* text = llvm::cast<clang::StringLiteral>(Strip(call_.getArg(index)));
    const llvm::StringRef name = text->getString().split(',').first.trim();
    if (!clang::isValidAsciiIdentifier(name)) {
      Refuse(text,
             "an event's provider and name are bare identifiers, and '" + name + "' is not one");
    }
    return name.str();
  }

  void ReadFormat(abi::ProbeGroup& group, size_t argument_count) {
    const clang::Expr* argument = Strip(call_.getArg(4));
    const auto* text = llvm::dyn_cast<clang::StringLiteral>(argument);
    if (text == nullptr) return Refuse(argument, "WEFT_LOG's format must be a string literal");
    group.format = text->getString().split('\0').first;
    conversions_ = ParseFormat(group.format);
    for (const Conversion& conversion : conversions_) {
      if (!llvm::StringRef("*diouxXbBeEfFgGaAcsp").contains(conversion.letter)) {
        return Refuse(text, "WEFT_LOG cannot apply %n, %m, wide strings or numbered arguments");
      }
    }
    if (conversions_.size() != argument_count) {
      Refuse(text, "the format takes " + llvm::Twine(conversions_.size()) +
                       " arguments, but is given " + llvm::Twine(argument_count));
    }
  }

  Field ReadField(unsigned index) {
    const clang::Expr* wrapper = Strip(call_.getArg(index));
    Field field{FirstOperand(wrapper)};
    const auto* call = llvm::dyn_cast<clang::CallExpr>(wrapper);
    field.stored_type =
        call != nullptr ? call->getDirectCallee()->getParamDecl(0)->getType().getNonReferenceType()
                        : context_.getAsArrayType(wrapper->getType())->getElementType();

    const auto* comma = llvm::dyn_cast<clang::BinaryOperator>(field.expression);
    const auto* tag =
        comma != nullptr && comma->isCommaOp()
            ? llvm::dyn_cast<clang::StringLiteral>(comma->getLHS()->IgnoreParenCasts())
            : nullptr;
    if (tag == nullptr || !tag->isOrdinary() || !tag->getString().starts_with("weft."))
      return field;
    const auto [kind, name] = tag->getString().split(' ');
    field.name = name;
    field.is_named = true;
    field.is_array = kind == "weft.array";
    field.expression = Strip(comma->getRHS());
    if (field.is_array) field.expression = FirstOperand(field.expression);
    if (!clang::isValidAsciiIdentifier(name)) {
      Refuse(field.expression,
             "a field's name is a bare identifier, and '" + name + "' is not one");
    }
    return field;
  }

  void NameFields(std::vector<Field>& fields, bool is_log) {
    llvm::StringMap<int> uses;
    for (Field& field : fields) {
      if (!field.is_named) field.name = NameOf(field.expression, false);
      ++uses[field.name];
    }
    llvm::StringMap<int> taken;
    for (auto [index, field] : llvm::enumerate(fields)) {
      if (!field.is_named && uses[field.name] > 1) field.name = NameOf(field.expression, true);
      // Readers put a log's text in `message`.
      if (field.name.empty() || (is_log && field.name == "message"))
        field.name = "arg" + std::to_string(index + 1);
      const bool plain = field.is_named || llvm::isa<clang::DeclRefExpr>(field.expression);
      if (plain && taken[field.name]++ != 0 && !is_log) {
        Refuse(field.expression,
               "two fields are named '" + field.name + "'; rename one with WEFT_FIELD");
      }
    }
  }

  void AddArray(const Field& field, uint32_t source) {
    const clang::QualType type = field.expression->getType();
    if (!type->isPointerType() && !type->isArrayType()) {
      return Refuse(field.expression,
                    "WEFT_ARRAY takes a pointer, not '" + TypeName(type, context_) + "'");
    }
    clang::QualType element = type->isArrayType() ? context_.getAsArrayType(type)->getElementType()
                                                  : type->getPointeeType();
    if (element->isVoidType()) element = context_.UnsignedCharTy;
    if (element->isIncompleteType() || element->isFunctionType()) {
      return Refuse(field.expression,
                    "the size of '" + TypeName(element, context_) + "' is unknown here");
    }
    const uint32_t size = 2 * types_.PointerSize();
    abi::Type sequence =
        types_.Sequence(element.getUnqualifiedType(), abi::Extent::kCount, size, kMaxHops);
    sequence.is_text = false;
    sequence.second = types_.PointerSize();
    values_.AddInWords(
        field.name, context_.getIncompleteArrayType(element, clang::ArraySizeModifier::Normal, 0),
        Key(field, sequence), size, {{source, 0, size}});
  }

  // For a pointer, or an array that has become one.
  void AddPointer(const Field& field, uint32_t source, const Conversion* conversion) {
    const clang::QualType written = field.expression->getType();
    const clang::QualType pointee = field.stored_type->getPointeeType();
    const clang::ConstantArrayType* array = context_.getAsConstantArrayType(written);
    const bool is_text =
        conversion != nullptr ? conversion->letter == 's' : IsTextCharacter(pointee);
    std::vector<pass::Piece> pieces = {{source, 0, types_.PointerSize()}};
    abi::Type type =
        types_.Get(types_.Describe(field.stored_type, conversion != nullptr ? 0 : kMaxHops));
    if (is_text) {
      type = types_.Get(types_.DescribePointer(context_.CharTy, PointerUse::kText, 1));
      if (array != nullptr) type.count = array->getZExtSize();
      if (conversion != nullptr && conversion->precision) {
        type.count = std::min(*conversion->precision, array != nullptr ? type.count : UINT64_MAX);
        if (type.count == 0) pieces.clear();
      }
      if (conversion != nullptr && conversion->star_precision) {
        type.detail = static_cast<uint8_t>(PointerUse::kBoundedText);
        type.size = 16;
        pieces.push_back({source - 1, 8, static_cast<uint32_t>(std::min<uint64_t>(last_size_, 4))});
      }
    } else if (array != nullptr && conversion == nullptr) {
      type = types_.Sequence(array->getElementType(), abi::Extent::kFixed, types_.PointerSize(),
                             kMaxHops);
      type.count = array->getZExtSize();
    }
    if (IsSecretType(pointee) && is_text) type = {.kind = TypeKind::kSecret};
    const uint64_t size = 8 * pieces.size();
    values_.AddInWords(field.name, written->isFunctionType() ? field.stored_type : written,
                       Key(field, type), size, std::move(pieces));
  }

  void AddValue(const Field& field, size_t index) {
    const auto source = static_cast<uint32_t>(pass::kFirstEventField + index);
    const uint64_t size = context_.getTypeSizeInChars(field.stored_type).getQuantity();
    const clang::QualType written = field.expression->getType();
    const clang::QualType type = context_.hasSameUnqualifiedType(written, field.stored_type)
                                     ? written.getUnqualifiedType()
                                     : field.stored_type;
    if (field.is_array) {
      AddArray(field, source);
    } else if (type->isPointerType()) {
      AddPointer(field, source, conversions_.empty() ? nullptr : &conversions_[index]);
    } else {
      const abi::TypeKey key = Key(field, types_.Get(types_.Describe(type, kMaxHops)));
      if (types_.Get(key).kind == TypeKind::kOpaque) {
        Refuse(field.expression, "a value of type '" + TypeName(type, context_) +
                                     "' cannot be shown; trace a part of it with WEFT_FIELD");
      } else if (size > kMaxCopiedSize || !type.isTriviallyCopyableType(context_)) {
        values_.AddByAddress(field.name, type, key, source);
      } else {
        std::vector<pass::Piece> pieces;
        if (size != 0) pieces.push_back({source, 0, static_cast<uint32_t>(size)});
        values_.AddInWords(field.name, type, key, size, std::move(pieces));
      }
    }
    last_size_ = size;
  }

  abi::TypeKey Key(const Field& field, const abi::Type& type) {
    return types_.Add(UsesSecret(field.expression) ? abi::Type{.kind = TypeKind::kSecret} : type);
  }

  const clang::CallExpr& call_;
  TypeTable& types_;
  clang::ASTContext& context_;
  ValueList values_;
  std::vector<Conversion> conversions_;
  uint64_t last_size_ = 0;  // Of the field before, which is the precision of a %.*s.
  bool ok_ = true;
};

}  // namespace

std::optional<pass::ProbeSpec> ReadEvent(const clang::CallExpr& call,
                                         const std::string& default_provider, TypeTable& types) {
  return EventReader(call, types).Read(default_provider);
}

}  // namespace weft::plugin
