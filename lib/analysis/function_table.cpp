#include "analysis/function_table.h"

namespace weft::analysis {

void FunctionTable::Update(const std::vector<EventClass>& classes) {
  for (uint32_t index = of_class_.size(); index < classes.size(); ++index) {
    const EventClass& event = classes[index];
    if (event.role == EventRole::kPlain) {
      of_class_.push_back(kNone);
      continue;
    }
    const auto [known, is_new] =
        by_identity_.try_emplace({event.span_id, event.provider, event.subject}, functions_.size());
    if (is_new) {
      const bool is_scope = event.span == SpanKind::kScope;
      functions_.push_back(
          {is_scope ? event.provider + ":" + event.subject : event.subject, index, event.span});
    }
    Function& function = functions_[known->second];
    if (event.role == EventRole::kEntry && classes[function.class_index].role != event.role) {
      function.class_index = index;
    }
    of_class_.push_back(known->second);
  }
}

bool FunctionTable::HasResult(const std::vector<EventClass>& classes, uint32_t function,
                              uint32_t exit_class) const {
  if (FunctionOf(exit_class) == function) return true;
  const EventClass& own = classes[functions_[function].class_index];
  return !own.signature.starts_with("void " + own.subject);
}

}  // namespace weft::analysis
