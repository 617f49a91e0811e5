#include "capture/chunk_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>

#include "base/file.h"

namespace weft::stm {
namespace {

constexpr uint64_t kMagic = 0x524d5453'54464557;  // "WEFTSTMR"
constexpr uint32_t kVersion = 1;
constexpr uint32_t kMaxChunkSize = 1U << 29;

struct Head {
  uint64_t magic;
  uint32_t version;
  uint32_t reserved;
};

struct ChunkHead {
  uint32_t Check() const { return static_cast<uint32_t>(XXH3_64bits(this, 12)); }
  bool IsWhole() const {
    return size <= (tag == Tag::kData ? kDataChunkSize : kMaxChunkSize) && check == Check();
  }

  Tag tag;
  uint32_t size;
  uint32_t body_check;
  uint32_t check;
};

uint32_t BodyCheck(std::string_view body) {
  return static_cast<uint32_t>(XXH3_64bits(body.data(), body.size()));
}

template <typename T>
T Load(const char* bytes) {
  return LoadUnchecked<T>(reinterpret_cast<const uint8_t*>(bytes));
}

// The offset of the next whole head from `offset` on, or `end`.
Result<uint64_t> FindChunk(int fd, const std::string& path, uint64_t offset, uint64_t end) {
  std::string piece;
  // Little at first, so that many small holes cost no more than one large one.
  for (size_t step = 64; offset + sizeof(ChunkHead) <= end;
       offset += step, step = std::min(2 * step, kDataChunkSize)) {
    WEFT_TRY(ReadAt(fd, path, offset, step + sizeof(ChunkHead), piece));
    for (size_t i = 0; i + sizeof(ChunkHead) <= piece.size(); ++i) {
      if (piece[i] >= 'A' && piece[i] <= 'Z' && Load<ChunkHead>(&piece[i]).IsWhole())
        return offset + i;
    }
  }
  return end;
}

}  // namespace

std::string FileHead() {
  const Head head{kMagic, kVersion, 0};
  return {reinterpret_cast<const char*>(&head), sizeof head};
}

void AppendChunk(std::string& out, Tag tag, std::string_view body) {
  ChunkHead head{tag, static_cast<uint32_t>(body.size()), BodyCheck(body), 0};
  head.check = head.Check();
  out.append(reinterpret_cast<const char*>(&head), sizeof head);
  out += body;
}

Result<> ReadAt(int fd, const std::string& path, uint64_t offset, size_t size, std::string& out) {
  out.resize(size);
  for (size_t done = 0; done < size;) {
    const ssize_t count = pread(fd, &out[done], size - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) return FailErrno("cannot read {}", path);
    if (count == 0) out.resize(size = done);
    if (count > 0) done += count;
  }
  return {};
}

Result<bool> HasFileHead(int fd, const std::string& path) {
  std::string bytes;
  WEFT_TRY(ReadAt(fd, path, 0, sizeof(Head), bytes));
  if (bytes.size() < sizeof(Head) || Load<Head>(bytes.data()).magic != kMagic) return false;
  if (const uint32_t version = Load<Head>(bytes.data()).version; version > kVersion) {
    return Fail("{} has version {} of the STM's files, and this Weft reads up to {}; update Weft",
                path, version, kVersion);
  }
  return true;
}

Result<> ReadChunks(int fd, const std::string& path, const ChunkVisitor& visitor) {
  struct stat status{};
  if (fstat(fd, &status) != 0) return FailErrno("cannot read {}", path);
  const auto end = static_cast<uint64_t>(status.st_size);
  std::string bytes;
  for (uint64_t offset = sizeof(Head); offset < end;) {
    WEFT_TRY(ReadAt(fd, path, offset, sizeof(ChunkHead), bytes));
    if (bytes.size() < sizeof(ChunkHead) || !Load<ChunkHead>(bytes.data()).IsWhole()) {
      visitor.on_damage(offset);
      WEFT_TRY_VALUE(next, FindChunk(fd, path, offset + 1, end));
      offset = next;
      continue;
    }
    const auto head = Load<ChunkHead>(bytes.data());
    const uint64_t body = offset + sizeof head;
    const bool is_cut = head.size > end - body;
    if (visitor.wants(head.tag)) {
      WEFT_TRY(ReadAt(fd, path, body, std::min<uint64_t>(head.size, end - body), bytes));
      const bool is_usable = is_cut ? head.tag == Tag::kData : BodyCheck(bytes) == head.body_check;
      if (is_usable && !visitor.on_chunk(head.tag, bytes)) return {};
      if (!is_usable && !is_cut) visitor.on_damage(offset);
    }
    if (is_cut) visitor.on_damage(end);
    offset = body + head.size;
  }
  return {};
}

Result<> ReplaceFile(const std::string& path, std::string_view contents) {
  const std::string fresh = fmt::format("{}.{}.new", path, getpid());
  const Result<ScopedFd> fd = OpenFile(fresh, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (!fd) return Fail("cannot write {}: {}", path, std::strerror(fd.error().system_code));
  Result<> written = WriteAll(fd->get(), contents, path);
  if (written && rename(fresh.c_str(), path.c_str()) != 0)
    written = FailErrno("cannot write {}", path);
  if (!written) unlink(fresh.c_str());
  return written;
}

}  // namespace weft::stm
