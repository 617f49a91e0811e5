#include "ctf/stream_files.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>

#include "base/file.h"

namespace weft::ctf {
namespace {

constexpr size_t kMaxOpenFiles = 48;
constexpr size_t kMaxUnwrittenIndex = 8192;

}  // namespace

Result<> AppendWhole(int fd, uint64_t offset, Bytes first, Bytes second, const std::string& path) {
  for (uint64_t at = offset; !first.empty() || !second.empty();) {
    const iovec parts[] = {{const_cast<uint8_t*>(first.data()), first.size()},
                           {const_cast<uint8_t*>(second.data()), second.size()}};
    const ssize_t count = pwritev(fd, parts, 2, static_cast<off_t>(at));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) {
      auto error = FailErrno("cannot write {}", path);
      if (at > offset && ftruncate(fd, static_cast<off_t>(offset)) != 0) {
        error.value().message += "; run tracectl repair on the trace";
      }
      return error;
    }
    const size_t of_first = std::min<size_t>(count, first.size());
    first = first.subspan(of_first);
    second = second.subspan(count - of_first);
    at += count;
  }
  return {};
}

uint32_t StreamFiles::Add() {
  streams_.push_back({.path = StreamPath(folder_, streams_.size())});
  return streams_.size() - 1;
}

Result<> StreamFiles::Append(uint32_t number, PacketHead head, Bytes body, uint64_t lost) {
  Stream& stream = streams_[number];
  if (!stream.fd) {
    if (open_.size() >= kMaxOpenFiles) CloseLeastUsed();
    const int create = stream.size == 0 ? O_CREAT | O_EXCL : 0;
    WEFT_TRY_VALUE(fd, OpenMakingRoom(stream.path, O_WRONLY | create));
    stream.fd = std::move(fd);
    open_.push_back(number);
  }
  stream.last_use = ++uses_;

  head.uuid = uuid_;
  head.stream = number;
  head.sequence = stream.sequence;
  head.discarded = stream.discarded + lost;
  SealPacket(head, body);
  Result<> written = AppendWhole(stream.fd.get(), stream.size, AsBytes(head), body, stream.path);
  if (!written) {
    if (stream.size == 0) {
      unlink(stream.path.c_str());
      stream.fd.Close();
      std::erase(open_, number);
    }
    return written;
  }

  if (stream.size == 0) stream.unwritten_index = kIndexHeader;
  AppendIndexEntry(stream.unwritten_index, stream.size, head);
  stream.size += head.size();
  stream.write_behind.Grown(stream.fd.get(), stream.size);
  stream_bytes_ += head.size();
  stream.last_time = head.end_time;
  stream.discarded = head.discarded;
  ++stream.sequence;
  if (stream.unwritten_index.size() >= kMaxUnwrittenIndex) FlushIndex(number);
  return {};
}

std::vector<uint64_t> StreamFiles::Sizes() const {
  std::vector<uint64_t> sizes(streams_.size());
  std::ranges::transform(streams_, sizes.begin(), &Stream::size);
  return sizes;
}

void StreamFiles::FlushIndexes() {
  for (uint32_t stream = 0; stream < streams_.size(); ++stream) FlushIndex(stream);
}

void StreamFiles::FlushIndex(uint32_t number) {
  Stream& stream = streams_[number];
  if (stream.unwritten_index.empty()) return;
  if (!stream.index_failed) {
    const std::string path = IndexPath(folder_, number);
    const Result<ScopedFd> fd = OpenMakingRoom(path, O_WRONLY | O_CREAT);
    const Bytes entries = TextBytes(stream.unwritten_index);
    if (fd && AppendWhole(fd->get(), stream.index_size, entries, {}, path)) {
      stream.index_size += entries.size();
      index_bytes_ += entries.size();
    } else {
      unlink(path.c_str());
      index_bytes_ -= stream.index_size;
      stream.index_failed = true;
    }
  }
  stream.unwritten_index.clear();
}

Result<ScopedFd> StreamFiles::OpenMakingRoom(const std::string& path, int flags) {
  for (;;) {
    Result<ScopedFd> fd = OpenFile(path, flags | O_NOFOLLOW);
    if (fd || (fd.error().system_code != EMFILE && fd.error().system_code != ENFILE) ||
        !CloseLeastUsed()) {
      return fd;
    }
  }
}

bool StreamFiles::CloseLeastUsed() {
  if (open_.empty()) return false;
  const auto oldest =
      std::ranges::min_element(open_, {}, [&](uint32_t s) { return streams_[s].last_use; });
  streams_[*oldest].fd.Close();
  open_.erase(oldest);
  return true;
}

}  // namespace weft::ctf
