#include "runtime/slots.h"

#include "runtime/byte_copy.h"
#include "runtime/kept_calls.h"
#include "runtime/shared_file.h"
#include "runtime/waiting.h"

namespace weft::runtime {
namespace {

constexpr uint32_t kModuleWaitMs = 250;

// Fills `view` from the slot, and returns 0 or a negated error number.
long BuildView(const abi::Slot& slot, uint32_t epoch, SlotView& view) {
  CopyBytes(&view.config, &slot.config, sizeof view.config);
  __atomic_thread_fence(__ATOMIC_ACQUIRE);  // The copy is whole if the epoch has not changed.
  if (abi::LoadRelaxed(slot.epoch) != epoch) return -EAGAIN;
  view.layout = abi::LayOut(view.config);
  if (view.layout.size == 0 || view.layout.size > view.config.size) return -EINVAL;
  const long range = MapConsumersRange(view.config.offset, view.config.size);
  if (Failed(range)) return range;

  view.range = reinterpret_cast<uint8_t*>(range);
  view.data = view.range + view.layout.data;
  view.data_stride = view.layout.data_stride;
  view.ring_mask = view.data_stride - 1;
  view.capacity = (1U << view.config.sub_buffer_shift) - 1;
  view.cpu_rings = view.config.cpu_rings;
  view.plans = view.range + view.layout.plans;
  view.plans_size = view.config.plans_size;
  view.module_plans = &weft_process.control->modules[0].plans[&slot - weft_process.control->slots];
  view.slot = &slot;
  const uint32_t buckets = abi::KeptCallsSize(view.config.plans_size) / KeptCall::kBucketBytes;
  uint8_t* table = view.range + view.layout.plans + abi::KeptCallsOffset(view.config.plans_size);
  view.kept_calls = buckets != 0 ? reinterpret_cast<uint64_t*>(table) : nullptr;
  view.kept_calls_mask = buckets - 1;
  view.epoch = epoch;
  view.stamp = weft_process.stamp;
  return 0;
}

}  // namespace

const SlotView* RefreshView(int index) {
  abi::Slot& slot = weft_image.control->slots[index];
  if (abi::LoadRelaxed(slot.map_error) != 0) return nullptr;
  const ScopedSetup setup;
  if (!setup || weft_process.control == nullptr) return nullptr;
  const uint32_t epoch = abi::LoadAcquire(slot.epoch);  // Pairs with the consumer's claim.
  const SlotView* old = weft_process.views[index];
  if (epoch == 0) return nullptr;
  if (old != nullptr && old->epoch == epoch) return old;

  SlotView& view = weft_image.view_storage[index][weft_image.view_turn[index]];
  if (const long error = BuildView(slot, epoch, view); error != 0) {
    if (error != -EAGAIN) abi::StoreRelaxed(slot.map_error, static_cast<uint32_t>(-error));
    return nullptr;
  }
  weft_image.view_turn[index] ^= 1;
  const bool fast = view.config.clock == abi::Clock::kCycleCounter && weft_image.wipes_on_fork;
  // Release: pairs with the loads in weft_record and the fast path.
  abi::StoreRelease(weft_process.views[index], &view);
  abi::StoreRelease(weft_process.fast_views[1U << index], fast ? &view : nullptr);
  return &view;
}

void AwaitConsumers() {
  abi::Control* control = weft_process.control;
  ForEachLiveSlot(control, [control](int, abi::Slot& slot) {
    const uint32_t request = abi::LoadRelaxed(control->request);
    const bool patient = (abi::LoadRelaxed(slot.config.options) & abi::kAwaitOwner) != 0;
    Deadline deadline(patient ? UINT32_MAX : kModuleWaitMs);
    while (abi::OwnerLives(abi::LoadRelaxed(slot.owner))) {
      const uint32_t seen = abi::LoadAcquire(slot.acknowledged);  // After the flags are set.
      if (static_cast<int32_t>(seen - request) >= 0) return;
      if (!deadline.Wait(slot.acknowledged, seen)) {
        abi::AddRelaxed(slot.missed_modules, 1);
        return;
      }
    }
  });
}

}  // namespace weft::runtime
