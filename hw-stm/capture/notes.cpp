#include "capture/notes.h"

#include <xxhash.h>

namespace weft::stm {

ModuleNote ModuleNote::Of(probes::ModuleImage image) {
  ModuleNote note{std::move(image.path), std::move(image.descriptors), image.descriptors_address,
                  image.flag_count};
  for (const auto& [address, key] : image.entries) note.entries.push_back({address, key});
  return note;
}

probes::ModuleImage ModuleNote::Image() const {
  probes::ModuleImage image{path, descriptors, descriptors_address, flag_count};
  for (const auto& [address, key] : entries) image.entries.push_back({address, key});
  return image;
}

uint64_t ModuleNote::Schema() const {
  return XXH3_64bits_withSeed(descriptors.data(), descriptors.size(),
                              static_cast<uint64_t>(descriptors_address) << 32 | flag_count);
}

Result<> Notes::Read(int fd, const std::string& path) {
  const auto take = [this](Tag tag, std::string_view body) {
    if (SourceNote note; tag == Tag::kSource && abi::Decoder::Decode(body, note))
      source = std::move(note);
    if (ModuleNote note;
        tag == Tag::kModule && abi::Decoder::Decode(body, note) && note.flag_count <= kMaxFlags) {
      const uint64_t schema = note.Schema();
      modules.try_emplace(schema, std::move(note));
    }
    if (ProcessNote note; tag == Tag::kProcess && abi::Decoder::Decode(body, note)) {
      ProcessNote& known = processes[note.image];
      if (!known.is_final()) known = std::move(note);
    }
    return true;
  };
  return ReadChunks(fd, path, {[](Tag tag) { return tag != Tag::kData; }, take});
}

std::string Notes::Encode() const {
  std::string out;
  if (source) AppendNote(out, *source);
  for (const auto& [schema, module] : modules) AppendNote(out, module);
  for (const auto& [image, process] : processes) AppendNote(out, process);
  return out;
}

}  // namespace weft::stm
