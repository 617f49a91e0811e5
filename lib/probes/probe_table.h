// A module's probes, read from its descriptors, which are untrusted.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "abi/descriptors.h"
#include "base/result.h"
#include "schema/event_class.h"

namespace weft::probes {

// What there is to know of an executable or library.
struct ModuleImage {
  struct Entry {
    int64_t address;  // Of a function's entry site, counted from the first flag.
    uint32_t symbol_key;
  };

  std::string path;
  std::string descriptors;
  int64_t descriptors_address = 0;  // Counted from the first flag.
  uint32_t flag_count = 0;
  std::vector<Entry> entries;  // By address. Empty if the file's SDT notes are gone.
  std::string build;           // As in EventClass.
};

struct ProbeRef {
  const abi::ProbeGroup* group = nullptr;
  const abi::Probe* probe = nullptr;
  uint32_t frame_shift = 0;  // To add to the frame of its records.
};

class ProbeTable {
 public:
  static Result<ProbeTable> Parse(const ModuleImage& image);

  ProbeTable(ProbeTable&&) = default;
  ProbeTable& operator=(ProbeTable&&) = default;

  // By the index of their flags. Padding has no probe.
  const std::vector<ProbeRef>& probes() const { return probes_; }
  uint32_t pointer_size() const { return target_.pointer_size; }
  // An opaque type, if `key` is unknown.
  const abi::Type& TypeOf(abi::TypeKey key) const;
  // For types from elsewhere, such as DWARF. Returns its key.
  abi::TypeKey AddType(abi::Type type);
  // All of a probe's class but its fields.
  EventClass Describe(const ProbeRef& probe) const;

 private:
  ProbeTable() = default;

  std::string module_;
  std::string build_;
  abi::Target target_;
  std::vector<abi::ProbeGroup> groups_;

  std::unordered_map<abi::TypeKey, abi::Type> types_;
  std::vector<ProbeRef> probes_;
};

}  // namespace weft::probes
