#include "converter/capture_reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "converter/stp_decoder.h"

namespace weft::stm {
namespace {

Bytes AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace

Result<> Capture::ReadBytes(const std::function<bool(Bytes)>& take,
                            const std::function<void(Break)>& on_break) const {
  if (has_chunks_) {
    const auto on_chunk = [&](Tag tag, std::string_view body) {
      if (tag == Tag::kDump) on_break(Break::kDump);
      return tag == Tag::kDump || take(AsBytes(body));
    };
    return ReadChunks(fd_.get(), path_,
                      {[](Tag tag) { return tag == Tag::kDump || tag == Tag::kData; }, on_chunk,
                       [&](uint64_t) { on_break(Break::kDamage); }});
  }
  on_break(Break::kDump);
  std::string piece;
  for (uint64_t offset = 0;; offset += piece.size()) {
    WEFT_TRY(ReadAt(fd_.get(), path_, offset, kDataChunkSize, piece));
    if (piece.empty() || !take(AsBytes(piece))) return {};
  }
}

Result<Capture> Capture::Open(const CaptureFile& file, Notes& notes) {
  Capture capture;
  capture.path_ = file.path;
  WEFT_TRY_VALUE(fd, OpenFile(file.path, O_RDONLY | O_NONBLOCK));
  capture.fd_ = std::move(fd);
  struct stat status{};
  if (fstat(capture.fd_.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return Fail("{} is not a regular file; save its bytes in one first", file.path);
  WEFT_TRY_VALUE(has_chunks, HasFileHead(capture.fd_.get(), file.path));
  capture.has_chunks_ = has_chunks;

  std::optional<Framing> framing = file.framing;
  std::optional<uint8_t> trace_id = file.trace_id;
  if (has_chunks) {
    const std::optional<SourceNote> earlier = std::exchange(notes.source, std::nullopt);
    WEFT_TRY(notes.Read(capture.fd_.get(), file.path));
    if (!framing) framing = Framing::kMemory;
    if (!trace_id && notes.source && notes.source->trace_id != 0) trace_id = notes.source->trace_id;
    if (earlier && notes.source && earlier->boot_id != notes.source->boot_id) {
      return Fail("{} is from another machine or boot than the file before it; convert them apart",
                  file.path);
    }
    if (!notes.source) notes.source = earlier;
  }

  std::optional<Format> format;
  uint64_t size = 0;
  const auto guess = [&](Bytes bytes) {
    size += bytes.size();
    format = GuessFormat(bytes, framing, trace_id);
    return !format;
  };
  WEFT_TRY(capture.ReadBytes(guess, [](Break) {}));
  if (format) {
    capture.format_ = *format;
    return capture;
  }
  if (size == 0) {
    return has_chunks ? Fail("{} has no trace data; if it is a saved schema, give it as --schema",
                             file.path)
                      : Fail("{} is empty", file.path);
  }
  if (has_chunks) {
    return Fail(
        "{} has no sync packet of STP, so nothing in it can be decoded; the STM sends one "
        "every 4 KiB, so record more, or into a larger buffer",
        file.path);
  }
  return Fail(
      "{} is not STP: it has no sync packet, {}; give a file from `tracectl stm drain`, or a "
      "dump of a sink or a trace port",
      file.path,
      framing || trace_id ? "in that format and with that trace id"
                          : "either bare or in CoreSight's frames");
}

Result<> Capture::Read(PacketHandler& handler) const {
  StpDecoder decoder(handler);
  std::optional<Deframer> deframer;
  const auto end = [&](Break kind) {
    decoder.End();
    handler.OnBreak(kind);
  };
  const auto restart = [&] {
    deframer.emplace(
        format_, [&](Bytes bytes) { decoder.Feed(bytes); }, [&] { end(Break::kWrap); });
  };
  restart();
  return ReadBytes(
      [&](Bytes bytes) {
        deframer->Feed(bytes);
        return handler.WantsMore();
      },
      [&](Break kind) {
        end(kind);
        restart();
      });
}

}  // namespace weft::stm
