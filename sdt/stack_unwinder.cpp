#include "sdt/stack_unwinder.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/file.h"
#include "recording/clock_map.h"
#include "recording/proc_files.h"
#include "schema/context_layout.h"
#include "sdt/code_file.h"
#include "sdt/debug_files.h"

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
    for (MappedRange& range : ParseMaps(text)) {
      if (range.is_code) Add({std::move(range)});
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
  struct Mapping : MappedRange {
    std::shared_ptr<CodeFile> file;
  };

  // What has been unmapped stays until something takes its place, for the samples still to come.
  void Add(Mapping added) {
    const auto first = std::ranges::upper_bound(mappings_, added.begin, {}, &Mapping::end);
    const auto last = std::ranges::lower_bound(mappings_, added.end, {}, &Mapping::begin);
    if (first != last && std::tie(first->begin, first->end, first->offset, first->inode) ==
                             std::tie(added.begin, added.end, added.offset, added.inode)) {
      return;
    }
    if (added.inode != 0) {
      added.file = unwinder_.Open(recording::LiveThread(pid_), added);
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

std::shared_ptr<CodeFile> StackUnwinder::Open(pid_t thread, const MappedRange& range) {
  for (const std::string& way : WaysTo(thread, range)) {
    Result<ScopedFd> fd = OpenRegularFile(way);
    struct stat status{};
    if (!fd || fstat(fd->get(), &status) != 0 || status.st_ino != range.inode) continue;
    const auto [known, is_new] =
        files_.try_emplace(fmt::format("{} {} {}.{} {}", status.st_dev, range.inode,
                                       status.st_ctim.tv_sec, status.st_ctim.tv_nsec, range.path));
    if (is_new)
      known->second = CodeFile::Open(*fd, range.path, fmt::format("/proc/{}/root", thread));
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
