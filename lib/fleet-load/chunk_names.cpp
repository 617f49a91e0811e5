#include "fleet-load/chunk_names.h"

#include <map>

#include "fleet/identity.h"

namespace weft::fleet {

ChunkNames::ChunkNames(const Catalog& catalog) : catalog(catalog), functions(catalog.classes) {
  std::map<std::string_view, uint32_t> known_builds{{"", 0}};
  for (const EventClass& event : catalog.classes) {
    class_ids.push_back(Hash(ClassNoteOf(event)));
    const auto [build, is_new] = known_builds.try_emplace(event.build, builds.size());
    if (is_new) builds.push_back(event.build);
    class_builds.push_back(build->second);
  }
  for (uint32_t function = 0; function < functions.size(); ++function) {
    function_ids.push_back(FunctionId(catalog.classes[functions[function].class_index]));
  }
}

uint32_t ChunkNames::BuildOf(std::span<const analysis::Call> stack) const {
  constexpr size_t kMaxCallersAsked = 4;
  for (size_t i = stack.size(); i > 0 && stack.size() - i <= kMaxCallersAsked; --i) {
    const analysis::Call& call = stack[i - 1];
    const uint32_t index = call.has_entry() ? call.entry_class
                           : call.exit != nullptr && i == stack.size()
                               ? call.exit->class_index
                               : functions[call.function].class_index;
    if (class_builds[index] != 0) return class_builds[index];
  }
  return 0;
}

}  // namespace weft::fleet
