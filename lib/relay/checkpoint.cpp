#include "relay/checkpoint.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "wire/codec.h"

namespace weft::relay {
namespace {

constexpr uint64_t kMagic = 0x3150'4B43'5446'4557;  // "WEFTCKP1"
constexpr size_t kSpareRoom = 16 << 10;

struct Stored {
  uint64_t magic = kMagic;
  uint64_t generation = 0;
  uint64_t checksum = 0;
  Bytes record;

  auto Members() { return std::tie(magic, generation, checksum, record); }
  uint64_t Checksum() const { return ctf::Checksum(record) + generation; }
};

}  // namespace

std::string Checkpoint::FileOf(uint64_t generation) const {
  return fmt::format("{}.{}", path_, generation % 2);
}

std::optional<std::string> Checkpoint::Load() {
  std::optional<std::string> latest;
  for (const uint64_t slot : {0, 1}) {
    const std::string text = ReadFile(FileOf(slot)).value_or("");
    Bytes bytes = ctf::TextBytes(text);
    Stored stored;
    if (wire::Decode(bytes, stored) && stored.magic == kMagic &&
        stored.checksum == stored.Checksum() && (!latest || stored.generation > generation_)) {
      latest.emplace(stored.record.begin(), stored.record.end());
      generation_ = stored.generation;
    }
  }
  return latest;
}

Result<> Checkpoint::Save(std::string_view record) {
  Stored stored{.generation = generation_ + 1, .record = ctf::TextBytes(record)};
  stored.checksum = stored.Checksum();
  std::string text;
  wire::Encode(text, stored);
  const std::string path = FileOf(stored.generation);
  if (text.size() + kSpareRoom / 2 > room_ || access(path.c_str(), F_OK) != 0) {
    room_ = text.size() + kSpareRoom;
    mkdir(path_.substr(0, path_.rfind('/')).c_str(), 0700);
    for (const uint64_t slot : {0, 1}) {
      WEFT_TRY_VALUE(fd, OpenFile(FileOf(slot), O_WRONLY | O_CREAT, 0600));
      posix_fallocate(fd.get(), 0, static_cast<off_t>(room_));
    }
  }
  WEFT_TRY_VALUE(fd, OpenFile(path, O_WRONLY | O_CREAT, 0600));
  WEFT_TRY(WriteAll(fd.get(), text, path));
  ++generation_;
  return {};
}

void Checkpoint::Remove() const {
  // The older first, so that it is never taken for the latest.
  unlink(FileOf(generation_ + 1).c_str());
  unlink(FileOf(generation_).c_str());
}

}  // namespace weft::relay
