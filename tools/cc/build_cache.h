// ccache knows neither the plugin behind a wrapper nor the plugin's lists.
#pragma once

#include "cc/arguments.h"

namespace weft::cc {

// Whether ccache has started this process, as in `ccache weft-cc`.
bool IsUnderCcache();

// For that case. ccache takes a compilation's inputs from its preprocessed text, so this appends
// line markers that name `files`, and their hash. An empty `output` is the standard output.
void AppendInputs(const Words& files, const std::string& output);

// For the other case, in which ccache stands in for Clang on the PATH.
void ExportInputs(const Words& files);

}  // namespace weft::cc
