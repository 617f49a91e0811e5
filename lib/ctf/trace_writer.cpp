#include "ctf/trace_writer.h"

#include "ctf/chunk_writer.h"

namespace weft::ctf {

Result<std::unique_ptr<TraceSink>> CreateTraceWriter(const std::string& folder,
                                                     uint64_t start_time) {
  auto writer = std::make_unique<ChunkWriter>(
      folder, std::make_shared<Lineage>(Lineage{DescribeTrace(start_time)}), start_time);
  WEFT_TRY(writer->Start());
  if (const Result<> started = writer->AddEmptyStream(StreamUse::kGaps); !started) {
    // Half a trace would only be in the way of the next try.
    writer.reset();
    unlink(fmt::format("{}/{}", folder, kMetadataName).c_str());
    rmdir(fmt::format("{}/{}", folder, kIndexFolderName).c_str());
    return tl::unexpected(started.error());
  }
  return writer;
}

}  // namespace weft::ctf
