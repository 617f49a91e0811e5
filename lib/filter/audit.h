#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "filter/compiler.h"

namespace weft::filter {

using MakeResolver = std::function<std::unique_ptr<OperandResolver>(size_t kind_of_event)>;

// Warnings about what keeps the filter from ever matching any of `count` kinds of event.
std::vector<Diagnostic> Audit(const Expression& expression, size_t count,
                              const MakeResolver& make_resolver);

}  // namespace weft::filter
