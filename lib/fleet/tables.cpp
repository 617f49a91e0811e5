#include "fleet/tables.h"

#include <chrono>

namespace weft::fleet {
namespace {

using clickhouse::Column;

// The numbers are analysis::Outcome's.
constexpr std::string_view kOutcome =
    "Enum8('returned' = 0, 'threw' = 1, 'destroyed' = 2, 'suspended' = 3, 'tail_call' = 4, "
    "'left' = 5, 'exit_lost' = 6, 'unfinished' = 7)";

constexpr Column kCalls[] = {
    {"day", "Date"},           {"batch", "UInt64"},        {"host", "String"},
    {"build", "String"},       {"program", "String"},      {"trace", "UInt64"},
    {"process", "UInt64"},     {"pid", "Int32"},           {"tid", "Int32"},
    {"function_id", "UInt64"}, {"function", "String"},     {"caller", "String"},
    {"start", "UInt64"},       {"duration", "UInt64"},     {"self", "UInt64"},
    {"outcome", kOutcome},     {"args", "String"},         {"result", "String"},
    {"depth", "UInt32"},       {"flags", "UInt8"},         {"nested", "UInt64"},
    {"earlier", "UInt64"},     {"earlier_self", "UInt64"}, {"age", "UInt64"},
    {"entry_class", "UInt64"}, {"entry_body", "String"},   {"exit_class", "UInt64"},
    {"exit_body", "String"},   {"callees", "String"}};

constexpr Column kTotals[] = {{"day", "Date"},
                              {"batch", "UInt64"},
                              {"host", "String"},
                              {"build", "String"},
                              {"program", "String"},
                              {"process", "UInt64"},
                              {"pid", "Int32"},
                              {"function_id", "UInt64"},
                              {"function", "String"},
                              {"minute", "DateTime"},
                              {"first_start", "UInt64"},
                              {"last_start", "UInt64"},
                              {"min_duration", "UInt64"},
                              {"calls", "UInt64"},
                              {"throws", "UInt64"},
                              {"total", "UInt64"},
                              {"self", "UInt64"},
                              {"duration", "UInt64"},
                              {"longest", "UInt64"},
                              {"lower_bounds", "UInt64"},
                              {"without_entry", "UInt64"},
                              {"across_gaps", "UInt64"},
                              {"bucket_min", "UInt64"},
                              {"bucket_max", "UInt64"},
                              {"buckets", "Array(UInt64)"},
                              {"counts", "Array(UInt64)"}};

constexpr Column kEvents[] = {{"day", "Date"},     {"batch", "UInt64"},   {"host", "String"},
                              {"build", "String"}, {"program", "String"}, {"process", "UInt64"},
                              {"pid", "Int32"},    {"tid", "Int32"},      {"class", "UInt64"},
                              {"name", "String"},  {"caller", "String"},  {"time", "UInt64"},
                              {"fields", "String"}};

constexpr Column kLosses[] = {{"day", "Date"},       {"batch", "UInt64"},   {"host", "String"},
                              {"program", "String"}, {"process", "UInt64"}, {"pid", "Int32"},
                              {"start", "UInt64"},   {"finish", "UInt64"},  {"lost", "UInt64"}};

constexpr Column kClasses[] = {
    {"day", "Date"},    {"class", "UInt64"},     {"function_id", "UInt64"},
    {"name", "String"}, {"signature", "String"}, {"module", "String"},
    {"file", "String"}, {"line", "UInt32"},      {"note", "String"}};

constexpr Column kThreads[] = {
    {"day", "Date"}, {"process", "UInt64"}, {"tid", "Int32"}, {"name", "String"}};

constexpr Column kLoads[] = {{"day", "Date"},
                             {"trace", "UInt64"},
                             {"chunk", "UInt64"},
                             {"precedence", "UInt64"},
                             {"host", "String"},
                             {"folder", "String"},
                             {"start", "UInt64"},
                             {"finish", "UInt64"},
                             {"start_clock", "UInt64"},
                             {"finish_clock", "UInt64"},
                             {"events", "UInt64"},
                             {"lost", "UInt64"},
                             {"damage", "String"},
                             {"min_duration", "UInt64"},
                             {"follows", "UInt64"},
                             {"follows_hash", "UInt64"},
                             {"state_hash", "UInt64"},
                             {"state", "String"},
                             {"batch_ids", "Array(UInt64)"},
                             {"batch_tables", "Array(UInt8)"},
                             {"batch_provisional", "Array(UInt8)"},
                             {"batch_starts", "Array(UInt64)"},
                             {"batch_finishes", "Array(UInt64)"}};

constexpr TableDefinition kDefinitions[] = {
    {"call_rows", "calls", kCalls, "MergeTree", "(batch, function_id)", "batch"},
    {"total_rows", "totals", kTotals, "MergeTree",
     "(minute, function_id) SETTINGS index_granularity = 1024", "batch"},
    {"event_rows", "events", kEvents, "MergeTree", "(batch, class)", "batch"},
    {"loss_rows", "losses", kLosses, "MergeTree", "batch", "batch"},
    {"classes", "", kClasses, "ReplacingMergeTree", "class", "class"},
    {"threads", "", kThreads, "ReplacingMergeTree", "(process, tid)", "process"},
    {"loads", "chunks", kLoads, "MergeTree",
     "(trace, finish_clock) SETTINGS index_granularity = 256", "trace"}};

}  // namespace

uint64_t WallNow() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

const TableDefinition& DefinitionOf(Table table) {
  return kDefinitions[static_cast<size_t>(table)];
}

}  // namespace weft::fleet
