#pragma once

#include <clang/Basic/Diagnostic.h>

namespace weft::plugin {

inline void ReportError(clang::DiagnosticsEngine& diagnostics, const llvm::Twine& message,
                        clang::SourceLocation location = {}, clang::SourceRange range = {}) {
  diagnostics.Report(location,
                     diagnostics.getCustomDiagID(clang::DiagnosticsEngine::Error, "weft: %0"))
      << message.str() << range;
}

}  // namespace weft::plugin
