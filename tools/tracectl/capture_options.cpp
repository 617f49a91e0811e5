#include "tracectl/capture_options.h"

#include <climits>
#include <sstream>

#include "base/units.h"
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

Option BufferSizeOption(std::optional<uint64_t>& out) {
  return SizeOption("--buffer-size", "Buffer memory for each process (64M)", out);
}

Option IgnoreSeccompOption(bool& out) {
  return FlagOption("--ignore-seccomp",
                    "Trust a process's seccomp filter to allow the system calls of tracing", out);
}

Result<> CheckPid(std::optional<uint64_t> pid) {
  if (pid && (*pid == 0 || *pid > INT_MAX)) return Fail("there is no process {}", *pid);
  return {};
}

Result<> CheckBufferSize(std::optional<uint64_t> size) {
  constexpr uint64_t kMinBufferSize = 4096;
  constexpr uint64_t kMaxBufferSize = uint64_t{64} << 30;
  if (size && (*size < kMinBufferSize || *size > kMaxBufferSize)) {
    return Fail("--buffer-size must be from {} to {}, with a unit, as in 64M",
                FormatSize(kMinBufferSize), FormatSize(kMaxBufferSize));
  }
  return {};
}

bool CheckFilter(const std::string& filter) {
  if (filter.empty()) return true;
  const std::vector<std::string> mistake = filter::FindMistake(filter);
  for (const std::string& line : mistake) PrintMessage(line);
  return mistake.empty();
}

}  // namespace weft::tracectl
