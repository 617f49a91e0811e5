// Whatever descriptors say, a probe's plan stays within the runtime's limits, and so do its rules.
#include "base/bytes.h"
#include "probes/fuzz_image.h"
#include "probes/group_rules.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weft;
  using namespace weft::probes;
  FuzzedDataProvider input(data, size);
  const Result<ProbeTable> table = ProbeTable::Parse(TakeImage(input, size));
  if (!table) return 0;
  const auto deref = static_cast<Deref>(size % 3);
  const EventRule rules[] = {{.filter = "a.b[1] > 2"}, {.filter = "a == 'x*'"}, {.filter = "b"}};
  for (const ProbeRef& probe : table->probes()) {
    if (probe.probe == nullptr) continue;
    const EventClass event = table->Describe(probe);
    const ParsedRule rule(rules[size / 3 % std::size(rules)]);
    const auto choices = ChooseProbes(*table, {&probe, 1}, {&event, 1}, {&rule, 1}, deref, {});
    const EventFormat format = MakeEventFormat(*table, probe, deref);
    const std::string plan = format.Plan(choices.at(0).rules);
    if (plan.empty()) continue;
    const auto head = LoadUnchecked<abi::ReadPlan>(reinterpret_cast<const uint8_t*>(plan.data()));
    if (head.step_count > abi::kMaxReadSteps || head.max_bytes > abi::kMaxReadBytes) std::abort();
  }
  return 0;
}
