// The software model of a board, as one recorder runs it: it takes each process's stores from their
// FIFO, and leaves frames in the sink.
#pragma once

#include "abi/stm_area.h"
#include "model/macrocell.h"
#include "model/sink_file.h"

namespace weft::stm {

class Model {
 public:
  // What it knows of one process.
  struct Client {
    uint32_t position = 0;
    uint64_t nanos = 0;
    std::vector<uint32_t> pages;  // For each 16 lanes, their first channel, or 0.

    uint32_t ChannelOf(uint32_t lane) const {
      const uint32_t page = lane / SinkFile::kChannelsPerPage;
      return page < pages.size() ? pages[page] + lane % SinkFile::kChannelsPerPage : 0;
    }
  };

  Model(SinkFile sink, const Faults& faults) : sink_(std::move(sink)), macrocell_(faults) {}

  // Takes what is in `bus`, which is untrusted, and returns the number of entries.
  uint32_t Take(abi::stm::Bus& bus, Client& client);
  void Flush();
  // After a Flush, so that the next owner's bytes come later.
  void Release(Client& client);

  // The last failure to store frames, if there has been one since the last call.
  std::optional<Error> TakeError() { return std::exchange(error_, std::nullopt); }

 private:
  void Store(uint64_t entry, Client& client);

  SinkFile sink_;
  Macrocell macrocell_;
  std::optional<Error> error_;
};

}  // namespace weft::stm
