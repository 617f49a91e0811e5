#include "sdt/stack_unwinder.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "base/file.h"
#include "recording/clock_map.h"
#include "recording/proc_files.h"
#include "schema/context_layout.h"
#include "sdt/code_file.h"

namespace weft::sdt {
namespace {

constexpr int kMaxFrames = 256;
constexpr size_t kSpareFiles = 64;
constexpr uint64_t kMaxVdsoSize = 1 << 20;
// A library can be replaced by another at the same address, so the mappings are read again this
// often while samples come, and sooner for an address that is in none.
constexpr uint64_t kMappingsLife = 200'000'000;
constexpr uint64_t kMissLife = 5'000'000;

}  // namespace

class StackUnwinder::Process final : public StackSource {
 public:
  Process(StackUnwinder& unwinder, pid_t pid) : unwinder_(unwinder), pid_(pid) {
    // Kept open, since it then reads as empty after exec, and never shows another process.
    if (Result<ScopedFd> maps =
            OpenFile(fmt::format("/proc/{}/maps", recording::LiveThread(pid)), O_RDONLY)) {
      maps_ = std::move(*maps);
    }
  }

  void Refresh() override {
    std::string text;
    char piece[16384];
    lseek(maps_.get(), 0, SEEK_SET);
    for (ssize_t size = 0; (size = read(maps_.get(), piece, sizeof piece)) > 0;)
      text.append(piece, size);
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      if (line.size() > line.find(' ') + 3 && line[line.find(' ') + 3] == 'x') Add(line);
    }
    refresh_time_ = recording::MonotonicNow();
  }

  uint8_t* Write(const StackSample& sample, uint8_t* out) override {
    if (recording::MonotonicNow() - refresh_time_ > kMappingsLife) Refresh();
    StackWriter writer(out);
    std::optional<FrameRegisters> frame({sample.ip, sample.sp, sample.fp, sample.link});
    bool follows_call = sample.ip_is_return_address;
    for (int depth = 0; frame && depth < kMaxFrames; ++depth) {
      if (frame->ip == 0) return writer.Finish(depth > 0);
      const uint64_t address = frame->ip - (follows_call ? 1 : 0);
      const Mapping* mapping = Find(address);
      if (mapping == nullptr || mapping->file == nullptr) {
        writer.Add({.address = frame->ip,
                    .module = mapping != nullptr ? mapping->path : std::string_view()});
        break;
      }
      const CodeSite& site =
          mapping->file->SiteAt(address - mapping->begin + mapping->offset, depth == 0);
      if (!std::ranges::all_of(
              site.places,
              [&](const std::string& place) { return writer.Add(frame->ip, place); }) ||
          !site.rule) {
        break;
      }
      if (site.rule->has_no_caller()) return writer.Finish(true);
      follows_call = !site.rule->is_signal_frame();
      const uint64_t callee_sp = frame->sp;
      frame = site.rule->Caller(*frame, {sample.sp, sample.stack});
      // Only a signal changes stacks, and only the innermost function can have no frame.
      if (frame && follows_call && frame->sp < callee_sp + (depth > 0 ? 1 : 0)) break;
    }
    return writer.Finish(false);
  }

 private:
  struct Mapping {
    uint64_t begin = 0;
    uint64_t end = 0;
    uint64_t offset = 0;
    ino_t inode = 0;
    std::string path;
    std::shared_ptr<CodeFile> file;
  };

  // What has been unmapped stays until something takes its place, for the samples still to come.
  void Add(const std::string& line) {
    Mapping added;
    std::istringstream columns(line);
    std::string skipped;
    char dash = 0;
    columns >> std::hex >> added.begin >> dash >> added.end >> skipped >> added.offset >> skipped >>
        std::dec >> added.inode >> std::ws;
    std::getline(columns, added.path);
    if (constexpr std::string_view kDeleted = " (deleted)"; added.path.ends_with(kDeleted))
      added.path.resize(added.path.size() - kDeleted.size());

    const auto first = std::ranges::upper_bound(mappings_, added.begin, {}, &Mapping::end);
    const auto last = std::ranges::lower_bound(mappings_, added.end, {}, &Mapping::begin);
    if (added.begin >= added.end ||
        (first != last && std::tie(first->begin, first->end, first->offset, first->inode) ==
                              std::tie(added.begin, added.end, added.offset, added.inode))) {
      return;
    }
    if (added.inode != 0) {
      const std::string folder = fmt::format("/proc/{}", recording::LiveThread(pid_));
      added.file =
          unwinder_.Open({folder + "/root" + added.path, added.path, folder + "/exe",
                          fmt::format("{}/map_files/{:x}-{:x}", folder, added.begin, added.end)},
                         added.inode, added.path, folder + "/root");
    } else if (added.path == "[vdso]") {
      added.file = unwinder_.OpenVdso(recording::LiveThread(pid_), added.begin, added.end);
    }
    mappings_.insert(mappings_.erase(first, last), std::move(added));
  }

  const Mapping* Find(uint64_t address) {
    const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
    if (found != mappings_.end() && found->begin <= address) return &*found;
    if (recording::MonotonicNow() - miss_time_ < kMissLife) return nullptr;
    Refresh();
    miss_time_ = refresh_time_;
    return Find(address);
  }

  StackUnwinder& unwinder_;
  pid_t pid_;
  ScopedFd maps_;
  std::vector<Mapping> mappings_;  // Of code, in order.
  uint64_t refresh_time_ = 0;
  uint64_t miss_time_ = 0;
};

std::unique_ptr<StackSource> StackUnwinder::Watch(pid_t pid) {
  const auto is_unused = [](const auto& file) { return file.second.use_count() <= 1; };
  if (static_cast<size_t>(std::ranges::count_if(files_, is_unused)) > kSpareFiles)
    std::erase_if(files_, is_unused);
  return std::make_unique<Process>(*this, pid);
}

std::shared_ptr<CodeFile> StackUnwinder::Open(std::initializer_list<std::string> ways, ino_t inode,
                                              const std::string& path, const std::string& root) {
  for (const std::string& way : ways) {
    Result<ScopedFd> fd = OpenRegularFile(way);
    struct stat status{};
    if (!fd || fstat(fd->get(), &status) != 0 || status.st_ino != inode) continue;
    const auto [known, is_new] =
        files_.try_emplace(fmt::format("{} {} {}.{} {}", status.st_dev, inode,
                                       status.st_ctim.tv_sec, status.st_ctim.tv_nsec, path));
    if (is_new) known->second = CodeFile::Open(*fd, path, root);
    return known->second;
  }
  return nullptr;
}

std::shared_ptr<CodeFile> StackUnwinder::OpenVdso(pid_t pid, uint64_t begin, uint64_t end) {
  const Result<ScopedFd> memory = OpenFile(fmt::format("/proc/{}/mem", pid), O_RDONLY);
  std::string image(std::min(end - begin, kMaxVdsoSize), '\0');
  if (!memory || pread(memory->get(), image.data(), image.size(), static_cast<off_t>(begin)) !=
                     std::ssize(image))
    return nullptr;
  const auto [known, is_new] = files_.try_emplace(image);
  if (!is_new) return known->second;
  const ScopedFd copy(memfd_create("vdso", MFD_CLOEXEC));
  if (WriteAll(copy.get(), image, "a copy of the vDSO"))
    known->second = CodeFile::Open(copy, "[vdso]", "");
  return known->second;
}

}  // namespace weft::sdt
