#include "tracectl/capture_options.h"

#include <sstream>

#include "filter/filter_check.h"
#include "schema/context.h"

namespace weft::tracectl {

Option ContextOption(ContextSet& out) {
  return {"-t,--context", "TYPE", "Add this to each event, such as procname or callstack-user",
          true, [&out](const std::string& text) -> Result<> {
            std::istringstream names(text);
            for (std::string name; std::getline(names >> std::ws, name, ',');) {
              WEFT_TRY_VALUE(type, ParseContextType(name));
              out.Add(type);
            }
            return {};
          }};
}

bool CheckFilter(const std::string& filter) {
  if (filter.empty()) return true;
  const std::vector<std::string> mistake = filter::FindMistake(filter);
  for (const std::string& line : mistake) PrintMessage(line);
  return mistake.empty();
}

}  // namespace weft::tracectl
