#include "ctf/metadata_file.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/file.h"
#include "ctf/metadata.h"
#include "ctf/stream_files.h"

namespace weft::ctf {
namespace {

constexpr size_t kMaxKeptNotices = 100;

}  // namespace

MetadataFile::MetadataFile(const std::string& folder, const Lineage& lineage)
    : path_(fmt::format("{}/{}", folder, kMetadataName)), lineage_(lineage) {}

Result<> MetadataFile::Create(const TraceNote& trace) {
  WEFT_TRY_VALUE(fd, OpenFile(path_, O_RDWR | O_CREAT | O_EXCL));
  WEFT_TRY(LockForWriting(fd.get(), path_));
  fd_ = std::move(fd);
  size_ = 0;
  std::string text;
  AppendBlock(text, trace);
  Result<> written = Append(text + inherited_);
  if (written) {
    if (lineage_.observer != nullptr) lineage_.observer->OnMetadata(inherited_);
    inherited_ = {};
  } else {
    // Half a trace would only be in the way of the next try.
    unlink(path_.c_str());
    fd_.Close();
  }
  return written;
}

Result<uint32_t> MetadataFile::Reopen() {
  WEFT_TRY_VALUE(fd, OpenFile(path_, O_RDWR | O_NOFOLLOW));
  WEFT_TRY(LockForWriting(fd.get(), path_));
  WEFT_TRY_VALUE(text, ReadFile(path_, SIZE_MAX));
  uint32_t classes = 0;
  size_ = 0;
  for (const Block& block : SplitBlocks(text)) {
    size_ += block.text.size();
    if (block.kind == "class") ++classes;
  }
  if (size_ == 0) return Fail("{} is damaged", path_);
  if (ftruncate(fd.get(), static_cast<off_t>(size_)) != 0) {
    return FailErrno("cannot shorten {}", path_);
  }
  fd_ = std::move(fd);
  return classes;
}

void MetadataFile::Add(const Note& note) { AppendBlock(unwritten_, note); }

Result<> MetadataFile::Flush() {
  if (unwritten_.empty()) return {};
  WEFT_TRY(WriteNow(unwritten_));
  unwritten_ = {};
  return {};
}

Result<> MetadataFile::WriteNow(std::string_view blocks) {
  WEFT_TRY(Append(blocks));
  if (lineage_.observer != nullptr) lineage_.observer->OnMetadata(blocks);
  return {};
}

Result<> MetadataFile::Append(std::string_view blocks) {
  WEFT_TRY(AppendWhole(fd_.get(), size_, TextBytes(blocks), {}, path_));
  size_ += blocks.size();
  written_bytes_ += blocks.size();
  return {};
}

// Through the descriptor, which still works if somebody has removed the file.
Result<std::string> MetadataFile::ReadBack() const {
  std::string text(fd_ ? size_ : 0, '\0');
  for (size_t done = 0; done < text.size();) {
    const ssize_t count =
        pread(fd_.get(), text.data() + done, text.size() - done, static_cast<off_t>(done));
    if (count == 0) return Fail("{} was shortened by another program", path_);
    if (count < 0 && errno != EINTR) return FailErrno("cannot read {}", path_);
    done += std::max<ssize_t>(count, 0);
  }
  return text;
}

std::string MetadataFile::ClassBlocks() const {
  const std::string text = ReadBack().value_or("") + inherited_ + unwritten_;
  std::string classes;
  for (const Block& block : SplitBlocks(text)) {
    if (block.kind == "class") classes += block.text;
  }
  return classes;
}

Result<> MetadataFile::Rewrite(const TraceNote& trace,
                               const std::function<bool(uint32_t process)>& is_needed) {
  WEFT_TRY_VALUE(old_text, ReadBack());
  std::vector<Block> blocks = SplitBlocks(old_text);
  // Backwards, since the last note on a subject is the one that counts.
  std::set<std::pair<uint32_t, int32_t>> threads;
  std::set<uint32_t> processes;
  size_t notices = 0;
  bool has_passed_end = false;
  const auto keeps = [&](const Block& block) {
    if (block.kind == "trace") return false;
    if (block.kind == "notice") return ++notices <= kMaxKeptNotices;
    if (block.kind == "end" || block.kind == "resume") {
      return !std::exchange(has_passed_end, true) && block.kind == "end";
    }
    if (block.kind != "process" && block.kind != "thread") return true;
    const Note note = DecodeNote(block.json).value_or(UnknownNote{});
    if (const auto* process = std::get_if<ProcessInfo>(&note)) {
      return is_needed(process->index) && processes.insert(process->index).second;
    }
    const auto* thread = std::get_if<ThreadNote>(&note);
    return thread != nullptr && is_needed(thread->process) &&
           threads.emplace(thread->process, thread->tid).second;
  };
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
    if (!keeps(*block)) block->text = {};
  }
  std::string text;
  AppendBlock(text, trace);
  for (const Block& block : blocks) text += block.text;

  const std::string scratch = path_.substr(0, path_.rfind('/') + 1) + std::string(kScratchName);
  WEFT_TRY_VALUE(fd, OpenFile(scratch, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW));
  Result<> written = LockForWriting(fd.get(), scratch);
  if (written) written = WriteAll(fd.get(), text, scratch);
  if (written && rename(scratch.c_str(), path_.c_str()) != 0) {
    written = FailErrno("cannot replace {}", path_);
  }
  if (!written) {
    unlink(scratch.c_str());
    return written;
  }
  fd_ = std::move(fd);
  size_ = text.size();
  return {};
}

}  // namespace weft::ctf
