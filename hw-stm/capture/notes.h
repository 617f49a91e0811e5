// What a capture says beside its bytes. Members are only ever appended.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "abi/stm_record.h"
#include "capture/chunk_file.h"
#include "probes/probe_table.h"

namespace weft::stm {

struct SourceNote {
  static constexpr Tag kTag = Tag::kSource;

  std::string device;
  std::string sink;
  bool is_model = false;
  uint32_t trace_id = 0;        // 0 if unknown.
  bool masters_differ = false;  // Software chooses the master, so it is part of a channel's name.
  uint32_t tcsr = 0;
  uint32_t spfeat2r = 0;
  std::string host;
  std::string boot_id;
  int64_t epoch_offset = 0;

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(device, sink, is_model, trace_id, masters_differ, tcsr, spfeat2r, host, boot_id,
            epoch_offset);
  }
};

// Starts one reading of a sink. The data chunks that follow are its bytes.
struct DumpNote {
  static constexpr Tag kTag = Tag::kDump;

  uint64_t time = 0;

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(time);
  }
};

inline constexpr uint32_t kMaxFlags = 1U << 22;  // Of one module.

// The schema of one executable or library.
struct ModuleNote {
  static constexpr Tag kTag = Tag::kModule;

  struct Entry {
    int64_t address = 0;
    uint32_t symbol_key = 0;

    template <typename Archive>
    void Transfer(Archive& archive) {
      archive(address, symbol_key);
    }
  };

  static ModuleNote Of(probes::ModuleImage image);
  probes::ModuleImage Image() const;
  // What names it in records. It is the same for a stripped copy, wherever that is.
  uint64_t Schema() const;

  std::string path;
  std::string descriptors;
  int64_t descriptors_address = 0;
  uint32_t flag_count = 0;
  std::vector<Entry> entries;

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(path, descriptors, descriptors_address, flag_count, entries);
  }
};

// One recording of one program image.
struct ProcessNote {
  static constexpr Tag kTag = Tag::kProcess;

  struct Module {
    uint64_t schema = 0;
    uint64_t flags_address = 0;
    uint32_t first_id = 0;

    template <typename Archive>
    void Transfer(Archive& archive) {
      archive(schema, flags_address, first_id);
    }
  };

  // As its next mark would have been.
  struct Lane {
    uint32_t channel = 0;
    uint32_t tid = 0;
    uint32_t tenure = 0;
    uint64_t count = 0;
    uint32_t sum = 0;
    uint32_t frame_base = 0;
    uint8_t flags = 0;

    template <typename Archive>
    void Transfer(Archive& archive) {
      archive(channel, tid, tenure, count, sum, frame_base, flags);
    }
  };

  struct Thread {
    int32_t tid = 0;
    std::string name;

    template <typename Archive>
    void Transfer(Archive& archive) {
      archive(tid, name);
    }
  };

  bool is_final() const { return stop_time != 0; }

  uint64_t image = 0;
  int32_t pid = 0;
  int32_t parent_pid = 0;
  uint8_t origin = 0;  // A ProcessInfo::Origin.
  std::string name;
  std::vector<std::string> command;
  uint64_t start_time = 0;
  uint32_t capture = 0;  // As in a mark.
  std::vector<Module> modules;
  std::vector<Thread> threads;
  std::vector<std::string> notices;
  // The rest is set once its recording has stopped.
  uint64_t stop_time = 0;
  bool has_ended = false;
  int32_t wait_status = -1;
  uint64_t unplaced = 0;
  std::vector<Lane> lanes;

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(image, pid, parent_pid, origin, name, command, start_time, capture, modules, threads,
            notices, stop_time, has_ended, wait_status, unplaced, lanes);
  }
};

struct Notes {
  // Adds those of a file that has the head. A later note of a process replaces an earlier one.
  Result<> Read(int fd, const std::string& path);
  // As chunks.
  std::string Encode() const;

  std::optional<SourceNote> source;
  std::map<uint64_t, ModuleNote> modules;     // By schema.
  std::map<uint64_t, ProcessNote> processes;  // By image.
};

}  // namespace weft::stm
