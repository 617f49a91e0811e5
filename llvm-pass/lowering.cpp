#include "llvm-pass/lowering.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/CodeGen/StackProtector.h>
#include <llvm/IR/AttributeMask.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <set>

#include "abi/module.h"
#include "llvm-pass/module_data.h"
#include "llvm-pass/site.h"
#include "llvm-pass/site_code.h"

namespace weft::pass {
namespace {

using abi::ProbeRole;

constexpr size_t kMaxSdtOperands = 12;    // libbpf refuses more.
constexpr unsigned kLargeFunction = 150;  // In IR instructions.

abi::Probe DescribeProbe(const ProbeSpec& spec, ProbeRole role) {
  abi::Probe probe{role, role == ProbeRole::kTailReturn ? 1U : 0U, {}};
  for (const ValueSpec& value : spec.ValuesOf(role)) {
    probe.arguments.push_back(value.argument);
    probe.arguments.back().word = probe.word_count;
    probe.word_count += value.word_count;
  }
  return probe;
}

// Keeps a function's fixed allocations in its first block, which is about to be split.
void GatherAllocas(llvm::BasicBlock& entry) {
  llvm::Instruction* first_other = &*entry.getFirstNonPHIOrDbgOrAlloca();
  for (llvm::Instruction& instruction :
       llvm::make_early_inc_range(llvm::make_range(first_other->getIterator(), entry.end()))) {
    auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (alloca != nullptr && alloca != first_other && alloca->isStaticAlloca()) {
      alloca->moveBefore(entry, first_other->getIterator());
    }
  }
}

// What was inferred without the probes no longer holds, should the link optimise again. Nor may it
// inline the function, whose sites name its own frame and rely on its having no red zone.
void ForgetInferences(llvm::Function& function) {
  llvm::AttributeMask inferred;
  for (const auto kind : {llvm::Attribute::Memory, llvm::Attribute::Speculatable,
                          llvm::Attribute::NoSync, llvm::Attribute::AlwaysInline}) {
    inferred.addAttribute(kind);
  }
  function.removeFnAttrs(inferred);
  function.addFnAttr(llvm::Attribute::NoInline);
  for (llvm::User* user : function.users()) {
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(user);
        call && call->getCalledOperand() == &function) {
      call->removeFnAttrs(inferred);
    }
  }
}

// The words that sites spill are no buffer of the program's. A check for their sake would cost
// time, and crash an ifunc resolver's helper, which runs before there is a canary to read.
void DropUnneededStackProtector(llvm::Function& function) {
  if (llvm::StackProtector::requiresStackProtector(&function)) return;
  function.removeFnAttr(llvm::Attribute::StackProtect);
  function.removeFnAttr(llvm::Attribute::StackProtectStrong);
}

class SiteLowering {
 public:
  SiteLowering(ModuleData& data, const ProbeSpec& spec, const Site& site, llvm::Constant* flag,
               FrameSource frame)
      : data_(data),
        spec_(spec),
        site_(site),
        flag_(flag),
        frame_(frame),
        builder_(site.call),
        words_(site.call->args()) {}

  void Run() {
    const std::string name = spec_.group.SdtName(site_.role);
    // Only where arguments must not be evaluated: some tools refuse a probe that has a semaphore.
    const bool guarded = spec_.group.IsHandWritten() &&
                         (site_.role == ProbeRole::kPlain || site_.role == ProbeRole::kEntry);
    llvm::Constant* semaphore = guarded ? data_.Semaphore(spec_.group.provider, name) : nullptr;
    if (site_.is_test) {
      site_.call->replaceAllUsesWith(data_.cpu().build_semaphore_test(builder_, flag_, semaphore));
    } else {
      llvm::Value* enabled = data_.cpu().build_probe_and_test(
          builder_, {spec_.group.provider, name, semaphore, SdtOperands()}, flag_);
      ReleaseSpills();
      builder_.SetInsertPoint(
          llvm::SplitBlockAndInsertIfThen(enabled, site_.call, false, Weights(guarded)));
      CallRuntime();
      ReleaseSpills();
    }
    site_.call->eraseFromParent();
  }

 private:
  llvm::MDNode* Weights(bool guarded) {
    llvm::MDBuilder weights(builder_.getContext());
    if (guarded) return weights.createLikelyBranchWeights();
    // The far end of a large function is two long jumps away, and one short jump over the call is
    // little beside the rest of its work. These odds keep it in line, but are not even: then
    // the register allocator adds copies to the function for the call's sake.
    const bool in_line = frame_ == FrameSource::kDescribedHere &&
                         words_.size() <= abi::kMaxRegisterWords &&
                         site_.call->getFunction()->getInstructionCount() >= kLargeFunction;
    return in_line ? weights.createBranchWeights(1, 3) : weights.createUnlikelyBranchWeights();
  }

  llvm::Value* Spill(llvm::ArrayRef<llvm::Value*> words) {
    llvm::BasicBlock& entry = site_.call->getFunction()->getEntryBlock();
    llvm::Value* block =
        llvm::IRBuilder<>(&entry, entry.begin())
            .CreateAlloca(llvm::ArrayType::get(builder_.getInt64Ty(), words.size()));
    builder_.CreateLifetimeStart(block);
    spills_.push_back(block);
    for (size_t i = 0; i < words.size(); ++i) {
      // A callee's address is read as a whole word.
      const bool narrow = words[i]->getType()->isPointerTy() &&
                          entry.getModule()->getDataLayout().getPointerSize() < 8;
      builder_
          .CreateStore(narrow ? builder_.CreatePtrToInt(words[i], builder_.getInt64Ty()) : words[i],
                       builder_.CreateConstGEP1_64(builder_.getInt64Ty(), block, i))
          ->setNoSanitizeMetadata();
    }
    return block;
  }

