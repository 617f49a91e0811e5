#include "probes/probe_operands.h"

#include <algorithm>
#include <set>

#include "filter/event_filter.h"
#include "schema/context.h"

namespace weft::probes {
namespace {

using abi::Access;
using abi::AccessKind;
using abi::PointerUse;
using abi::TypeKind;
using filter::OperandType;
using filter::Reading;
using filter::Unresolved;

// Descriptors are untrusted, and may have cycles.
constexpr int kMaxWrappers = 32;

// By the name that it has in an event, where all are distinct.
template <typename Named>
const Named* FindNamed(const std::vector<Named>& all, const std::string& wanted) {
  std::set<std::string> taken;
  for (const Named& one : all) {
    const std::string stem = one.name.empty() ? "unnamed" : one.name;
    if (!wanted.starts_with(stem)) continue;
    std::string name = stem;
    for (int n = 2; !taken.insert(name).second; ++n) name = fmt::format("{}_{}", stem, n);
    if (name == wanted) return &one;
  }
  return nullptr;
}

}  // namespace

std::optional<abi::Context> RuntimeContext(ContextType type) {
  using enum ContextType;
  if (type >= kPthreadId && type <= kUtsNs)
    return static_cast<abi::Context>(static_cast<int>(type) - static_cast<int>(kPthreadId));
  if (type == kVpid) return abi::Context::kPid;
  if (type == kVtid) return abi::Context::kTid;
  if (type == kCpuId) return abi::Context::kCpu;
  if (type == kProcname) return abi::Context::kThreadName;
  if (type == kCallstackUser) return abi::Context::kStack;
  return std::nullopt;
}
static_assert(static_cast<int>(ContextType::kUtsNs) - static_cast<int>(ContextType::kPthreadId) ==
              static_cast<int>(abi::Context::kUtsNs));

// Follows one path through the types. It means what filter::FieldAccess makes of it.
class ProbeOperands::Walker {
 public:
  using Outcome = tl::expected<void, Unresolved>;

  Walker(const ProbeOperands& owner, const filter::Path& path, filter::Operand& operand)
      : owner_(owner), path_(path), operand_(operand), word_(owner.table_.pointer_size()) {}

  Outcome Run(Reading reading) {
    if (path_.root != filter::Path::Root::kField) return TakeContext(reading);
    WEFT_TRY(EnterArgument(std::get<std::string>(path_.steps[0])));
    for (done_ = 1; done_ < path_.steps.size(); ++done_) {
      if (type_ == nullptr) return Wrong("'{}' is a number");
      WEFT_TRY(std::visit([this](const auto& step) { return Follow(step); }, path_.steps[done_]));
    }
    if (type_ != nullptr) WEFT_TRY(Finish(reading));
    return is_out_of_reach_ ? Wrong("'{}' is too far from the start of its object") : Outcome();
  }

  const std::vector<Access>& accesses() const { return accesses_; }

 private:
  tl::unexpected<Unresolved> Wrong(std::string_view format, std::string_view more = "") const {
    return tl::unexpected(
        Unresolved{fmt::format(fmt::runtime(format), path_.Spelling(done_), more), done_});
  }
  const abi::Type& TypeOf(abi::TypeKey key) const { return owner_.table_.TypeOf(key); }

  void Move(uint64_t bytes) {
    is_out_of_reach_ |= bytes > INT32_MAX || offset_ + bytes > INT32_MAX;
    offset_ += bytes;
  }
  void Enter(abi::TypeKey type, uint64_t offset) {
    Move(offset);
    type_ = &TypeOf(type);
    is_vouched_ = false;
  }
  Access& Add(AccessKind kind, uint64_t size = 0, uint64_t argument = 0) {
    is_out_of_reach_ |= size > abi::kMaxAccessSize;
    return accesses_.emplace_back(Access{.kind = kind,
                                         .size = static_cast<uint8_t>(size),
                                         .offset = static_cast<uint32_t>(std::exchange(offset_, 0)),
                                         .argument = argument});
  }
  Outcome End(AccessKind kind, uint64_t size = 0, uint64_t argument = 0) {
    Add(kind, size, argument);
    type_ = nullptr;
    return {};
  }
  uint8_t Vouching() const { return is_vouched_ ? abi::kIsVouched : 0; }

