// What the compiler says of a module's probes and their types. The section kDescriptorsSection is a
// run of entries, with zero words between them where the linker pads. An entry's body is one of the
// structs below, in the encoding of descriptor_encoding.h. Members are only ever appended.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::abi {

inline constexpr uint16_t kDescriptorVersion = 1;

enum class EntryKind : uint16_t {
  kType = 1,
  kProbeGroup = 2,
  // The records of the group with these flags hold the stack pointer, less 8, in place of the
  // frame. The body is an instruction that gives the frame: lea OFFSET(%rsp), %rax.
  kFrame = 3,
  kTarget = 4,  // A Target. Left out where that has its defaults.
};

struct EntryHeader {
  uint32_t size;  // Of the whole entry; a multiple of 4.
  uint16_t version;
  EntryKind kind;
  int32_t flags;  // For a group: its first Flag's address, less this header's.
};
static_assert(sizeof(EntryHeader) == 12);

struct Target {
  uint8_t pointer_size = 8;  // Also that of a sequence's count.

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(pointer_size);
  }
};

// A hash of a type's description, so that equal types are stored once. 0 is no type.
using TypeKey = uint64_t;

enum class TypeKind : uint8_t {
  kOpaque,
  kSecret,
  kSigned,  // `count`, if not 0, is the number of bits that count.
  kUnsigned,
  kBool,
  kChar,      // `detail` is 1 if signed.
  kEnum,      // `detail` is 1 if signed. Each of `members` is a label, its value in `bit_offset`.
  kFloat,     // `detail` is a FloatFormat.
  kPointer,   // At offset `first`, to `element` if that is known. `detail` is a PointerUse.
  kStruct,    // `members`
  kUnion,     // `members`
  kArray,     // `count` of `element`
  kSequence,  // Elements elsewhere, at the pointer at offset `first`. `detail` is an Extent.
  kShortString,  // libc++'s string: inline or elsewhere, by bit 0.
  kOptional,     // `element` at offset `first`, if the byte at `second` is set.
  kDuration,     // `element` ticks of `first` / `second` seconds.
  kFixedList,    // std::array: `count` of `element`
};

enum class FloatFormat : uint8_t { kIeee, kX87, kBfloat };

enum class PointerUse : uint8_t {
  kPlain,        // Followed by --deref all.
  kReference,    //
  kText,         // const char *. `count`, if not 0, bounds it.
  kOwner,        // A smart pointer's.
  kBoundedText,  // printf's %.*s: the int at offset 8 bounds it.
};

enum class Extent : uint8_t {
  kCount,  // A count at offset `second`, as wide as a pointer.
  kEnd,    // An end pointer at offset `second`.
  kFixed,  // `count`
};

struct Member {
  std::string name;
  TypeKey type = 0;
  uint64_t bit_offset = 0;
  uint32_t bit_width = 0;  // Of a bit-field.
  uint64_t span = 0;       // A label also stands for this many values after its own.

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(name, type, bit_offset, bit_width, span);
  }
};

struct Type {
  TypeKey key = 0;
  TypeKind kind = TypeKind::kOpaque;
  uint8_t detail = 0;
  bool is_text = false;  // An array or sequence of characters.
  uint64_t size = 0;
  TypeKey element = 0;
  uint64_t count = 0;
  uint64_t stride = 0;  // From one element to the next.
  uint64_t first = 0;
  uint64_t second = 0;
  std::vector<Member> members;

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(key, kind, detail, is_text, size, element, count, stride, first, second, members);
  }
};

enum class Passing : uint8_t {
  kInWords,    // The value itself starts at `word`.
  kByAddress,  // `word` is its address, which is certain to be readable.
  kWithheld,   // It has no words.
};

// Of a field that was written for LTTng-UST.
enum FieldStyle : uint8_t {
  kHex = 1,
  kBigEndian = 2,  // Its elements are.
  kNoWrite = 4,    // Only filters see it.
};

struct Argument {
  std::string name;
  std::string type_name;
  TypeKey type = 0;
  Passing passing = Passing::kWithheld;
  uint32_t word = 0;
  uint8_t style = 0;  // FieldStyles

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(name, type_name, type, passing, word, style);
  }
};

enum class ProbeRole : uint8_t {
  kPlain,
  kEntry,
  kReturn,
  kTailReturn,  // No arguments; its one word is the callee's address, or its SymbolKey
                // sign-extended.
  kUnwind,
  kSuspend,
  kResume,
};

// All the sites that share a flag and an id.
struct Probe {
  ProbeRole role = ProbeRole::kPlain;
  uint32_t word_count = 0;
  std::vector<Argument> arguments;

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(role, word_count, arguments);
  }
};

enum class GroupKind : uint8_t { kEvent, kFunction, kInlinable, kScope, kCall, kCoroutine };

// The probes of one function, outside call or hand-written event. Their flags are consecutive.
struct ProbeGroup {
  GroupKind kind = GroupKind::kEvent;
  std::string provider;
  std::string name;
  std::string symbol;  // The stem of the SDT names, if that is not `name`.
  std::string signature;
  std::string file;
  uint32_t line = 0;
  uint8_t log_level = 13;
  std::string format;
  std::vector<Probe> probes;
  bool is_lttng = false;               // Written for LTTng-UST.
  std::vector<uint32_t> tail_callees;  // The SymbolKeys of what it jumps to by name.

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(kind, provider, name, symbol, signature, file, line, log_level, format, probes,
            is_lttng, tail_callees);
  }

  bool IsHandWritten() const { return kind == GroupKind::kEvent || kind == GroupKind::kScope; }
  const std::string& Stem() const { return symbol.empty() ? name : symbol; }

  std::string SdtName(ProbeRole role) const {
    constexpr const char* kSuffixes[] = {"",         "__entry",   "__return", "__return",
                                         "__unwind", "__suspend", "__resume"};
    return Stem() + kSuffixes[static_cast<size_t>(role)];
  }
};

// Names a function in a tail call. Its top bit is set. The complete and base variants of a
// constructor or destructor (C1 and C2, D1 and D2) are usually aliases, so they get the same key.
constexpr uint32_t SymbolKey(std::string_view symbol) {
  uint32_t hash = 2166136261;  // FNV-1a
  for (size_t i = 0; i < symbol.size(); ++i) {
    const bool variant = symbol.starts_with("_ZN") && symbol[i] == '1' && i + 1 < symbol.size() &&
                         (symbol[i - 1] == 'C' || symbol[i - 1] == 'D') &&
                         (symbol[i + 1] == 'E' || symbol[i + 1] == 'I');
    hash = (hash ^ static_cast<uint8_t>(variant ? '2' : symbol[i])) * 16777619;
  }
  return hash | 1U << 31;
}

}  // namespace weft::abi
