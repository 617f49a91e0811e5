#include "ctf/tsdl.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/terminal_text.h"
#include "schema/context.h"
#include "schema/context_layout.h"

namespace weft::ctf {
namespace {

constexpr std::string_view kBasicTypes = R"(
typealias integer { size = 8; align = 8; signed = false; } := u8;
typealias integer { size = 16; align = 8; signed = false; } := u16;
typealias integer { size = 32; align = 8; signed = false; } := u32;
typealias integer { size = 64; align = 8; signed = false; } := u64;
typealias integer { size = 8; align = 8; signed = true; } := s8;
typealias integer { size = 16; align = 8; signed = true; } := s16;
typealias integer { size = 32; align = 8; signed = true; } := s32;
typealias integer { size = 64; align = 8; signed = true; } := s64;
typealias integer { size = 32; align = 8; signed = false; base = 16; } := x32;
typealias integer { size = 64; align = 8; signed = false; base = 16; } := x64;
typealias floating_point { exp_dig = 8; mant_dig = 24; align = 8; } := f32;
typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := f64;
typealias struct {
  u16 value;
  enum : u8 { "null" = 1, "unreadable" = 2, "not_followed" = 3, "cut" = 4, "escaped" = 5 } state;
  x64 detail;
} := mark;
)";

constexpr std::string_view kPacketHeader = R"(  packet.header := struct {
    u32 magic;
    u8 uuid[16];
    u32 stream_id;
    u64 stream_instance_id;
  };
)";

constexpr std::string_view kStream = R"(
typealias integer { size = 32; align = 8; signed = false; map = clock.monotonic.value; } := time32;
typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; } := time64;

stream {
  id = 0;
  packet.context := struct {
    time64 timestamp_begin;
    time64 timestamp_end;
    u64 content_size;
    u64 packet_size;
    u64 packet_seq_num;
    u64 events_discarded;
    s32 _vpid;
    u32 cpu_id;
  } align(512);
  event.header := struct {
    enum : u16 { compact = 0 ... 65534, extended = 65535 } id;
    variant <id> {
      struct { time32 timestamp; } compact;
      struct { u32 id; time64 timestamp; } extended;
    } v;
  };
  event.context := struct {
    s32 _vtid;
    x32 _frame;
  };
};
)";

constexpr std::string_view kCallStack =
    "struct { u8 cut; u16 count; "
    "struct { x64 address; string function; string file; u32 line; string module; } "
    "frames[count]; }";

// Other readers print these strings raw, so what a terminal would obey is spelled out first.
std::string Quoted(std::string_view text) {
  std::string out;
  AppendPrintable(out, Printable(text), /*quoted=*/true);
  return out;
}