  Outcome TakeContext(Reading reading) {
    WEFT_TRY_VALUE(type, filter::ResolveContext(path_));
    if (type == ContextType::kPid) type = ContextType::kVpid;
    if (type == ContextType::kTid) type = ContextType::kVtid;
    if (type != ContextType::kProcname)
      return End(AccessKind::kContext, 0, static_cast<uint64_t>(*RuntimeContext(type)));
    if (reading == Reading::kPresence) return End(AccessKind::kConstant, 0, 1);
    operand_.type = OperandType::kText;
    return End(AccessKind::kThreadName);
  }

  Outcome EnterArgument(const std::string& name) {
    const abi::Probe& probe = *owner_.probe_.probe;
    const abi::Argument* argument = FindNamed(probe.arguments, name);
    // An event that was written for LTTng-UST has _x_length beside its sequence x.
    constexpr std::string_view kLength = "_length";
    if (argument == nullptr && owner_.probe_.group->is_lttng && name.size() > kLength.size() &&
        name.starts_with('_') && name.ends_with(kLength) &&
        EnterArgument(name.substr(1, name.size() - 1 - kLength.size()))) {
      if (type_->kind != TypeKind::kSequence)
        return Wrong("no selected event has a field '{1}'", name);
      AddSequence(AccessKind::kCount, 0);
      type_ = nullptr;
      return {};
    }
    if (argument == nullptr) return Wrong("no selected event has a field '{1}'", name);
    done_ = 1;
    type_ = &TypeOf(argument->type);
    if (type_->kind == TypeKind::kSecret) return Wrong("'{}' is secret");
    if (argument->passing == abi::Passing::kWithheld || argument->word >= probe.word_count)
      return Wrong("'{}' is not captured");
    if ((argument->style & abi::kBigEndian) != 0 && path_.steps.size() > 1 &&
        std::holds_alternative<uint64_t>(path_.steps[1])) {
      return Wrong("'{}' is in network byte order; filter on it when reading the trace");
    }
    Move(8 * uint64_t{argument->word});
    if (argument->passing == abi::Passing::kByAddress)
      Add(AccessKind::kFollow, word_).options = abi::kIsVouched;
    is_vouched_ = owner_.probe_.group->IsHandWritten();
    return {};
  }

  bool IsPointerToText() const {
    const auto use = static_cast<PointerUse>(type_->detail);
    return type_->kind == TypeKind::kPointer && type_->element != 0 &&
           TypeOf(type_->element).kind == TypeKind::kChar && use != PointerUse::kReference &&
           use != PointerUse::kOwner;
  }
  bool IsText() const {
    return type_->is_text || type_->kind == TypeKind::kShortString || IsPointerToText();
  }
  bool IsPlainPointer() const {
    return type_->kind == TypeKind::kPointer &&
           static_cast<PointerUse>(type_->detail) == PointerUse::kPlain;
  }
  static bool Wraps(const abi::Type& type) {
    return type.element != 0 &&
           (type.kind == TypeKind::kPointer || type.kind == TypeKind::kOptional ||
            type.kind == TypeKind::kDuration);
  }
  bool HoldsAggregate() const {
    const abi::Type* type = type_;
    for (int i = 0; i < kMaxWrappers && Wraps(*type); ++i) type = &TypeOf(type->element);
    return !type->is_text && type->kind != TypeKind::kShortString &&
           (type->kind < TypeKind::kSigned || type->kind > TypeKind::kPointer);
  }

  void Unwrap() {
    const abi::Type& wrapper = *type_;
    if (wrapper.kind == TypeKind::kPointer) {
      Move(wrapper.first);
      Add(AccessKind::kFollow, word_);
      return Enter(wrapper.element, 0);
    }
    if (wrapper.kind == TypeKind::kDuration) return Enter(wrapper.element, 0);
    // An Access only moves forwards, and the value may lie before its flag.
    const uint64_t start = std::min(wrapper.first, wrapper.second);
    Move(start);
    Add(AccessKind::kRequire, 1, wrapper.second - start);
    Enter(wrapper.element, wrapper.first - start);
  }

  Outcome RequireKnown() const {
    if (type_->kind == TypeKind::kSecret) return Wrong("'{}' is secret");
    if (type_->kind == TypeKind::kOpaque) return Wrong("'{}' is not captured");
    return {};
  }

