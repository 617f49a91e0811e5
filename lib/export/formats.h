#pragma once

#include <memory>

#include "base/result.h"
#include "export/exporter.h"

namespace weft::exporting {

// Each opens its output, so that a bad name fails before the trace is read.
Result<std::unique_ptr<Exporter>> CreateChromeExporter(const Job& job);
Result<std::unique_ptr<Exporter>> CreateFoldedExporter(const Job& job);
Result<std::unique_ptr<Exporter>> CreatePageExporter(const Job& job);
Result<std::unique_ptr<Exporter>> CreatePerfettoExporter(const Job& job);
Result<std::unique_ptr<Exporter>> CreateUstExporter(const Job& job);

}  // namespace weft::exporting
