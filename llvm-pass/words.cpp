#include "llvm-pass/words.h"

#include <llvm/IR/Module.h>

namespace weft::pass {
namespace {

class WordBuilder {
 public:
  WordBuilder(llvm::IRBuilder<>& builder, llvm::MutableArrayRef<llvm::Value*> words)
      : builder_(builder),
        layout_(builder.GetInsertBlock()->getModule()->getDataLayout()),
        words_(words) {}

  // Places `value` as a store at `offset` would.
  void Put(llvm::Value* value, uint64_t offset) {
    llvm::Type* type = value->getType();
    if (auto* record = llvm::dyn_cast<llvm::StructType>(type)) {
      for (unsigned i = 0; i < record->getNumElements(); ++i) {
        Put(builder_.CreateExtractValue(value, i),
            offset + layout_.getStructLayout(record)->getElementOffset(i));
      }
    } else if (auto* array = llvm::dyn_cast<llvm::ArrayType>(type)) {
      for (unsigned i = 0; i < array->getNumElements(); ++i) {
        Put(builder_.CreateExtractValue(value, i),
            offset + i * layout_.getTypeAllocSize(array->getElementType()));
      }
    } else if (type->isPointerTy()) {
      PutWithinWord(value, offset);
    } else {
      PutBits(value, offset);
    }
  }

  void Load(llvm::Value* address, uint64_t size, uint64_t offset) {
    for (uint64_t done = 0; done < size; done += 8) {
      llvm::LoadInst* load = builder_.CreateAlignedLoad(
          builder_.getIntNTy(8 * std::min<uint64_t>(size - done, 8)),
          builder_.CreateConstGEP1_64(builder_.getInt8Ty(), address, done), llvm::Align(1));
      PutBits(load, offset + done);
    }
  }

 private:
  void PutBits(llvm::Value* value, uint64_t offset) {
    const uint64_t bits = layout_.getTypeSizeInBits(value->getType());
    value = builder_.CreateBitCast(value, builder_.getIntNTy(bits));
    for (uint64_t done = 0; done < bits;) {
      const uint64_t taken = std::min(bits - done, 64 - 8 * (offset % 8));
      llvm::Value* part = done == 0 ? value : builder_.CreateLShr(value, done);
      part = builder_.CreateTrunc(part, builder_.getIntNTy(taken));
      const unsigned register_bits = std::max<uint64_t>(8, llvm::PowerOf2Ceil(taken));
      PutWithinWord(builder_.CreateZExt(part, builder_.getIntNTy(register_bits)), offset);
      done += taken;
      offset += (taken + 7) / 8;
    }
  }

  void PutWithinWord(llvm::Value* part, uint64_t offset) {
    if (offset / 8 >= words_.size()) return;  // Padding of a coerced type.
    llvm::Value*& word = words_[offset / 8];
    if (offset % 8 != 0) part = builder_.CreateShl(Widen(part), 8 * (offset % 8));
    word = word == nullptr ? part : builder_.CreateOr(Widen(word), Widen(part));
  }

  llvm::Value* Widen(llvm::Value* value) {
    return value->getType()->isPointerTy() ? builder_.CreatePtrToInt(value, builder_.getInt64Ty())
                                           : builder_.CreateZExt(value, builder_.getInt64Ty());
  }

  llvm::IRBuilder<>& builder_;
  const llvm::DataLayout& layout_;
  llvm::MutableArrayRef<llvm::Value*> words_;
};

}  // namespace

Words BuildWords(llvm::IRBuilder<>& builder, const std::vector<ValueSpec>& values,
                 llvm::ArrayRef<llvm::Value*> sources) {
  Words words;
  for (const ValueSpec& value : values) {
    words.append(value.word_count, nullptr);
    WordBuilder part(builder, llvm::MutableArrayRef(words).take_back(value.word_count));
    for (const Piece& piece : value.pieces) {
      if (piece.load_size != 0) {
        llvm::Value* address = sources[piece.source];
        if (piece.load_offset != 0)
          address = builder.CreateConstGEP1_32(builder.getInt8Ty(), address, piece.load_offset);
        part.Load(address, piece.load_size, piece.offset);
      } else {
        part.Put(sources[piece.source], piece.offset);
      }
    }
  }
  for (llvm::Value*& word : words) {
    if (word == nullptr) word = builder.getInt32(0);
  }
  return words;
}

}  // namespace weft::pass
