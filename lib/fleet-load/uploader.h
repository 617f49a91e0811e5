// Sends blocks of rows in the background, many to a request if they are small.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fleet/database.h"

namespace weft::fleet {

// One block of one chunk's rows.
struct Batch {
  void Cover(uint64_t first, uint64_t last) {
    start = std::min(start, first);
    finish = std::max(finish, last);
  }

  Table table = Table::kCalls;
  bool is_provisional = false;  // Its calls are still open, so the next chunk's load replaces it.
  uint64_t chunk_finish = 0;
  uint64_t start = UINT64_MAX;
  uint64_t finish = 0;
  std::set<uint32_t> minutes;  // Of totals, whose table is not in the order of batches.
  uint64_t rows = 0;
  uint64_t id = 0;  // Each try has a new one, so it is known only after Uploader::Flush.
};

class Uploader {
 public:
  // How large those who gather rows may let a block grow.
  static constexpr size_t kBlockSize = 32 << 20;

  explicit Uploader(const Database& database) : database_(database) {}

  // `row_at` and `order` are as for clickhouse::AppendBlock, with any number as `batch`.
  template <typename RowAt>
  void Add(Table table, size_t count, RowAt row_at, std::shared_ptr<Batch> batch = nullptr,
           std::span<const uint32_t> order = {}) {
    if (count == 0 || failure_) return;
    Request& request = RequestFor(table);
    const auto starts =
        clickhouse::AppendBlock(request.blocks, DefinitionOf(table).columns, count, row_at, order);
    if (batch) {
      batch->rows = count;
      request.places.emplace_back(starts[kBatchColumn], std::move(batch));
    }
    if (request.blocks.size() >= kSendSize) Send(table);
  }

  // Waits until all is stored, or has failed.
  Result<> Flush();
  // After a failure, rows are dropped.
  const std::optional<Error>& failure() const { return failure_; }

 private:
  static constexpr size_t kSendSize = kBlockSize / 4;
  static constexpr size_t kMaxInFlight = 2;

  struct Request {
    std::string blocks;
    std::vector<std::pair<size_t, std::shared_ptr<Batch>>> places;  // Of each `batch` column.
  };

  Request& RequestFor(Table table);
  void Send(Table table);
  void AwaitOldest();

  const Database& database_;
  std::array<Request, std::size(kTables)> gathered_;
  std::deque<std::future<Result<std::string>>> in_flight_;  // Each gives its memory back.
  std::string spare_;
  std::optional<Error> failure_;
};

uint64_t RandomWord();

}  // namespace weft::fleet
