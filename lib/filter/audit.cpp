#include "filter/audit.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <string>

namespace weft::filter {

std::vector<Diagnostic> Audit(const Expression& expression, size_t count,
                              const MakeResolver& make_resolver) {
  if (count == 0) return {};
  std::vector<Diagnostic> warnings;
  std::vector<size_t> classes(count);
  std::iota(classes.begin(), classes.end(), 0);
  std::vector<size_t> with_all_fields = classes;
  std::set<std::string> paths;
  for (const Node& node : expression.nodes()) {
    if (node.kind != Node::Kind::kPath || !paths.insert(node.path.Spelling()).second) continue;
    const auto resolve = [&](size_t event) {
      return make_resolver(event)->Resolve(node.path, Reading::kPresence);
    };
    std::optional<Unresolved> nearest;
    const bool found = std::ranges::any_of(classes, [&](size_t event) {
      const auto operand = resolve(event);
      if (!operand && (!nearest || operand.error().steps_found > nearest->steps_found)) {
        nearest = operand.error();
      }
      return operand.has_value();
    });
    if (!found) warnings.push_back({nearest->reason, node.where});
    std::erase_if(with_all_fields, [&](size_t event) { return !resolve(event); });
  }
  if (!warnings.empty()) return warnings;
  if (with_all_fields.empty()) {
    return {{"no one event has all these fields, and an event that lacks any is rejected",
             expression.nodes().back().where}};
  }

  // A doubt stands only if it does for every class that the filter fits.
  bool fits = false;
  for (const size_t event : with_all_fields) {
    const auto program = Compile(expression, *make_resolver(event));
    if (!program) {
      if (!fits) warnings = {program.error()};
    } else if (!std::exchange(fits, true)) {
      warnings = program->doubts;
    } else {
      std::set<uint32_t> places;
      for (const Diagnostic& doubt : program->doubts) places.insert(doubt.where.begin);
      std::erase_if(warnings,
                    [&](const Diagnostic& one) { return !places.contains(one.where.begin); });
    }
  }
  return warnings;
}

}  // namespace weft::filter
