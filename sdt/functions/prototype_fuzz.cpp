// Any text is a prototype or an error, and each parameter of one has a name and a size.
#include <cstdlib>

#include "functions/prototype_fit.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weft::functions;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (!HaveSameParameters(text, text, true) || DeclaredName(text).size() > size) std::abort();
  weft::probes::ProbeTable table = std::move(*weft::probes::ProbeTable::Parse({}));
  const weft::Result<Prototype> prototype = ParsePrototype(text, table);
  if (!prototype) return 0;
  if (prototype->signature.Text(prototype->name).empty()) std::abort();
  for (const Value& parameter : prototype->signature.parameters) {
    if (parameter.name.empty() || table.TypeOf(parameter.type).size == 0) std::abort();
  }
  return 0;
}
