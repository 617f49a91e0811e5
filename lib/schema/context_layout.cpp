#include "schema/context_layout.h"

#include <algorithm>

namespace weft {
namespace {

constexpr size_t kMaxFrameText = 1024;

std::string_view UpToNul(std::string_view text, size_t limit) {
  return text.substr(0, std::min(text.find('\0'), limit));
}

bool TakeText(Bytes& bytes, std::string_view& text) {
  const void* nul = bytes.empty() ? nullptr : std::memchr(bytes.data(), 0, bytes.size());
  if (nul == nullptr) return false;
  text = {reinterpret_cast<const char*>(bytes.data()), static_cast<const char*>(nul)};
  bytes = bytes.subspan(text.size() + 1);
  return true;
}

bool TakeNumber(Bytes& bytes, void* number, size_t size) {
  if (bytes.size() < size) return false;
  std::memcpy(number, bytes.data(), size);
  bytes = bytes.subspan(size);
  return true;
}

bool TakeStack(Bytes& bytes, Bytes& stack) {
  StackReader reader(bytes);
  for (StackFrame frame; reader.Next(frame);) {
  }
  stack = bytes.first(bytes.size() - reader.rest().size());
  bytes = reader.rest();
  return reader.is_intact();
}

}  // namespace

uint8_t* WriteContexts(ContextSet contexts, const ContextValues& values, uint8_t* out) {
  for (const ContextType type : contexts) {
    if (type == ContextType::kProcname) {
      out = std::ranges::copy(UpToNul(values.procname, kMaxProcnameSize), out).out;
      *out++ = 0;
    } else if (!IsStack(type)) {
      out = ContextSize(type) == 8 ? StoreUnchecked(out, values[type])
                                   : StoreUnchecked(out, static_cast<uint32_t>(values[type]));
    }
  }
  return out;
}

bool ReadContexts(ContextSet contexts, Bytes& body, ContextValues& values) {
  for (const ContextType type : contexts) {
    bool is_whole = false;
    if (type == ContextType::kProcname) {
      is_whole = TakeText(body, values.procname);
    } else if (IsStack(type)) {
      is_whole = TakeStack(
          body, type == ContextType::kCallstackUser ? values.user_stack : values.kernel_stack);
    } else {
      values[type] = 0;
      is_whole = TakeNumber(body, &values[type], ContextSize(type));
    }
    if (!is_whole) return false;
  }
  return true;
}

std::string StackWriter::EncodePlace(const StackFrame& frame) {
  std::string place;
  place.append(UpToNul(frame.function, kMaxFrameText)) += '\0';
  place.append(UpToNul(frame.file, kMaxFrameText)) += '\0';
  place.append(reinterpret_cast<const char*>(&frame.line), sizeof frame.line);
  place.append(UpToNul(frame.module, kMaxFrameText)) += '\0';
  return place;
}

bool StackWriter::Add(uint64_t address, std::string_view place) {
  is_full_ = is_full_ || out_ - start_ + sizeof address + place.size() > kMaxStackSize;
  if (is_full_) return false;
  out_ = StoreUnchecked(out_, address);
  std::memcpy(out_, place.data(), place.size());
  out_ += place.size();
  ++count_;
  return true;
}

uint8_t* StackWriter::Finish(bool is_whole) {
  StoreUnchecked(StoreUnchecked(start_, is_full_ || !is_whole), count_);
  return out_;
}

StackReader::StackReader(Bytes stack) {
  if (stack.size() < kStackHeadSize) return;
  is_cut_ = stack[0] != 0;
  left_ = LoadUnchecked<uint16_t>(&stack[1]);
  rest_ = stack.subspan(kStackHeadSize);
}

bool StackReader::Next(StackFrame& frame) {
  const bool is_whole = left_ > 0 && TakeNumber(rest_, &frame.address, sizeof frame.address) &&
                        TakeText(rest_, frame.function) && TakeText(rest_, frame.file) &&
                        TakeNumber(rest_, &frame.line, sizeof frame.line) &&
                        TakeText(rest_, frame.module);
  if (is_whole) --left_;
  return is_whole;
}

}  // namespace weft