  void AddSequence(AccessKind kind, uint64_t argument) {
    const auto extent = static_cast<abi::Extent>(type_->detail);
    const uint64_t second = extent == abi::Extent::kFixed ? type_->first : type_->second;
    const uint64_t start = std::min(type_->first, second);
    Move(start);
    Access& access = Add(kind, std::max(type_->first, second) - start + word_, argument);
    access.first = type_->first - start;
    access.second = second - start;
    access.stride = type_->stride;
    access.options = Vouching() | (extent == abi::Extent::kEnd ? abi::kHasEnd : 0) |
                     (extent == abi::Extent::kFixed ? abi::kIsFixed : 0);
    if (extent == abi::Extent::kFixed) access.argument = type_->count;
  }

  void AddText() {
    if (type_->kind == TypeKind::kSequence) return AddSequence(AccessKind::kCountedText, 0);
    if (type_->kind == TypeKind::kShortString) {
      Add(AccessKind::kShortString, 3 * word_).options = Vouching();
    } else if (type_->kind != TypeKind::kPointer) {
      Add(AccessKind::kArrayText, 0, type_->count);
    } else {
      // Where the event shows only an address, its author has not said that it leads to text.
      if (IsPlainPointer()) is_vouched_ = false;
      const bool has_bound = static_cast<PointerUse>(type_->detail) == PointerUse::kBoundedText;
      Move(type_->first);
      Access& access = Add(AccessKind::kString, has_bound ? 12 : word_,
                           type_->count != 0 ? type_->count : UINT64_MAX);
      access.options = Vouching() | (has_bound ? abi::kHasBound : 0);
      access.second = has_bound ? 8 : 0;
    }
  }

  Outcome Follow(const std::string& name) {
    for (int i = 0; i < kMaxWrappers && Wraps(*type_) && !IsText(); ++i) Unwrap();
    WEFT_TRY(RequireKnown());
    if (type_->kind == TypeKind::kStruct || type_->kind == TypeKind::kUnion) {
      if (const abi::Member* member = FindNamed(type_->members, name)) {
        Enter(member->type, member->bit_offset / 8);
        first_bit_ = member->bit_offset % 8;
        bit_width_ = member->bit_width;
        return {};
      }
    } else if (type_->kind == TypeKind::kPointer && !IsText()) {
      return Wrong("'{}' points to a type that is not described");
    } else if (name == "size" && IsText()) {
      AddText();
      return End(AccessKind::kTextLength);
    } else if (name == "size" && type_->kind == TypeKind::kSequence) {
      AddSequence(AccessKind::kCount, 0);
      type_ = nullptr;
      return {};
    } else if (name == "size" &&
               (type_->kind == TypeKind::kArray || type_->kind == TypeKind::kFixedList)) {
      return End(AccessKind::kConstant, 0, type_->count);
    }
    return Wrong("'{}' has no member '{}'", name);
  }

  void EnterElement(abi::TypeKey type, uint64_t stride, uint64_t index) {
    is_out_of_reach_ |= index > INT32_MAX || stride > INT32_MAX;
    Enter(type, index * stride);
  }

  Outcome Follow(uint64_t index) {
    bool is_in_buffer = false;
    for (int i = 0; i < kMaxWrappers && Wraps(*type_) && !IsText() && !is_in_buffer; ++i) {
      const bool is_plain = IsPlainPointer();
      Unwrap();
      is_in_buffer = is_plain && !type_->is_text && type_->kind != TypeKind::kSequence &&
                     type_->kind != TypeKind::kArray && type_->kind != TypeKind::kFixedList;
    }
    WEFT_TRY(RequireKnown());
    if (is_in_buffer) {
      EnterElement(type_->key, type_->size, index);
    } else if (IsText()) {
      AddText();
      operand_.labels = filter::CharacterLabels(false);
      return End(AccessKind::kTextCharacter, 0, index);
    } else if (type_->kind == TypeKind::kSequence &&
               static_cast<abi::Extent>(type_->detail) != abi::Extent::kFixed) {
      AddSequence(AccessKind::kElement, index);
      Enter(type_->element, 0);
    } else if (type_->kind == TypeKind::kSequence || type_->kind == TypeKind::kArray ||
               type_->kind == TypeKind::kFixedList) {
      if (index >= type_->count)
        return Wrong("'{}' has only {} elements", std::to_string(type_->count));
      if (type_->kind == TypeKind::kSequence) {
        Move(type_->first);
        Add(AccessKind::kFollow, word_).options = Vouching();
      }
      EnterElement(type_->element, type_->stride, index);
    } else {
      return Wrong("'{}' has no elements");
    }
    return {};
  }

