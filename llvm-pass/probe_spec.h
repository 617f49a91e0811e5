// What the Clang plugin tells the pass, through metadata in the IR.
#pragma once

#include <vector>

#include "abi/descriptors.h"

namespace llvm {
class MDNode;
class LLVMContext;
class Module;
}  // namespace llvm

namespace weft::pass {

// A part of a value, as Clang's lowering passes it.
struct Piece {
  uint32_t source = 0;     // An IR argument. In a result: 0 is the IR result, n is argument n - 1.
  uint32_t offset = 0;     // Of the part within the value, in bytes.
  uint32_t load_size = 0;  // If not 0, the source points to this many bytes,
  uint32_t load_offset = 0;  // this far on.

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(source, offset, load_size, load_offset);
  }
};

// How a value is given to SDT tools, which know only integers of up to 8 bytes.
enum class SdtForm : uint8_t { kZero, kSigned, kUnsigned, kAddressOfWords };

struct ValueSpec {
  abi::Argument argument;
  uint32_t word_count = 0;
  SdtForm sdt_form = SdtForm::kZero;
  uint32_t sdt_size = 8;
  std::vector<Piece> pieces;

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(argument, word_count, sdt_form, sdt_size, pieces);
  }
};

struct ProbeSpec {
  abi::ProbeGroup group;  // Without its probes, which depend on the sites that survive.
  std::vector<ValueSpec> parameters;
  std::vector<ValueSpec> result;  // None or one.
  uint32_t min_size = 0;
  uint32_t read_depth = 0;  // How many pointers in a row the entry probe may follow.

  const std::vector<ValueSpec>& ValuesOf(abi::ProbeRole role) const;

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(group, parameters, result, min_size, read_depth);
  }
};

// On a function to probe, on a declaration whose calls to probe, and on a call to kEventFunction.
inline constexpr char kSpecMetadata[] = "weft.spec";
// Function attributes.
inline constexpr char kSkippedAttribute[] = "weft-skipped";  // The value says why.
inline constexpr char kNoCallProbesAttribute[] = "weft-no-call-probes";
inline constexpr char kSystemAttribute[] = "weft-system";  // Declared in a system header.
// The function goes from the last pass straight to the optimising code generator.
inline constexpr char kFinalAttribute[] = "weft-final";

// The placeholders of <weft/trace.h>.
inline constexpr char kEnabledFunction[] = "__weft_enabled";
inline constexpr char kEventFunction[] = "__weft_event";
inline constexpr char kScopeBeginFunction[] = "__weft_scope_begin";
inline constexpr char kScopeEndFunction[] = "__weft_scope_end";
inline constexpr unsigned kFirstEventField = 5;

llvm::MDNode* EncodeSpec(llvm::LLVMContext& context, const ProbeSpec& spec);
ProbeSpec DecodeSpec(const llvm::MDNode& node);

void AddType(llvm::Module& module, const abi::Type& type);
// Removes them from the module.
std::vector<abi::Type> TakeTypes(llvm::Module& module);

}  // namespace weft::pass