  // So that all the sites of a function share one place in its frame.
  void ReleaseSpills() {
    while (!spills_.empty()) builder_.CreateLifetimeEnd(spills_.pop_back_val());
  }

  llvm::SmallVector<SdtOperand> SdtOperands() {
    llvm::SmallVector<SdtOperand> operands;
    // bpftrace attaches to no site of a probe unless all have the operand that it reads.
    if (site_.role == ProbeRole::kTailReturn && !spec_.result.empty()) return {{nullptr, 8}};
    llvm::ArrayRef<llvm::Value*> rest = words_;
    for (const ValueSpec& value :
         llvm::ArrayRef(spec_.ValuesOf(site_.role)).take_front(kMaxSdtOperands)) {
      const llvm::ArrayRef<llvm::Value*> own = rest.take_front(value.word_count);
      rest = rest.drop_front(value.word_count);
      const int size = static_cast<int>(value.sdt_size);
      if (value.sdt_form == SdtForm::kZero) {
        operands.push_back({builder_.getInt64(0), size});
      } else if (value.sdt_form == SdtForm::kAddressOfWords) {
        operands.push_back({Spill(own), size});
      } else {
        operands.push_back({own.front(), value.sdt_form == SdtForm::kSigned ? -size : size});
      }
    }
    return operands;
  }

  void CallRuntime() {
    uint32_t entry = words_.size();
    if (words_.size() > abi::kMaxRegisterWords || !data_.cpu().has_word_registers) {
      entry = abi::kBlockEntry;
      words_ = {words_.empty() ? llvm::PoisonValue::get(builder_.getPtrTy()) : Spill(words_),
                builder_.getInt32(8 * words_.size())};
    } else if (words_.size() == 1 &&
               (site_.role == ProbeRole::kReturn || site_.role == ProbeRole::kTailReturn)) {
      entry = abi::kResultEntry;
    }
    data_.cpu().build_thunk_call(builder_, {data_.Thunk(entry), entry, flag_, frame_, words_});
  }

  ModuleData& data_;
  const ProbeSpec& spec_;
  const Site& site_;
  llvm::Constant* flag_;
  FrameSource frame_;
  llvm::IRBuilder<> builder_;
  Words words_;
  llvm::SmallVector<llvm::Value*> spills_;
};

void LowerGroup(ModuleData& data, const llvm::MDNode& node, llvm::ArrayRef<Site> sites) {
  ProbeSpec spec = DecodeSpec(node);
  std::set<ProbeRole> roles;
  bool shared = spec.group.kind == abi::GroupKind::kCall;
  bool one_frame = data.cpu().describes_frames && spec.group.kind == abi::GroupKind::kFunction &&
                   sites.front().call->getFunction()->hasFnAttribute(kFinalAttribute);
  for (const Site& site : sites) {
    roles.insert(site.role);
    if (site.role == ProbeRole::kTailReturn) {
      if (const auto* key = llvm::dyn_cast<llvm::ConstantInt>(site.call->getArgOperand(0)))
        spec.group.tail_callees.push_back(static_cast<uint32_t>(key->getZExtValue()));
    }
    one_frame &= site.call->getFunction() == sites.front().call->getFunction();
    shared |= site.call->getFunction()->hasComdat();
  }
  for (const ProbeRole role : roles) spec.group.probes.push_back(DescribeProbe(spec, role));
  llvm::GlobalVariable* flags = data.AddGroup(spec.group, shared);

  llvm::IRBuilder<> builder(node.getContext());
  for (const Site& site : sites) {
    const size_t index = std::distance(roles.begin(), roles.find(site.role));
    llvm::Constant* flag = llvm::ConstantExpr::getGetElementPtr(
        builder.getInt8Ty(), flags, builder.getInt64(index * sizeof(abi::Flag)));
    FrameSource frame = FrameSource::kAtSite;
    if (one_frame && !shared)
      frame = site.role == ProbeRole::kEntry ? FrameSource::kDescribedHere
                                             : FrameSource::kDescribedElsewhere;
    SiteLowering(data, spec, site, flag, frame).Run();
  }
}

}  // namespace

void LowerSites(llvm::Module& module) {
  llvm::MapVector<llvm::MDNode*, llvm::SmallVector<Site>> groups;
  llvm::SetVector<llvm::Function*> hosts;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (const std::optional<Site> site = Site::Of(&instruction)) {
        groups[site->spec].push_back(*site);
        hosts.insert(&function);
      }
    }
  }
  for (llvm::Function* function : hosts) {
    if (const char* obstacle = CpuOf(module).obstacle(*function)) {
      module.getContext().diagnose(llvm::DiagnosticInfoUnsupported(
          *function,
          llvm::Twine("weft: this function cannot hold an event, nor inline one: ") + obstacle));
    }
    GatherAllocas(function->getEntryBlock());
    ForgetInferences(*function);
    DropUnneededStackProtector(*function);
  }

  ModuleData data(module, TakeTypes(module));
  for (const auto& [node, sites] : groups) LowerGroup(data, *node, sites);
  data.Finish();

  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (function.use_empty() && Site::IsPlaceholder(function)) function.eraseFromParent();
  }
}

}  // namespace weft::pass
