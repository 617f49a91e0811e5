#include "clang-plugin/lttng_event_reader.h"

#include <clang/AST/Attr.h>
#include <clang/AST/Expr.h>
#include <clang/Basic/SourceManager.h>

#include "clang-plugin/errors.h"
#include "clang-plugin/names.h"
#include "clang-plugin/values.h"

namespace weft::plugin {
namespace {

using abi::TypeKind;

// As in <lttng/weft-events.h>.
constexpr uint64_t kLttngMacro = 3;
constexpr uint64_t kTextStyle = 8;
constexpr char kLevelPrefix[] = "__weft_ust_level_";
constexpr char kLabelsPrefix[] = "__weft_ust_labels_";
constexpr uint64_t kLastLevel = 14;

class LttngEventReader {
 public:
  LttngEventReader(const clang::CallExpr& call, TypeTable& types)
      : call_(call),
        types_(types),
        context_(types.context()),
        record_(
            *call.getArg(pass::kFirstEventField)->getType()->getPointeeType()->getAsRecordDecl()),
        values_(types) {}

  std::optional<pass::ProbeSpec> Read() {
    pass::ProbeSpec spec;
    abi::ProbeGroup& group = spec.group;
    group.provider = Text(call_.getArg(3));
    group.name = Text(call_.getArg(4));
    group.is_lttng = true;
    SetLocation(group, call_.getBeginLoc(), context_);
    if (const auto* level =
            Find<clang::EnumConstantDecl>(kLevelPrefix + group.provider + "___" + group.name)) {
      group.log_level = level->getInitVal().getLimitedValue(kLastLevel);
    }

    std::vector<Added> added;
    for (const clang::FieldDecl* member : record_.fields()) {
      if (const auto* annotation = member->getAttr<clang::AnnotateAttr>()) {
        added.push_back(AddField(*member, *annotation));
      }
    }
    spec.parameters = values_.Take();
    for (auto [value, field] : llvm::zip(spec.parameters, added)) {
      value.argument.style = field.style;
      if ((field.style & abi::kNoWrite) != 0) value.argument.name = field.name;
    }
    return ok_ ? std::optional(std::move(spec)) : std::nullopt;
  }

 private:
  struct Added {
    llvm::StringRef name;
    uint8_t style;
  };

  void Refuse(const llvm::Twine& message) {
    ReportError(context_.getDiagnostics(), message,
                context_.getSourceManager().getFileLoc(record_.getLocation()));
    ok_ = false;
  }

  std::string Text(const clang::Expr* expression) {
    const auto* text = llvm::dyn_cast<clang::StringLiteral>(expression->IgnoreParenCasts());
    if (text != nullptr) return text->getString().str();
    Refuse("the label of an enumeration must be a string literal");
    return "";
  }

  uint64_t Number(const clang::Expr* expression) {
    clang::Expr::EvalResult result;
    if (expression->EvaluateAsInt(result, context_)) return result.Val.getInt().getLimitedValue();
    Refuse("the value of a label must be a constant");
    return 0;
  }

  // A provider's header may have been included inside a namespace.
  template <typename Declaration>
  const Declaration* Find(const std::string& name) const {
    for (const clang::DeclContext* scope = record_.getDeclContext(); scope != nullptr;
         scope = scope->getParent()) {
      for (const clang::NamedDecl* found :
           scope->getRedeclContext()->lookup(&context_.Idents.get(name))) {
        if (const auto* wanted = llvm::dyn_cast<Declaration>(found)) return wanted;
      }
    }
    return nullptr;
  }

  std::vector<abi::Member> Labels(llvm::StringRef name) {
    const auto* table = Find<clang::VarDecl>(kLabelsPrefix + name.str());
    const auto* rows = table != nullptr && table->hasInit()
                           ? llvm::dyn_cast<clang::InitListExpr>(table->getInit()->IgnoreImplicit())
                           : nullptr;
    if (rows == nullptr) {
      const auto [provider, own] = name.split("___");
      Refuse("the provider " + provider + " has no enumeration '" + own +
             "'; define it with LTTNG_UST_TRACEPOINT_ENUM");
      return {};
    }
    std::vector<abi::Member> labels;
    uint64_t next = 0;
    for (const clang::Expr* row : rows->inits().drop_front()) {
      const auto cells = llvm::cast<clang::InitListExpr>(row)->inits();
      const bool follows = Number(cells[1]) != 0;
      const uint64_t first = follows ? next : Number(cells[2]);
      const uint64_t last = follows ? next : Number(cells[3]);
      labels.push_back({.name = Text(cells[0]), .bit_offset = first, .span = last - first});
      next = last + 1;
    }
    return labels;
  }

