#pragma once

#include <vector>

#include "base/bytes.h"
#include "probes/event_format.h"

namespace weft::probes {

// Encodes the payload of a record as the fields of an event (docs/formats/trace.md).
class PayloadEncoder {
 public:
  // Writes at most kMaxEventSize bytes at `out` and returns their end, or null if `payload` is not
  // one of this format. `payload` must not change meanwhile, and 8 bytes past it must be readable.
  uint8_t* Encode(const EventFormat& format, bool has_marks, Bytes payload, uint8_t* out);

  // Whether the last event had a value that is not whole, and no mark to say so.
  bool has_cut_value() const { return has_cut_value_; }

 private:
  struct Source {
    const uint8_t* bytes;
    uint32_t size;
    abi::ReadState state;
  };

  bool FindSources(Bytes payload);
  const Source& SourceOf(uint32_t source) const;
  // Zeros, where nothing was read.
  const uint8_t* At(Location location, uint32_t size) const;
  uint64_t WordAt(Location location) const { return LoadUnchecked<uint64_t>(At(location, 8)); }
  // A pointer or a count.
  uint64_t PointerAt(Location location) const {
    return format_->pointer_size == 8 ? WordAt(location) : LoadUnchecked<uint32_t>(At(location, 4));
  }
  uint64_t ExtentOf(const Operation& operation) const;

  void Run(const std::vector<Operation>& operations);
  void Run(const Operation& operation);
  void PutBits(const Operation& operation);
  void PutText(const uint8_t* text, size_t size);
  void PutCountedText(const uint8_t* text, size_t size, uint64_t full_size, uint16_t number);
  void PutPointedText(const Operation& operation, uint64_t address, uint64_t size);
  void PutList(const Operation& operation);
  void PutBareText(const Operation& operation);
  void PutBareElements(const Operation& operation);
  // Marks a value whose target was not read, and returns whether it was.
  bool CheckRead(const Source& source, uint16_t number, uint64_t address);
  void AddMark(uint16_t number, Mark mark, uint64_t detail);
  template <typename T>
  void Put(const T& value) {
    out_ = StoreUnchecked(out_, value);
  }

  static constexpr size_t kMarkSize = 11;
  static constexpr size_t kMaxMarks = 255;

  const EventFormat* format_ = nullptr;
  uint8_t* out_ = nullptr;
  Source sources_[abi::kMaxReadSteps + 1] = {};
  uint16_t next_number_ = 0;
  int unread_depth_ = 0;  // Inside references that were not read.
  bool has_cut_value_ = false;
  size_t mark_count_ = 0;
  uint8_t marks_[kMaxMarks * kMarkSize] = {};
};

}  // namespace weft::probes