  // Whether the pointer, optional or text stands for itself rather than for what it holds.
  bool IsUsedWhole(Reading reading) const {
    if (type_->kind == TypeKind::kDuration ||
        (type_->kind == TypeKind::kPointer &&
         static_cast<PointerUse>(type_->detail) == PointerUse::kReference)) {
      return false;
    }
    if (reading == Reading::kPresence) return true;
    if (IsPlainPointer() && reading != Reading::kText && owner_.deref_ != Deref::kAll) return true;
    return HoldsAggregate();
  }

  Outcome Finish(Reading reading) {
    for (int i = 0; i < kMaxWrappers && Wraps(*type_) && !IsUsedWhole(reading); ++i) {
      if (IsText()) break;
      Unwrap();
    }
    WEFT_TRY(RequireKnown());
    const bool is_pointer = type_->kind == TypeKind::kPointer;
    if (IsText() && !(is_pointer && IsUsedWhole(reading))) {
      if (reading == Reading::kPresence) return End(AccessKind::kConstant, 0, 1);
      operand_.type = OperandType::kText;
      AddText();
      return {};
    }
    if (is_pointer || type_->kind == TypeKind::kOptional) {
      Move(is_pointer ? type_->first : type_->second);
      return End(AccessKind::kInteger, is_pointer ? word_ : 1);
    }
    if (type_->kind == TypeKind::kStruct || type_->kind == TypeKind::kUnion)
      return Wrong("'{}' is a struct; name one of its members");
    if (type_->kind > TypeKind::kFloat)
      return Wrong("'{0}' has elements; write {0}[0] or {0}.size");
    if (type_->size == 0 || type_->size > 16) return Wrong("'{}' is not captured");
    return type_->kind == TypeKind::kFloat ? FinishReal() : FinishInteger();
  }

  Outcome FinishReal() {
    const auto format = static_cast<abi::FloatFormat>(type_->detail);
    const uint64_t size = type_->size;
    operand_.type = size == 4 ? OperandType::kFloat : OperandType::kDouble;
    if (format == abi::FloatFormat::kX87) return End(AccessKind::kX87, 10);
    if (format == abi::FloatFormat::kBfloat) return End(AccessKind::kBfloat, 2);
    if (size == 2) return End(AccessKind::kHalf, 2);
    return End(size == 16 ? AccessKind::kQuad : AccessKind::kInteger, size);
  }

  Outcome FinishInteger() {
    const bool is_plain = type_->kind == TypeKind::kSigned || type_->kind == TypeKind::kUnsigned;
    const bool is_signed = type_->kind == TypeKind::kSigned || type_->detail != 0;
    if (type_->kind == TypeKind::kChar) operand_.labels = filter::CharacterLabels(is_signed);
    for (const abi::Member& label : type_->members) {
      if (label.span == 0) operand_.labels.push_back({label.name, label.bit_offset});
    }
    uint64_t width = bit_width_ != 0 ? bit_width_ : is_plain ? type_->count : 0;
    if (width == 0 && type_->size <= 8) {
      Add(AccessKind::kInteger, type_->size);
    } else {
      width = width != 0 ? std::min(width, 8 * type_->size) : 8 * type_->size;
      Add(AccessKind::kBits, (first_bit_ + width + 7) / 8, width).first = first_bit_;
    }
    accesses_.back().options = is_signed ? abi::kIsSigned : 0;
    return {};
  }

  const ProbeOperands& owner_;
  const filter::Path& path_;
  filter::Operand& operand_;
  uint64_t word_;
  std::vector<Access> accesses_;
  const abi::Type* type_ = nullptr;  // Null once the last Access has been chosen.
  uint64_t offset_ = 0;              // Not yet in an Access.
  uint32_t first_bit_ = 0;
  uint32_t bit_width_ = 0;
  bool is_vouched_ = false;  // The value's own pointer is.
  bool is_out_of_reach_ = false;
  size_t done_ = 0;
};

tl::expected<filter::Operand, Unresolved> ProbeOperands::Resolve(const filter::Path& path,
                                                                 Reading reading) {
  auto key = std::pair(path.Spelling(), reading);
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  filter::Operand operand{.number = static_cast<uint16_t>(accesses_.size())};
  Walker walker(*this, path, operand);
  WEFT_TRY(walker.Run(reading));
  if (accesses_.size() + walker.accesses().size() >= UINT16_MAX)
    return tl::unexpected(Unresolved{"the filter names too many values"});
  accesses_.insert(accesses_.end(), walker.accesses().begin(), walker.accesses().end());
  return known_[std::move(key)] = std::move(operand);
}

}  // namespace weft::probes