  uint64_t SizeOf(clang::QualType type) const {
    return context_.getTypeSizeInChars(type).getQuantity();
  }

  // LTTng knows an integer only by its size and sign, be it a bool, a char, an enum or a pointer.
  abi::Type NumberType(llvm::StringRef field, clang::QualType type) {
    if (type->isRealFloatingType()) return types_.Get(types_.Describe(type, 0));
    if (!type->isScalarType() || type->isIncompleteType() || SizeOf(type) > 8) {
      Refuse("the field '" + field + "' has the type '" + TypeName(type, context_) +
             "', which is not an integer of up to 64 bits");
      return {.kind = TypeKind::kUnsigned, .size = 1};
    }
    return {
        .kind = type->isSignedIntegerOrEnumerationType() ? TypeKind::kSigned : TypeKind::kUnsigned,
        .size = SizeOf(type)};
  }

  // The annotation is "SHAPE NAME LABELS", with the style and an array's count as its arguments.
  Added AddField(const clang::FieldDecl& member, const clang::AnnotateAttr& annotation) {
    const auto [shape, rest] = annotation.getAnnotation().split(' ');
    const auto [name, labels] = rest.split(' ');
    const uint64_t style = Number(annotation.args_begin()[0]);
    clang::QualType shown = member.getType();
    if (const auto* written = shown->getAs<clang::TypeOfType>())
      shown = written->getUnmodifiedType();

    abi::Type type;
    if (shape == "number") {
      type = NumberType(name, shown);
      if (!labels.empty()) {
        type.detail = type.kind == TypeKind::kSigned;
        type.kind = TypeKind::kEnum;
        type.members = Labels(labels);
      }
    } else if (shape == "string") {
      type = types_.Get(types_.DescribePointer(context_.CharTy, abi::PointerUse::kText, 1));
    } else {
      const bool is_text = (style & kTextStyle) != 0;
      const clang::QualType element =
          is_text ? context_.CharTy
                  : shown->getPointeeType().getCanonicalType().getUnqualifiedType();
      const bool fixed = shape == "array";
      const abi::Type one =
          is_text ? types_.Get(types_.Describe(element, 0)) : NumberType(name, element);
      // A sequence's count is the member after it.
      type = {.kind = TypeKind::kSequence,
              .detail = static_cast<uint8_t>(fixed ? abi::Extent::kFixed : abi::Extent::kCount),
              .is_text = is_text,
              .size = (fixed ? 1U : 2U) * types_.PointerSize(),
              .element = types_.Add(one),
              .count = fixed ? Number(annotation.args_begin()[1]) : 0,
              .stride = one.size,
              .second = fixed ? 0 : types_.PointerSize()};
      shown = context_.getIncompleteArrayType(element, clang::ArraySizeModifier::Normal, 0);
    }
    const pass::Piece piece{
        .source = pass::kFirstEventField,
        .load_size = static_cast<uint32_t>(type.size),
        .load_offset = static_cast<uint32_t>(context_.getFieldOffset(&member) / 8)};
    // One that is not written may share a name with one that is, and gets it back afterwards. A
    // filter means the first of them, as in LTTng.
    values_.AddInWords(((style & abi::kNoWrite) != 0 ? member.getName() : name).str(), shown,
                       types_.Add(type), type.size, {piece});
    return {name, static_cast<uint8_t>(style & ~kTextStyle)};
  }

  const clang::CallExpr& call_;
  TypeTable& types_;
  clang::ASTContext& context_;
  const clang::RecordDecl& record_;
  ValueList values_;
  bool ok_ = true;
};

}  // namespace

bool IsLttngEvent(const clang::CallExpr& call, const clang::ASTContext& context) {
  return call.getArg(1)->EvaluateKnownConstInt(context).getZExtValue() == kLttngMacro;
}

std::optional<pass::ProbeSpec> ReadLttngEvent(const clang::CallExpr& call, TypeTable& types) {
  return LttngEventReader(call, types).Read();
}

}  // namespace weft::plugin
