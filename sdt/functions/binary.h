// An executable or library, as attaching sees it: its functions, their code, and where its debug
// information is. Addresses are those of link time.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "base/mapping.h"
#include "base/result.h"
#include "base/scoped_fd.h"
#include "isa/isa.h"
#include "sdt/debug_files.h"

struct Dwarf_CFI_s;

namespace weft::functions {

struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  bool Holds(uint64_t address) const { return address >= begin && address < end; }
};

struct Symbol {
  std::string_view name;
  std::string_view version;
  uint64_t address = 0;
  uint64_t size = 0;
  bool is_ifunc = false;
  bool is_exported = false;
  bool is_local = false;
};

// The canonical frame address is `base` plus `offset`.
struct Cfa {
  isa::Register base;
  int64_t offset;

  bool operator==(const Cfa&) const = default;
};

// Where it is on entry and on return.
inline Cfa EntryCfa() { return {isa::kMachine.stack_pointer, isa::kMachine.entry_cfa}; }

// Tells one content of one file from any other. All zero if there is no file.
struct FileStamp {
  static FileStamp Of(const std::string& path);

  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t time = 0;

  auto operator<=>(const FileStamp&) const = default;
};

using sdt::OpenElf;

class Binary {
 public:
  // `path` is what its process calls it, and `root` is where that process's / is, or empty.
  static Result<std::unique_ptr<Binary>> Open(ScopedFd fd, std::string path, std::string root);
  ~Binary();

  const std::string& path() const { return path_; }
  // One that leads to this very file, even if it has been deleted.
  std::string OpenPath() const;
  bool is_stripped() const { return is_stripped_; }
  // Whether somebody has written to the file. It is mapped, so nothing else may be asked then.
  bool IsRewritten() const { return FileStamp::Of(OpenPath()) != stamp_; }

  // By address, and then the best name first.
  const std::vector<Symbol>& functions() const { return functions_; }
  std::span<const Symbol> FunctionsAt(uint64_t address) const;
  // The function or part around `address`, by its symbol or else by the unwinding tables.
  std::optional<Range> RangeAround(uint64_t address) const;
  struct ColdParts {
    std::vector<Range> ranges;
    size_t owner_count = 0;  // How many functions have the name.
  };
  // The parts that are named after a function, or after another of its name. Null if none is.
  const ColdParts* ColdPartsOf(std::string_view symbol);
  // Nothing if no symbol has the name, or if two with different values do.
  std::optional<int64_t> FindData(std::string_view name, bool is_thread_local);
  bool Mentions(std::string_view dynamic_symbol) const;

  // From `address` to the end of its segment. Empty if that is not executable.
  Bytes CodeAt(uint64_t address) const;
  std::optional<uint64_t> FileOffset(uint64_t address) const;
  // Whether two writable segments map the page of this file offset, as lld and mold arrange.
  bool IsMappedTwice(uint64_t offset) const;
  // The first of its own code that runs once it is relocated, or 0.
  uint64_t InitAddress() const;
  std::optional<Cfa> CfaAt(uint64_t address) const;
  // The function that the loader puts into the slot at this address, or empty.
  std::string_view ImportAt(uint64_t slot);
  // The return addresses of the direct calls of a function.
  std::span<const uint64_t> CallersOf(uint64_t address);

  // Null if there is none.
  Dwarf* dwarf();
  // The .dwp package. Null inside if there is none.
  OpenElf OpenPackage() const;
  // Why debug information that was found cannot be used. Or empty.
  const std::string& debug_trouble() const { return debug_trouble_; }

 private:
  struct Segment {
    uint64_t address, size, offset;
    bool is_code, is_writable;
  };

  using DataSymbols = std::unordered_map<std::string_view, std::optional<int64_t>>;

  Binary() = default;
  Result<> ReadSegments();
  void ReadSymbols(Elf* elf);
  Bytes BytesAt(uint64_t address, bool code_only) const;

  std::string path_;
  std::string root_;
  OpenElf file_;
  FileStamp stamp_;
  OpenElf debug_file_;
  OpenElf shared_debug_file_;
  Mapping mapping_;
  Bytes image_;
  std::vector<Segment> segments_;
  Bytes unwind_table_;
  uint64_t unwind_table_base_ = 0;
  uint64_t thread_block_size_ = 0;
  bool is_program_ = false;
  bool is_stripped_ = true;
  std::vector<Symbol> functions_;
  std::optional<std::unordered_map<uint64_t, std::string_view>> imports_;
  std::optional<std::unordered_map<uint64_t, std::vector<uint64_t>>> callers_;
  std::optional<std::unordered_map<std::string_view, ColdParts>> cold_parts_;
  std::optional<DataSymbols> data_[2];  // The others, and those that are thread-local.
  Dwarf_CFI_s* cfi_ = nullptr;
  std::optional<Dwarf*> dwarf_;
  Dwarf* shared_dwarf_ = nullptr;
  std::string debug_trouble_;
};

}  // namespace weft::functions