// Turns the names of one struct's members into distinct TSDL identifiers.
class MemberNames {
 public:
  std::string Add(std::string_view source_name) {
    std::string base;
    for (const uint8_t c : source_name) {
      if ((c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
        base += static_cast<char>(c);
      } else {
        base += c < 0x80 ? "_" : fmt::format("x{:02x}", c);
      }
    }
    if (base.empty()) base = "unnamed";
    std::string name = base;
    // babeltrace2 can abort on siblings that differ only by a leading underscore. It does not when
    // the longer comes last, as LTTng's _x_length often does.
    if (name.starts_with('_') && name.ends_with("_length") && !names_.contains(name) &&
        !names_.contains("_" + name)) {
      taken_.erase(WithoutLeadingUnderscores(name));
    }
    while (!taken_.insert(WithoutLeadingUnderscores(name)).second) {
      name =
          fmt::format("{}_{}", base, 2 + suffixes_tried_[WithoutLeadingUnderscores(base + "_")]++);
    }
    names_.insert(name);
    // Readers drop one underscore, which keeps a name clear of keywords, except for these three.
    return name == "Bool" || name == "Complex" || name == "Imaginary" ? name : "_" + name;
  }

 private:
  static std::string WithoutLeadingUnderscores(const std::string& name) {
    return name.substr(std::min(name.find_first_not_of('_'), name.size()));
  }

  std::set<std::string> names_;
  std::set<std::string> taken_;  // Without their leading underscores.
  std::map<std::string, size_t> suffixes_tried_;
};

std::string IntegerType(size_t size, bool is_signed) {
  return fmt::format("{}{}", is_signed ? 's' : 'u', size * 8);
}

std::string EnumType(const ValueType& type) {
  std::string container = IntegerType(type.size, type.is_signed);
  if (type.labels.empty()) return container;
  std::string out = "enum : " + container + " {";
  const int spare_bits = 64 - type.size * 8;
  const auto number = [&](uint64_t value) {
    const uint64_t high = value << spare_bits;
    return type.is_signed ? std::to_string(static_cast<int64_t>(high) >> spare_bits)
                          : std::to_string(high >> spare_bits);
  };
  const uint64_t largest = UINT64_MAX >> (spare_bits + (type.is_signed ? 1 : 0));
  for (const EnumLabel& label : type.labels) {
    // babeltrace2 aborts on a range that wraps around.
    const uint64_t span = std::min(label.span, (largest - label.value) << spare_bits >> spare_bits);
    out += fmt::format(" {} = {}{},", Quoted(label.name), number(label.value),
                       span == 0 ? "" : " ... " + number(label.value + span));
  }
  out.back() = ' ';
  return out + "}";
}

const ValueType& Underlying(const ValueType& declared) {
  const ValueType* type = &declared;
  while (type->kind == ValueKind::kReference || type->kind == ValueKind::kDuration)
    type = &type->members[0].type;
  return *type;
}

std::string TypeOf(const ValueType& declared);

std::string Member(const ValueType& declared, const std::string& name) {
  const ValueType& type = Underlying(declared);
  if (type.kind != ValueKind::kArray) return fmt::format("{} {};", TypeOf(type), name);
  return fmt::format("{} {}[{}];", TypeOf(type.members[0].type), name, type.count);
}

std::string Members(const std::vector<Field>& members, MemberNames names = {}) {
  std::string out;
  for (const Field& member : members) {
    if (member.type.kind == ValueKind::kList && member.type.is_sequence) {
      const std::string length = names.Add("_" + member.name + "_length");
      out += fmt::format("u16 {}; {} {}[{}]; ", length, TypeOf(member.type.members[0].type),
                         names.Add(member.name), length);
    } else {
      out += Member(member.type, names.Add(member.name)) + " ";
    }
  }
  return out;
}

std::string_view ContextTsdl(ContextType type) {
  if (IsStack(type)) return kCallStack;
  if (type == ContextType::kProcname) return "string";
  if (type == ContextType::kIp) return "x64";
  return ContextSize(type) == 8 ? "u64" : "u32";
}

std::string TypeOf(const ValueType& declared) {
  const ValueType& type = Underlying(declared);
  switch (type.kind) {
    case ValueKind::kInteger:
      if (type.size <= 8 && type.is_hex) {
        return fmt::format("integer {{ size = {}; align = 8; signed = {}; base = 16; }}",
                           8 * type.size, type.is_signed);
      }
      if (type.size <= 8) return IntegerType(type.size, type.is_signed);
      return fmt::format("struct {{ u64 low; {} high; }}", IntegerType(8, type.is_signed));
    case ValueKind::kBool:
      return "u8";
    case ValueKind::kChar:
      return IntegerType(1, type.is_signed);
    case ValueKind::kEnum:
      return EnumType(type);
    case ValueKind::kFloat:
      if (type.size <= 8) return fmt::format("f{}", type.size * 8);
      return "struct { f64 value; x64 low; x64 high; }";
    case ValueKind::kAddress:
      return "x64";
    case ValueKind::kText:
      return "string";
    case ValueKind::kStruct:
    case ValueKind::kUnion:
      return "struct { " + Members(type.members) + "}";
    case ValueKind::kArray:  // As an element. Readers disagree on the order of a[2][3].
      return fmt::format("struct {{ {} }}", Member(type, "items"));
    case ValueKind::kList:
      return fmt::format("struct {{ {}u16 count; {} items[count]; }}",
                         type.is_sequence ? "" : "u64 size; ", TypeOf(type.members[0].type));
    case ValueKind::kOptional:
    case ValueKind::kPointer:
      return fmt::format("struct {{ {}u8 present; {} value[present]; }}",
                         type.kind == ValueKind::kPointer ? "x64 address; " : "",
                         TypeOf(type.members[0].type));
    case ValueKind::kSecret:
      return R"(enum : u8 { "secret" = 0 })";
    default:
      return R"(enum : u8 { "unavailable" = 0 })";
  }
}

}  // namespace

std::string TraceTsdl(const TraceNote& trace) {
  constexpr int64_t kSecond = 1'000'000'000;
  const int64_t nanos = (trace.epoch_offset % kSecond + kSecond) % kSecond;
  return fmt::format(R"({}{}
trace {{
  major = 1;
  minor = 8;
  uuid = "{}";
  byte_order = le;
{}}};

env {{
  hostname = {};
  domain = "ust";
  tracer_name = "weft";
  tracer_major = {};
  tracer_minor = 0;
}};

clock {{
  name = "monotonic";
  uuid = "{}";
  freq = 1000000000;
  offset_s = {};
  offset = {};
  absolute = true;
}};
{})",
                     kMetadataSignature, kBasicTypes, FormatUuid(trace.uuid), kPacketHeader,
                     Quoted(trace.host), trace.version, FormatUuid(trace.boot_id),
                     (trace.epoch_offset - nanos) / kSecond, nanos, kStream);
}

std::string EventTsdl(uint32_t id, const EventClass& event) {
  // Stacks and marks would belong in the context, but babeltrace2 2.0 aborts on a sequence there.
  std::string context;
  std::string fields;
  MemberNames names;
  for (const ContextType type : event.contexts) {
    const std::string name = ContextFieldName(type);
    (IsStack(type) ? fields : context) +=
        fmt::format("{} {}; ", ContextTsdl(type), IsStack(type) ? names.Add(name) : "_" + name);
  }
  if (event.HasMarks()) {
    const std::string count = fields.empty() ? "" : names.Add("mark_count");
    (count.empty() ? context : fields) +=
        fmt::format("u8 {}; ", count.empty() ? "mark_count" : count);
    fields += fmt::format("mark {}[{}]; ", names.Add("weft_marks"),
                          count.empty() ? "event.context.mark_count" : count);
  }
  return fmt::format(
      "\nevent {{\n  name = {};\n  id = {};\n  stream_id = 0;\n  loglevel = {};\n{}"
      "  fields := struct {{ {}}};\n}};\n",
      Quoted(event.Name()), id, std::min<int>(event.log_level, 14),
      context.empty() ? "" : "  context := struct { " + context + "};\n",
      fields + Members(event.fields, std::move(names)));
}

}  // namespace weft::ctf
