#include "recording/record_contexts.h"

#include "abi/record_contexts.h"
#include "schema/context.h"
#include "schema/context_layout.h"

namespace weft::recording {

ContextSet CapturedContexts(ContextSet asked) {
  ContextSet captured;
  for (const ContextType type : StoredContexts(asked)) {
    if (!NeedsKernel(type)) captured.Add(type);
  }
  return captured;
}

uint8_t* EncodeContexts(ContextSet captured, Bytes& payload, StackSource* stacks, uint8_t* out) {
  Bytes rest = payload;
  const auto take = [&rest](auto& value) {
    if (rest.size() < sizeof value) return false;
    std::memcpy(&value, rest.data(), sizeof value);
    rest = rest.subspan(sizeof value);
    return true;
  };
  ContextValues values;
  for (const ContextType type :
       captured.Without({ContextType::kProcname, ContextType::kCallstackUser})) {
    if (!take(values[type])) return nullptr;
    if (values[type] == abi::kUnknownContext && !IsUserOrGroup(type)) values[type] = 0;
  }
  char name[abi::kThreadNameSize] = {};
  if (captured.Has(ContextType::kProcname) && !take(name)) return nullptr;
  values.procname = {name, sizeof name};
  out = WriteContexts(captured, values, out);

  if (captured.Has(ContextType::kCallstackUser)) {
    abi::StackHead head{};
    if (!take(head) || head.values_size > rest.size()) return nullptr;
    rest = rest.first(head.values_size);
    const auto& [ip, sp, fp, link] = head.registers;
    const Bytes stack =
        head.stack_offset < payload.size() ? payload.subspan(head.stack_offset) : Bytes();
    out = stacks != nullptr ? stacks->Write({ip, sp, fp, link, true, stack}, out)
                            : StackWriter(out).Finish(false);
  }
  payload = rest;
  return out;
}

}  // namespace weft::recording
