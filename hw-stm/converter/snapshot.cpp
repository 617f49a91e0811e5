#include "converter/snapshot.h"

#include <algorithm>
#include <sstream>

#include "base/file.h"

namespace weft::stm {
namespace {

constexpr size_t kMaxDevices = 4096;
constexpr size_t kMaxIniSize = 1 << 20;

// Names of sections and keys are in lower case.
using Section = std::map<std::string, std::string>;
using Ini = std::map<std::string, Section>;

std::string Trimmed(std::string_view text) {
  const size_t begin = std::min(text.find_first_not_of(" \t\r\""), text.size());
  return std::string(text.substr(begin, text.find_last_not_of(" \t\r\"") + 1 - begin));
}

std::string Lowered(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

Result<Ini> ReadIni(const std::string& path) {
  WEFT_TRY_VALUE(text, ReadFile(path, kMaxIniSize));
  std::istringstream lines(text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text);
  Ini ini;
  std::string section;
  for (std::string line; std::getline(lines, line);) {
    line = Trimmed(line.substr(0, line.find_first_of(";#")));
    if (line.starts_with('[')) {
      section = Lowered(Trimmed(line.substr(1, line.find(']') - 1)));
    } else if (const size_t equals = line.find('='); equals != line.npos) {
      ini[section][Lowered(Trimmed(line.substr(0, equals)))] = Trimmed(line.substr(equals + 1));
    }
  }
  return ini;
}

// The register's name may be followed by its offset, as in STMTCSR(0x3A0).
std::optional<uint8_t> TraceIdOf(const Section& registers) {
  for (const auto& [name, value] : registers) {
    if (name.starts_with("stmtcsr")) return std::strtoul(value.c_str(), nullptr, 0) >> 16 & 0x7f;
  }
  return std::nullopt;
}

}  // namespace

Result<std::vector<CaptureFile>> ReadSnapshot(const std::string& folder) {
  if (access((folder + "/snapshot.ini").c_str(), F_OK) != 0)
    return Fail("{} is a folder without a snapshot.ini; give a snapshot, or a capture's file",
                folder);
  WEFT_TRY_VALUE(snapshot, ReadIni(folder + "/snapshot.ini"));
  if (snapshot["trace"]["metadata"].empty())
    return Fail("{}/snapshot.ini names no metadata under [trace], so it has no trace", folder);
  const std::string trace_path = folder + "/" + snapshot["trace"]["metadata"];
  WEFT_TRY_VALUE(trace, ReadIni(trace_path));

  if (snapshot["device_list"].size() > kMaxDevices)
    return Fail("the snapshot {} lists more than {} devices", folder, kMaxDevices);
  std::vector<CaptureFile> files;
  for (const auto& [key, name] : snapshot["device_list"]) {
    WEFT_TRY_VALUE(device, ReadIni(fmt::format("{}/{}", folder, name)));
    if (Lowered(device["device"]["type"]) != "stm") continue;
    const std::string wanted = trace["source_buffers"][Lowered(device["device"]["name"])];
    // With one buffer, a snapshot need not say that its sources use it.
    const auto buffer = std::ranges::find_if(trace, [&](auto& entry) {
      return entry.second.contains("file") && (wanted.empty() || entry.second["name"] == wanted);
    });
    if (buffer == trace.end())
      return Fail("{} has no buffer for the STM {}", trace_path, device["device"]["name"]);
    CaptureFile file{folder + "/" + buffer->second["file"], {}, TraceIdOf(device["regs"])};
    const std::string format = Lowered(buffer->second["format"]);
    if (format == "coresight") file.framing = Framing::kMemory;
    if (format == "source_data") file.framing = Framing::kNone;
    if (!file.framing) {
      return Fail("{} has a buffer in the format '{}', and Weft reads coresight and source_data",
                  trace_path, format);
    }
    files.push_back(std::move(file));
  }
  if (files.empty()) return Fail("the snapshot {} has no device of the type STM", folder);
  return files;
}

}  // namespace weft::stm
