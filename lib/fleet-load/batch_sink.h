// Where one chunk's rows go.
#pragma once

#include <memory>
#include <vector>

#include "fleet-load/chunk_names.h"
#include "fleet-load/uploader.h"

namespace weft::fleet {

struct BatchSink {
  template <typename RowAt>
  void Add(Batch batch, size_t count, RowAt row_at, std::span<const uint32_t> order = {}) {
    if (count == 0) return;
    batch.is_provisional = is_provisional;
    batch.chunk_finish = names.finish;
    const auto& shared = batches.emplace_back(std::make_shared<Batch>(std::move(batch)));
    uploader.Add(shared->table, count, row_at, shared, order);
  }

  const ChunkNames& names;
  Uploader& uploader;
  uint64_t min_duration = 0;
  bool is_provisional = false;
  std::vector<std::shared_ptr<Batch>> batches;
};

}  // namespace weft::fleet
