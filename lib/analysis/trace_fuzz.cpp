// Any trace can be read by every reader, and is whole once it has been repaired.
//
// The input is a note's JSON on each line, a NUL, and packets. Their checksums are made right, or
// nothing would get past them. From a packet with the wrong magic on, the bytes stay as they are.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "analysis/call_builder.h"
#include "analysis/call_outline.h"
#include "analysis/event_printer.h"
#include "analysis/slowest_calls.h"
#include "analysis/slowest_text.h"
#include "analysis/tree_text.h"
#include "ctf/repair.h"

namespace weft::analysis {
namespace {

struct ScratchFolder {
  ~ScratchFolder() { std::filesystem::remove_all(path, error); }
  std::string path = fmt::format("trace-{}", getpid());
  std::error_code error;
};

void WriteMetadata(const std::string& folder, std::string_view notes) {
  std::ofstream file(folder + "/metadata");
  while (!notes.empty()) {
    const std::string_view note = notes.substr(0, notes.find('\n'));
    notes.remove_prefix(std::min(notes.size(), note.size() + 1));
    const std::string block = fmt::format("// weft {} ", note);
    file << fmt::format("{}{:016x}\n", block, ctf::Checksum(ctf::TextBytes(block)));
  }
}

void WriteStreams(const std::string& folder, Bytes bytes) {
  const auto append = [&](uint64_t stream, Bytes part) {
    std::ofstream(fmt::format("{}/stream_{}", folder, stream % 4), std::ios::app)
        .write(reinterpret_cast<const char*>(part.data()), std::ssize(part));
  };
  while (bytes.size() >= sizeof(ctf::PacketHead)) {
    auto head = LoadUnchecked<ctf::PacketHead>(bytes.data());
    if (head.magic != ctf::kPacketMagic) break;
    bytes = bytes.subspan(sizeof head);
    const Bytes body = bytes.first(std::min<uint64_t>(bytes.size(), head.size() - sizeof head));
    bytes = bytes.subspan(body.size());
    ctf::SealPacket(head, body);
    append(head.stream, ctf::AsBytes(head));
    append(head.stream, body);
  }
  if (!bytes.empty()) append(0, bytes);
}

void Show(ctf::Trace& trace, bool json) {
  static const int nowhere = open("/dev/null", O_WRONLY);
  TextOutput out(nowhere, {.width = json ? 0U : 100U});
  const Selection selection = Selection::Bind({}, trace.catalog).value();
  CallFormatter formatter(trace.catalog, json);

  EventPrinter printer(trace.catalog, selection, json, out, [](std::string_view) {});
  ctf::ReadEvents(trace, selection.read_options(), printer);

  SlowestCalls finder(trace.catalog, 5, 0, SIZE_MAX);
  VisitCalls(trace, selection, finder, {});
  (json ? ShowSlowestJson : ShowSlowest)(finder.Take(), 5, false, formatter, out);

  SpillFile spill;
  CallOutline outline(trace.catalog, {}, spill);
  VisitCalls(trace, selection, outline, {});
  for (CallOutline::ThreadLog& thread : outline.Take())
    ShowTree(thread, spill, UINT64_MAX, json ? TreeFormat::kJsonWithEvents : TreeFormat::kText,
             formatter, out);
}

void Check(Bytes input) {
  static ScratchFolder scratch;
  std::filesystem::remove_all(scratch.path);
  std::filesystem::create_directory(scratch.path);
  const size_t split = std::ranges::find(input, 0) - input.begin();
  WriteMetadata(scratch.path, {reinterpret_cast<const char*>(input.data()), split});
  WriteStreams(scratch.path, input.subspan(std::min(input.size(), split + 1)));

  Result<ctf::Trace> trace = ctf::OpenTrace(scratch.path);
  if (!trace) return;
  Show(*trace, input.size() % 2 == 0);
  if (!ctf::RepairTrace(scratch.path)) return;
  if (!ctf::RepairTrace(scratch.path, true).value().mended.empty()) std::abort();
}

}  // namespace
}  // namespace weft::analysis

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  weft::analysis::Check({data, size});
  return 0;
}
