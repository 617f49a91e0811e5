#include "fleet-load/uploader.h"

#include <random>

namespace weft::fleet {

uint64_t RandomWord() {
  thread_local std::random_device device;
  return uint64_t{device()} << 32 | device();
}

Uploader::Request& Uploader::RequestFor(Table table) {
  Request& request = gathered_[static_cast<size_t>(table)];
  if (table == Table::kCalls && request.blocks.empty()) {
    request.blocks.swap(spare_);
    request.blocks.clear();
    request.blocks.reserve(kSendSize + kBlockSize + kBlockSize / 8);
  }
  return request;
}

void Uploader::Send(Table table) {
  while (in_flight_.size() >= kMaxInFlight) AwaitOldest();
  Request request = std::exchange(gathered_[static_cast<size_t>(table)], {});
  if (request.blocks.empty() || failure_) return;
  const auto send = [&database = database_, table](Request sent) -> Result<std::string> {
    const auto name_batches = [&sent] {
      for (const auto& [offset, batch] : sent.places) {
        // The hour comes first, so that the rows of one time lie together.
        batch->id = batch->chunk_finish / (60 * kMinute) << 48 | RandomWord() >> 16;
        uint8_t* next = reinterpret_cast<uint8_t*>(sent.blocks.data()) + offset;
        for (uint64_t row = 0; row < batch->rows; ++row) next = StoreUnchecked(next, batch->id);
      }
    };
    WEFT_TRY(database.client().Insert(database.NameOf(table), DefinitionOf(table).columns,
                                      sent.blocks, name_batches));
    return std::move(sent.blocks);
  };
  in_flight_.push_back(std::async(std::launch::async, send, std::move(request)));
}

void Uploader::AwaitOldest() {
  Result<std::string> memory = in_flight_.front().get();
  in_flight_.pop_front();
  if (!memory) {
    if (!failure_) failure_ = memory.error();
  } else if (memory->capacity() > spare_.capacity()) {
    spare_ = std::move(*memory);
  }
}

Result<> Uploader::Flush() {
  for (const Table table : kTables) {
    if (!gathered_[static_cast<size_t>(table)].blocks.empty()) Send(table);
  }
  while (!in_flight_.empty()) AwaitOldest();
  if (failure_) return tl::unexpected(*failure_);
  return {};
}

}  // namespace weft::fleet
