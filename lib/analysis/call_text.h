// Calls as text and as JSON.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/call.h"
#include "analysis/function_table.h"
#include "analysis/text_output.h"
#include "schema/catalog.h"
#include "schema/value.h"

namespace weft::analysis {

// What is shown of a call, apart from its arguments and result. Plain data, so it can be stored.
struct CallFacts {
  CallFacts() = default;
  // Of the one stretch.
  explicit CallFacts(const Call& call);

  uint64_t begin = 0;
  uint64_t duration = 0;
  uint64_t self = 0;
  uint32_t function = 0;
  uint32_t entry_class = kNone;
  uint32_t exit_class = kNone;
  Outcome outcome = Outcome::kReturned;
  bool resumed = false;
  bool is_lower_bound = false;
  bool spans_gap = false;
};

// "returned", "threw" and so on, as in JSON.
std::string_view OutcomeName(Outcome outcome);

// A duration, after ≥ if it is a lower bound or ~ if it spans a gap.
std::string MarkedDuration(uint64_t nanos, bool is_lower_bound, bool spans_gap);

// "1 call", "2 calls"
std::string Counted(uint64_t count, std::string_view noun);

class CallFormatter {
 public:
  CallFormatter(const Catalog& catalog, bool full_names);

  const Catalog& catalog() const { return catalog_; }
  const FunctionTable& functions() const { return functions_; }
  // Where the function is declared, and its signature.
  const EventClass& ClassOf(uint32_t function) const;

  // Safe for a terminal, and shortened unless full names were asked for.
  const std::string& Name(uint32_t function) const { return names_[function]; }
  // The name and, if another function has it too, what tells them apart.
  std::string DistinctName(uint32_t function) const;
  // "server 4242, thread 4244"
  std::string ThreadTitle(uint32_t process, int32_t tid) const;

  // f(x=1). A method's `this` is left out when it is only an address.
  void AppendEntry(TextOutput& out, uint32_t function, uint32_t entry_class, Bytes arguments);
  // f(x=1) = 2, and notes on anything unusual.
  void AppendCall(TextOutput& out, const CallFacts& call, Bytes arguments, Bytes result);

  // These write JSON members, without braces. The first: function, signature, module, file, line.
  void AppendFunctionJson(std::string& out, uint32_t function) const;
  // function and args.
  void AppendEntryJson(std::string& out, uint32_t function, uint32_t entry_class, Bytes arguments);
  // function, time, duration_ns, self_ns, outcome, args, retval and the flags.
  void AppendCallJson(std::string& out, const CallFacts& call, Bytes arguments, Bytes result);

 private:
  std::span<const Value> Arguments(uint32_t entry_class, Bytes body);
  const Value* ReturnValue(const CallFacts& call, Bytes body);
  void AppendArgumentsJson(std::string& out, uint32_t entry_class, Bytes body,
                           std::string& incomplete);

  const Catalog& catalog_;
  FunctionTable functions_;
  std::vector<std::string> names_;
  std::map<std::string_view, std::vector<uint32_t>> by_name_;
  DecodedEvent decoded_;
};

}  // namespace weft::analysis
