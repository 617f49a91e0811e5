#include "ctf/stream_files.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"

namespace weft::ctf {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxOpenFiles = 48;
constexpr size_t kMaxUnwrittenIndex = 8192;

uint64_t IndexSize(uint64_t packets) { return kIndexHeader.size() + packets * sizeof(IndexEntry); }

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

std::string StreamFiles::NewName(uint32_t channel) const {
  const std::vector<ChannelInfo>& channels = lineage_.channels;
  for (uint64_t number = 0;; ++number) {
    std::string name =
        fmt::format("{}_{}", channel < channels.size() ? channels[channel].name : "stream", number);
    // The files of a stream a_1 could be taken for the streams of a channel a_1.
    if (std::ranges::find(streams_, name, &Stream::name) == streams_.end() &&
        std::ranges::find(channels, name, &ChannelInfo::name) == channels.end()) {
      return name;
    }
  }
}

uint32_t StreamFiles::Add(uint32_t channel, StreamUse use, uint64_t time) {
  Stream stream;
  stream.name = NewName(channel);
  const auto idle = std::ranges::find_if(lineage_.idle_streams, [&](const StreamCounters& one) {
    return one.channel == channel && one.use == use && one.last_time <= time;
  });
  if (idle == lineage_.idle_streams.end()) {
    stream.first = {lineage_.next_stream_id++, channel, use};
  } else {
    stream.first = *idle;
    lineage_.idle_streams.erase(idle);
  }
  stream.now = stream.first;
  if (channel < lineage_.channels.size() && lineage_.channels[channel].file_size > 0) {
    stream.file_size = lineage_.channels[channel].file_size;
    stream.file_count = lineage_.channels[channel].file_count;
  }
  streams_.push_back(std::move(stream));
  return streams_.size() - 1;
}

void StreamFiles::ReturnStreams(bool unused) {
  for (const Stream& stream : streams_) {
    StreamCounters& idle = lineage_.idle_streams.emplace_back(unused ? stream.first : stream.now);
    idle.last_time = stream.now.last_time;
  }
  CloseDescriptors();
  streams_.clear();
}

void StreamFiles::RemoveOldest(Stream& stream) {
  const StoredFile& file = stream.files.front();
  unlink(IndexPath(folder_, file.name).c_str());
  unlink(StreamPath(folder_, file.name).c_str());
  stream.removed.packets += file.packets;
  stream.removed.events += file.events;
  stream.removed.lost += file.lost;
  removed_bytes_ += file.size + (file.size > 0 ? IndexSize(file.packets) : 0);
  stream.files.pop_front();
}

void StreamFiles::BeginFile(uint32_t number) {
  FlushIndex(number);
  Stream& stream = streams_[number];
  stream.Close();
  std::erase(open_, number);
  std::string name = stream.name;
  if (stream.file_size > 0) {
    if (stream.file_count > 0 && stream.files.size() >= stream.file_count) RemoveOldest(stream);
    name += fmt::format(
        "_{}", stream.file_count > 0 ? stream.files_begun % stream.file_count : stream.files_begun);
  }
  ++stream.files_begun;
  stream.path = StreamPath(folder_, name);
  stream.files.push_back({std::move(name), stream.now.sequence});
  stream.index_size = 0;
  stream.index_failed = false;
  stream.write_behind = {};
}

Result<> StreamFiles::Append(uint32_t number, PacketHead head, Bytes body, uint64_t lost) {
  Stream& stream = streams_[number];
  // The two packets of a gap stay together, or babeltrace2 might find no count to compare with.
  const uint64_t room = head.event_count > 0 ? sizeof head + body.size()
                        : body.empty()       ? 2 * sizeof head + sizeof(GapTrailer)
                                             : 0;
  if (stream.files.empty() || (stream.file_size > 0 && stream.files.back().size > 0 && room > 0 &&
                               stream.files.back().size + room > stream.file_size)) {
    BeginFile(number);
  }
  StoredFile& file = stream.files.back();
  if (!stream.fd) {
    if (open_.size() >= kMaxOpenFiles) CloseLeastUsed();
    const int create = file.size == 0 ? O_CREAT | O_EXCL : 0;
    WEFT_TRY_VALUE(fd, OpenMakingRoom(stream.path, O_WRONLY | create));
    stream.fd = std::move(fd);
    open_.push_back(number);
  }
  stream.last_use = ++uses_;

  head.uuid = lineage_.trace.uuid;
  head.stream = stream.now.id;
  head.sequence = stream.now.sequence;
  head.discarded = stream.now.discarded + lost;
  SealPacket(head, body);
  Result<> written = AppendWhole(stream.fd.get(), file.size, AsBytes(head), body, stream.path);
  if (!written) {
    if (file.size == 0) {
      unlink(stream.path.c_str());
      stream.Close();
      std::erase(open_, number);
    }
    return written;
  }

  if (file.size == 0) stream.unwritten_index = kIndexHeader;
  AppendIndexEntry(stream.unwritten_index, file.size, head);
  file.size += head.size();
  ++file.packets;
  file.events += head.event_count;
  file.lost += lost;
  file.gaps += head.is_gap() ? 1 : 0;
  if (stream.file_count > 0) file.processes.insert(head.process);
  stream.write_behind.Grown(stream.fd.get(), file.size);
  written_bytes_ += head.size();
  stream.now.last_time = head.end_time;
  stream.now.discarded = head.discarded;
  ++stream.now.sequence;
  if (stream.unwritten_index.size() >= kMaxUnwrittenIndex) FlushIndex(number);
  if (lineage_.observer != nullptr) lineage_.observer->OnPacket(folder_, file, head, lost);
  return {};
}

void StreamFiles::FlushIndexes() {
  for (uint32_t stream = 0; stream < streams_.size(); ++stream) FlushIndex(stream);
}

void StreamFiles::FlushIndex(uint32_t number) {
  Stream& stream = streams_[number];
  if (stream.unwritten_index.empty()) return;
  if (!stream.index_failed) {
    const std::string path = IndexPath(folder_, stream.files.back().name);
    const Result<ScopedFd> fd = OpenMakingRoom(path, O_WRONLY | O_CREAT);
    const Bytes entries = TextBytes(stream.unwritten_index);
    if (fd && AppendWhole(fd->get(), stream.index_size, entries, {}, path)) {
      stream.index_size += entries.size();
      written_bytes_ += entries.size();
    } else {
      unlink(path.c_str());
      written_bytes_ -= std::min(written_bytes_, stream.index_size);
      stream.index_failed = true;
    }
  }
  stream.unwritten_index.clear();
}

void StreamFiles::CloseDescriptors() {
  for (const uint32_t number : std::exchange(open_, {})) streams_[number].Close();
}

Result<> StreamFiles::RestoreFiles(Stream& stream) {
  const auto head_at = [](const Result<ScopedFd>& fd, uint64_t offset, PacketHead& head) {
    return fd && pread(fd->get(), &head, sizeof head, static_cast<off_t>(offset)) == sizeof head &&
           IsSound(head);
  };
  PacketHead head;
  // The limit may have removed some since, and given their names to newer ones.
  while (stream.file_count > 0 && !stream.files.empty() &&
         !(head_at(OpenFile(StreamPath(folder_, stream.files[0].name), O_RDONLY), 0, head) &&
           head.sequence == stream.files[0].first_sequence)) {
    RemoveOldest(stream);
  }
  for (StoredFile& file : stream.files) {
    if (stream.file_count == 0) break;
    const Result<ScopedFd> fd = OpenFile(StreamPath(folder_, file.name), O_RDONLY);
    for (uint64_t at = 0; at < file.size && head_at(fd, at, head); at += head.size()) {
      file.processes.insert(head.process);
    }
  }
  if (stream.files.empty()) return {};
  const StoredFile& last = stream.files.back();
  stream.path = StreamPath(folder_, last.name);
  if (last.size == 0) return {};
  // What a loss of power has taken comes back as zeros, which readers report as damage.
  WEFT_TRY_VALUE(fd, OpenFile(stream.path, O_WRONLY | O_CREAT | O_NOFOLLOW));
  if (ftruncate(fd.get(), static_cast<off_t>(last.size)) != 0) {
    return FailErrno("cannot shorten {}", stream.path);
  }
  const std::string index = IndexPath(folder_, last.name);
  stream.index_size = IndexSize(last.packets);
  std::error_code error;
  stream.index_failed = fs::file_size(index, error) < stream.index_size || error ||
                        truncate(index.c_str(), static_cast<off_t>(stream.index_size)) != 0;
  if (stream.index_failed) unlink(index.c_str());
  return {};
}

Result<> StreamFiles::Restore(std::vector<StreamState> states) {
  std::unordered_set<std::string> kept;
  for (StreamState& state : states) {
    Stream& stream = streams_.emplace_back();
    static_cast<StreamState&>(stream) = std::move(state);
    WEFT_TRY(RestoreFiles(stream));
    for (const StoredFile& file : stream.files) {
      if (file.size > 0) kept.insert(file.name);
    }
  }
  std::error_code error;
  for (fs::directory_iterator it(folder_, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    const std::string name = it->path().filename();
    if (!SplitNumber(name) || kept.contains(name)) continue;
    unlink(IndexPath(folder_, name).c_str());
    unlink(it->path().c_str());
  }
  return {};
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
  streams_[*oldest].Close();
  open_.erase(oldest);
  return true;
}

}  // namespace weft::ctf
