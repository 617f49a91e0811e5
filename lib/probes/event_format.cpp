#include "probes/event_format.h"

#include <algorithm>
#include <bit>

#include "probes/lttng_format.h"
#include "probes/read_steps.h"

namespace weft::probes {
namespace {

using abi::PointerUse;
using abi::ReadKind;
using abi::TypeKind;
using Kind = Operation::Kind;

constexpr uint32_t kMaxObjectBytes = 512;
constexpr uint32_t kMaxText = 256;
constexpr uint32_t kMaxListElements = 8;
constexpr uint32_t kMaxArrayElements = 16;
constexpr int kMaxNesting = 10;
constexpr int kMaxValuesPerField = 400;
constexpr int kMaxValues = 2000;

struct Context {
  Location at;
  uint32_t room;  // Bytes from `at` on that can be read.
  int nesting = 0;
  bool vouched = false;  // For this value's own pointer.
  bool in_list = false;

  Context Inside(uint64_t offset) const {
    return {at + offset, offset < room ? static_cast<uint32_t>(room - offset) : 0, nesting + 1,
            false, in_list};
  }
};

struct Built {
  ValueType type;
  Operation operation;
};

std::string UnitName(uint64_t seconds, uint64_t ticks) {
  constexpr struct {
    uint64_t seconds, ticks;
    const char* name;
  } kUnits[] = {{1, 1'000'000'000, "ns"}, {1, 1'000'000, "us"}, {1, 1000, "ms"}, {1, 1, "s"},
                {60, 1, "min"},           {3600, 1, "h"},       {86400, 1, "d"}};
  for (const auto& unit : kUnits) {
    if (unit.seconds == seconds && unit.ticks == ticks) return unit.name;
  }
  return fmt::format("{}/{} s", seconds, ticks);
}

void AddUniquely(std::vector<Field>& fields, Field field) {
  const std::string stem = field.name.empty() ? "unnamed" : field.name;
  field.name = stem;
  for (int n = 2; std::ranges::find(fields, field.name, &Field::name) != fields.end(); ++n) {
    field.name = fmt::format("{}_{}", stem, n);
  }
  fields.push_back(std::move(field));
}

// Appends to `operations`, flattening groups and joining copies that adjoin.
void Append(std::vector<Operation>& operations, Operation operation) {
  if (operation.kind == Kind::kGroup) {
    for (Operation& child : operation.children) Append(operations, std::move(child));
    return;
  }
  Operation* last = operations.empty() ? nullptr : &operations.back();
  if (last != nullptr && last->kind == Kind::kCopy && operation.kind == Kind::kCopy &&
      last->at.source == operation.at.source &&
      last->at.offset + last->size == operation.at.offset) {
    last->size += operation.size;
  } else {
    operations.push_back(std::move(operation));
  }
}

class Builder {
 public:
  Builder(const ProbeTable& table, Deref deref)
      : table_(table), deref_(deref), pointer_size_(table.pointer_size()) {}

  EventFormat Build(const ProbeRef& probe) {
    EventFormat format;
    format.words_size = 8 * probe.probe->word_count;
    format.pointer_size = pointer_size_;
    int total = kMaxValues;
    for (const abi::Argument& argument : probe.probe->arguments) {
      budget_ = std::clamp(total, 1, kMaxValuesPerField);
      const int allowance = budget_;
      Built built = BuildArgument(argument, format.words_size, probe.group->IsHandWritten());
      total -= allowance - budget_;
      AddUniquely(format.fields, {argument.name, argument.type_name, std::move(built.type)});
      Append(format.operations, std::move(built.operation));
    }
    steps_.Schedule(format);
    return format;
  }

 private:
  static Built Placeholder(ValueKind kind) {
    return {{.kind = kind}, {.kind = Kind::kPlaceholder}};
  }
  static Built Wrap(ValueKind kind, Operation operation, Built inner) {
    operation.children.clear();
    Append(operation.children, std::move(inner.operation));
    return {{.kind = kind, .members = {{.type = std::move(inner.type)}}}, std::move(operation)};
  }

  Built BuildArgument(const abi::Argument& argument, uint32_t words_size, bool hand_written) {
    const abi::Type& type = table_.TypeOf(argument.type);
    Context context = Context{{}, words_size}.Inside(8 * uint64_t{argument.word});
    context.vouched = hand_written;
    if (argument.passing == abi::Passing::kByAddress && context.room >= 8) {
      context.vouched = true;
      return BuildFollowed(type, context, true, hand_written);
    }
    if (argument.passing != abi::Passing::kInWords) context.room = 0;
    return BuildValue(type, context);
  }

  uint32_t AddStep(ReadKind kind, const Context& context, uint32_t limit, bool is_text) {
    steps_.Use(context.at, pointer_size_);
    return steps_.Add(kind, context.at, context.vouched, limit, is_text);
  }
  static uint32_t TextLimit(const Context& context) {
    if (context.in_list) return kMaxElementText;
    return context.vouched ? kMaxWrittenBytes : kMaxText;
  }

  Built BuildValue(const abi::Type& type, const Context& context) {
    --budget_;
    if (type.kind == TypeKind::kSecret) return Placeholder(ValueKind::kSecret);
    // These can be shown in part; all else must be there whole.
    const bool partial = type.kind == TypeKind::kStruct || type.kind == TypeKind::kUnion ||
                         type.kind == TypeKind::kArray || type.kind == TypeKind::kFixedList;
    if (budget_ < 0 || context.nesting > kMaxNesting || (!partial && type.size > context.room)) {
      return Placeholder(ValueKind::kUnavailable);
    }
    switch (type.kind) {
      case TypeKind::kStruct:
      case TypeKind::kUnion:
        return BuildStruct(type, context);
      case TypeKind::kArray:
      case TypeKind::kFixedList:
        return BuildArray(type, context);
      case TypeKind::kPointer:
        return BuildPointer(type, context);
      case TypeKind::kSequence:
        return BuildSequence(type, context);
      case TypeKind::kShortString:
        return BuildShortString(type, context);
      case TypeKind::kOptional:
        if (type.second >= type.size) break;
        steps_.Use(context.at + type.second, 1);
        return Wrap(ValueKind::kOptional,
                    {.kind = Kind::kOptional, .at = context.at, .second = type.second},
                    BuildValue(table_.TypeOf(type.element), context.Inside(type.first)));
      case TypeKind::kDuration: {
        Built ticks = BuildScalar(table_.TypeOf(type.element), context, 0, 0);
        if (ticks.type.kind != ValueKind::kInteger && ticks.type.kind != ValueKind::kFloat) break;
        Built built = Wrap(ValueKind::kDuration, {}, std::move(ticks));
        built.type.unit = UnitName(type.first, type.second);
        return built;
      }
      default:
        return BuildScalar(type, context, 0, 0);
    }
    return Placeholder(ValueKind::kUnavailable);
  }

  // `bit_width` is 0 unless it is a bit-field.
  Built BuildScalar(const abi::Type& type, const Context& context, uint32_t first_bit,
                    uint64_t bit_width) {
    const uint64_t bytes =
        bit_width != 0 ? (first_bit + std::min(bit_width, 8 * type.size) + 7) / 8 : type.size;
    // x86-32 has a long double and _BitInts of 12 bytes.
    const bool widened = type.size == 12 && (type.kind == TypeKind::kFloat || type.count != 0);
    if (type.size > 16 || (!std::has_single_bit(type.size) && !widened) || bytes > context.room) {
      return Placeholder(ValueKind::kUnavailable);
    }
    const auto size = static_cast<uint8_t>(std::bit_ceil(type.size));
    Built built{{.size = size}, {.kind = Kind::kCopy, .at = context.at, .size = size}};
    built.type.is_signed =
        type.kind == TypeKind::kSigned || (type.kind != TypeKind::kFloat && type.detail != 0);
    if (type.kind == TypeKind::kSigned || type.kind == TypeKind::kUnsigned) {
      built.type.kind = ValueKind::kInteger;
      if (bit_width == 0) bit_width = type.count;
    } else if ((type.kind == TypeKind::kBool || type.kind == TypeKind::kChar) && size == 1) {
      built.type.kind = type.kind == TypeKind::kBool ? ValueKind::kBool : ValueKind::kChar;
    } else if (type.kind == TypeKind::kEnum && size <= 8) {
      built.type.kind = ValueKind::kEnum;
      for (const abi::Member& label : type.members)
        built.type.labels.push_back({label.name, label.bit_offset});
    } else if (type.kind == TypeKind::kFloat && size >= 2) {
      const auto format = static_cast<abi::FloatFormat>(type.detail);
      built.type.kind = ValueKind::kFloat;
      if (size == 2) {
        built.type.size = 4;
        built.operation.kind = format == abi::FloatFormat::kBfloat ? Kind::kBfloat : Kind::kHalf;
      } else if (size == 16) {
        built.type.size = format == abi::FloatFormat::kX87 ? 10 : 16;
        built.operation.kind = format == abi::FloatFormat::kX87 ? Kind::kX87 : Kind::kQuad;
      }
      bit_width = 0;
    } else {
      return Placeholder(ValueKind::kUnavailable);
    }
    if (bit_width != 0) {
      built.operation = {.kind = Kind::kBits,
                         .is_signed = built.type.is_signed,
                         .at = context.at,
                         .size = size,
                         .count = std::min(bit_width, 8 * type.size),
                         .second = first_bit};
    }
    steps_.Use(context.at, bytes);
    return built;
  }

  Built BuildStruct(const abi::Type& type, const Context& context) {
    Built built{{.kind = type.kind == TypeKind::kUnion ? ValueKind::kUnion : ValueKind::kStruct},
                {}};
    for (const abi::Member& member : type.members) {
      if (budget_ < 0) {
        AddUniquely(built.type.members, {.name = "more"});
        Append(built.operation.children, {.kind = Kind::kPlaceholder});
        break;
      }
      const abi::Type& member_type = table_.TypeOf(member.type);
      const Context inside = context.Inside(member.bit_offset / 8);
      const bool is_bits = member.bit_width != 0 && member_type.kind != TypeKind::kSecret;
      budget_ -= is_bits ? 1 : 0;
      Built part = is_bits
                       ? BuildScalar(member_type, inside, member.bit_offset % 8, member.bit_width)
                       : BuildValue(member_type, inside);
      AddUniquely(built.type.members, {.name = member.name, .type = std::move(part.type)});
      Append(built.operation.children, std::move(part.operation));
    }
    return built;
  }

  bool IsEmpty(const abi::Type& type) const {
    int steps_left = kMaxValuesPerField;  // Descriptors are untrusted, and may have cycles.
    return IsEmpty(type, steps_left);
  }
  bool IsEmpty(const abi::Type& type, int& steps_left) const {
    if (--steps_left < 0) return false;
    if (type.kind == TypeKind::kArray) return IsEmpty(table_.TypeOf(type.element), steps_left);
    return (type.kind == TypeKind::kStruct || type.kind == TypeKind::kUnion) &&
           std::ranges::all_of(type.members, [&](const abi::Member& member) {
             return IsEmpty(table_.TypeOf(member.type), steps_left);
           });
  }

  // Builds up to `count` elements, all of one type, and returns that.
  ValueType BuildElements(const abi::Type& type, Context context, uint64_t count,
                          std::vector<Operation>& elements) {
    const abi::Type& element = table_.TypeOf(type.element);
    const uint32_t room = context.room;
    context.room = std::min<uint64_t>(room, type.stride);
    context.in_list = true;
    const int before = budget_;
    Built first = BuildValue(element, context.Inside(0));
    const int cost = before - budget_;
    elements.push_back(std::move(first.operation));
    const auto fits = [&](uint64_t i) { return (i + 1) * type.stride <= room || IsEmpty(element); };
    for (uint64_t i = 1; i < count && fits(i) && budget_ >= cost; ++i) {
      const int left = budget_ - cost;
      budget_ = before;
      context.at = context.at + type.stride;
      elements.push_back(BuildValue(element, context.Inside(0)).operation);
      budget_ = left;
    }
    return std::move(first.type);
  }

  Built BuildArray(const abi::Type& type, const Context& context) {
    if (type.count == 0 && type.kind == TypeKind::kFixedList) {
      return {{.kind = ValueKind::kList, .members = {{.type = {.kind = ValueKind::kUnavailable}}}},
              {.kind = Kind::kFixedList}};
    }
    if (type.count == 0) return {{.kind = ValueKind::kStruct}, {}};
    // Empty classes are passed in no register, and need none to be shown.
    if (context.room == 0 && !IsEmpty(type)) return Placeholder(ValueKind::kUnavailable);
    if (type.is_text) {
      const auto size =
          static_cast<uint32_t>(std::min<uint64_t>({type.count, context.room, kMaxText}));
      budget_ -= static_cast<int>(size / 16);
      steps_.Use(context.at, size);
      return {{.kind = ValueKind::kText},
              {.kind = Kind::kArrayText, .at = context.at, .size = size, .count = type.count}};
    }
    // A vector register's lanes are all shown.
    const uint64_t limit =
        std::max<uint64_t>(kMaxArrayElements, 64 / std::max<uint64_t>(type.stride, 1));
    std::vector<Operation> elements;
    Built built{{.members = {{.type = BuildElements(type, context, std::min(type.count, limit),
                                                    elements)}}},
                {}};
    if (type.kind == TypeKind::kFixedList) {
      built.type.kind = ValueKind::kList;
      built.operation = {.kind = Kind::kFixedList, .count = elements.size(), .second = type.count};
    } else {
      built.type.kind = ValueKind::kArray;
      built.type.count = elements.size();
      built.type.full_count = type.count;
    }
    for (Operation& element : elements) Append(built.operation.children, std::move(element));
    return built;
  }

  Built BuildFollowed(const abi::Type& pointee, const Context& context, bool is_reference,
                      bool vouches_within) {
    const uint32_t source = AddStep(ReadKind::kObject, context, 0, false);
    Built inner = BuildValue(
        pointee,
        {{source, 0}, kMaxObjectBytes, context.nesting + 1, vouches_within, context.in_list});
    // An empty class, or a value that is not shown.
    if (is_reference && steps_[source].limit == 0) return inner;
    steps_[source].limit = std::max<uint16_t>(1, steps_[source].limit);
    return Wrap(is_reference ? ValueKind::kReference : ValueKind::kPointer,
                {.kind = is_reference ? Kind::kReference : Kind::kPointer,
                 .at = context.at,
                 .target = source},
                std::move(inner));
  }

  Built BuildPointer(const abi::Type& type, const Context& outer) {
    if (type.size < pointer_size_ || type.first > type.size - pointer_size_)
      return Placeholder(ValueKind::kUnavailable);
    Context context = outer.Inside(type.first);
    const auto use = static_cast<PointerUse>(type.detail);
    const abi::Type& pointee = table_.TypeOf(type.element);
    if (type.element == 0 || (use == PointerUse::kPlain && deref_ != Deref::kAll)) {
      steps_.Use(context.at, pointer_size_);
      Operation copy{.kind = Kind::kCopy, .at = context.at, .size = 8};
      if (pointer_size_ < 8) copy = {.kind = Kind::kBits, .at = context.at, .size = 8, .count = 32};
      return {{.kind = ValueKind::kAddress, .size = 8}, std::move(copy)};
    }
    if (use == PointerUse::kReference || use == PointerUse::kOwner ||
        pointee.kind != TypeKind::kChar) {
      return BuildFollowed(pointee, context, use == PointerUse::kReference, false);
    }
    context.vouched = outer.vouched;
    const uint32_t limit = TextLimit(context);
    budget_ -= static_cast<int>(limit / 32);
    const bool sized = type.count != 0 && type.count <= limit;
    const uint32_t source =
        AddStep(use == PointerUse::kBoundedText ? ReadKind::kTextUpTo : ReadKind::kText, context,
                sized ? type.count : limit, !sized);
    steps_[source].extent_offset = context.at.offset + 8;
    if (sized) steps_[source].options |= abi::kEndsAtLimit;
    return {{.kind = ValueKind::kText}, {.kind = Kind::kText, .at = context.at, .target = source}};
  }

  Built BuildSequence(const abi::Type& type, const Context& outer) {
    const auto extent = static_cast<abi::Extent>(type.detail);
    if (type.size < pointer_size_ ||
        std::max(type.first, type.second) > type.size - pointer_size_ || type.stride == 0 ||
        type.stride > UINT32_MAX || extent > abi::Extent::kFixed) {
      return Placeholder(ValueKind::kUnavailable);
    }
    Context context = outer.Inside(type.first);
    context.vouched = outer.vouched;
    constexpr ReadKind kReads[] = {ReadKind::kCounted, ReadKind::kRange, ReadKind::kObject};
    const uint32_t source = AddStep(kReads[type.detail], context, 0, type.is_text);
    Operation operation{.kind = Kind::kCountedText,
                        .extent = extent,
                        .at = context.at,
                        .target = source,
                        .count = type.count,
                        .second = (outer.at + type.second).offset,
                        .stride = type.stride};
    steps_[source].extent_offset = operation.second;
    steps_[source].element_size = type.stride;
    steps_.Use(outer.at + type.second, pointer_size_);

    const uint64_t most = extent == abi::Extent::kFixed ? type.count : UINT64_MAX;
    if (type.is_text) {
      steps_.Use(outer.at,
                 type.size);  // A short string is in its object, and then needs no second read.
      budget_ -= static_cast<int>(TextLimit(context) / 32);
      steps_[source].limit = std::min<uint64_t>(most, TextLimit(context));
      return {{.kind = ValueKind::kText}, std::move(operation)};
    }
    operation.kind = Kind::kList;
    const uint32_t room = outer.vouched ? kMaxWrittenBytes : kMaxObjectBytes;
    const uint64_t wanted =
        std::min<uint64_t>(most, outer.vouched ? kMaxArrayElements : kMaxListElements);
    ValueType element =
        BuildElements(type, {{source, 0}, room, context.nesting}, wanted, operation.children);
    uint64_t count = operation.children.size();
    const Operation& first = operation.children.front();
    if (first.kind == Kind::kCopy && first.size == type.stride) {
      operation.children.clear();
      count = std::min<uint64_t>(outer.vouched ? most : wanted, room / type.stride);
    }
    operation.size = std::min<uint64_t>(type.stride, room);
    steps_[source].limit = count * operation.size;
    return {{.kind = ValueKind::kList, .members = {{.type = std::move(element)}}},
            std::move(operation)};
  }

  Built BuildShortString(const abi::Type& type, const Context& outer) {
    if (type.size != 3 * pointer_size_) return Placeholder(ValueKind::kUnavailable);
    Context context = outer.Inside(2 * pointer_size_);
    context.vouched = outer.vouched;
    budget_ -= static_cast<int>(TextLimit(context) / 32);
    const uint32_t source = AddStep(ReadKind::kCounted, context, TextLimit(context), true);
    abi::ReadStep& read = steps_[source];
    read.options |= abi::kGuarded;
    read.guard_offset = outer.at.offset;
    read.extent_offset = outer.at.offset + pointer_size_;
    return {{.kind = ValueKind::kText},
            {.kind = Kind::kShortString, .at = outer.at, .target = source}};
  }

  const ProbeTable& table_;
  Deref deref_;
  uint32_t pointer_size_;
  int budget_ = 0;  // Values left for the field being built.
  ReadSteps steps_;
};

}  // namespace

std::string EventFormat::Plan(std::string_view rules) const {
  abi::ReadPlan plan{.step_count = static_cast<uint16_t>(steps.size())};
  if (!rules.empty()) plan.rules = sizeof plan + steps.size() * sizeof steps[0];
  for (const abi::ReadStep& step : steps) plan.max_bytes += abi::StepBytes(step);
  std::string bytes(reinterpret_cast<const char*>(&plan), sizeof plan);
  return bytes.append(reinterpret_cast<const char*>(steps.data()), steps.size() * sizeof steps[0])
      .append(rules);
}

EventFormat MakeEventFormat(const ProbeTable& table, const ProbeRef& probe, Deref deref) {
  if (probe.group->is_lttng) return MakeLttngFormat(table, probe);
  EventFormat format = Builder(table, deref).Build(probe);
  if (probe.probe->role == abi::ProbeRole::kTailReturn) {
    format.fields = {{"tail", "bool", {.kind = ValueKind::kBool, .size = 1}},
                     {"callee", "uint32_t", {.kind = ValueKind::kInteger, .size = 4}}};
  }
  return format;
}

}  // namespace weft::probes
