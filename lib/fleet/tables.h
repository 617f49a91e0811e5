// The tables that a fleet is stored in. docs/formats/fleet.md describes them, and why a row counts
// only once a load lists its batch.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "clickhouse/native_block.h"

namespace weft::fleet {

inline constexpr uint32_t kSchemaVersion = 1;
inline constexpr uint64_t kMinute = 60'000'000'000;
inline constexpr uint64_t kDay = 24 * 60 * kMinute;

// Nanoseconds since the Unix epoch, as the tables have times.
uint64_t WallNow();

// The numbers are stored.
enum class Table : uint8_t { kCalls, kTotals, kEvents, kLosses, kClasses, kThreads, kLoads };
inline constexpr Table kTables[] = {Table::kCalls,  Table::kTotals,  Table::kEvents,
                                    Table::kLosses, Table::kClasses, Table::kThreads,
                                    Table::kLoads};

// These tables' second column is `batch`.
constexpr bool HasBatches(Table table) { return table <= Table::kLosses; }
inline constexpr size_t kBatchColumn = 1;

struct TableDefinition {
  std::string_view name;
  std::string_view view;  // Of the rows that count. Empty if there is none.
  std::span<const clickhouse::Column> columns;
  std::string_view engine;
  std::string_view order;
  std::string_view sharding_key;
};

const TableDefinition& DefinitionOf(Table table);

// The bits of a call's `flags`.
enum CallFlag : uint8_t {
  kCounts = 1,      // Its first stretch, and its entry is known.
  kCountsGap = 2,   // Its first stretch that spans a gap.
  kLowerBound = 4,  // It took longer than was seen.
  kSpansGap = 8,    //
  kResumed = 16,    //
  kWasLeft = 32,    // An earlier stretch ended without an event.
  kRecursive = 64,  // A call of the same function is around it or within it.
  kEarly = 128,     // It began with its thread.
};

}  // namespace weft::fleet
