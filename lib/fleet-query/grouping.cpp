#include "fleet-query/grouping.h"

#include <algorithm>
#include <set>

#include "analysis/function_report.h"
#include "base/terminal_text.h"
#include "fleet/flat_values.h"
#include "fleet/identity.h"
#include "schema/value_json.h"

namespace weft::fleet {
namespace {

using clickhouse::In;
using clickhouse::Quote;

constexpr size_t kMaxValues = analysis::ArgumentReport::kMaxRows;

// How the flat members start that make up the value, or that say why the way to it ends early.
void AddMemberStarts(const EventClass& event, std::span<const std::string> steps,
                     std::set<std::string>& starts) {
  std::string key;
  const ValueType* type = nullptr;
  for (const std::string& step : steps) {
    if (type != nullptr && (type->kind == ValueKind::kArray || type->kind == ValueKind::kList)) {
      key += fmt::format("[{}]", std::strtoull(step.c_str(), nullptr, 10));
      starts.insert(key.substr(0, key.rfind('[')) + kNotReadSuffix);
      type = &type->members[0].type;
    } else {
      if (type != nullptr) key += '.';
      AppendFlatText(key, step);
      type = &std::ranges::find(type != nullptr ? type->members : event.fields, step, &Field::name)
                  ->type;
    }
    for (; IsWrapper(type->kind) && type->kind != ValueKind::kDuration;
         type = &type->members[0].type) {
      starts.insert(key + kNotReadSuffix);
      if (type->kind != ValueKind::kReference) starts.insert(key + kPresenceSuffix + "\":0");
    }
  }
  starts.insert(key + '"');
  if (type->kind == ValueKind::kInteger && type->size <= 8 && starts.size() == 1) return;
  for (const char next :
       {'.', '[', kSizeSuffix, kPresenceSuffix, kNoTextSuffix, kNotReadSuffix, kWideSuffix}) {
    starts.insert(key + next);
  }
}

}  // namespace

Result<Grouping> Grouping::Create(const Scope& scope, const std::string& by) {
  Grouping grouping(scope);
  if (by.empty()) return grouping;
  if (IsColumnGroup(by)) {
    grouping.column_ = by;
    grouping.key_ = fmt::format("hex({})", by);
    return grouping;
  }
  const analysis::ArgumentPath& path = grouping.path_.emplace(by);
  std::vector<uint64_t> entries;
  std::vector<uint64_t> exits;
  std::set<uint64_t> functions;
  std::set<std::string> starts;
  for (uint32_t index = 0; index < scope.class_ids().size(); ++index) {
    const EventClass& event = scope.catalog().classes[index];
    if (!path.IsIn(event)) continue;
    (event.role == EventRole::kEntry ? entries : exits).push_back(scope.class_ids()[index]);
    functions.insert(FunctionId(event));
    AddMemberStarts(event, path.steps(), starts);
  }
  if (functions.empty()) {
    return Fail("no function in {} has an argument '{}'; --by also takes host and build",
                scope.database().Title(), by);
  }
  const std::string in_entry = In("entry_class", entries);
  grouping.condition_ = exits.empty()
                            ? In("function_id", functions) + " AND " + in_entry
                            : fmt::format("({} OR {})", in_entry, In("exit_class", exits));
  const auto either = [&](const char* of_entry, const char* of_exit) -> std::string {
    if (entries.empty() || exits.empty()) return exits.empty() ? of_entry : of_exit;
    return fmt::format("if({}, {}, {})", in_entry, of_entry, of_exit);
  };
  grouping.class_ = either("entry_class", "exit_class");
  grouping.body_ = either("entry_body", "exit_body");
  std::vector<std::string> tests;
  tests.reserve(starts.size());
  for (const std::string& start : starts)
    tests.push_back(fmt::format("startsWith(member, {})", Quote(start)));
  // A quote within a text is escaped, so only a text's end can look like the start of a member.
  grouping.key_ = fmt::format(
      "sipHash64(concat(toString(function_id), ' ', toString({1}), ' ', "
      "arrayStringConcat(arrayFilter(member -> {2}, "
      "splitByString({3}, substring({0}, 3, length({0}) - 3))), ',')))",
      either("args", "result"), grouping.class_, fmt::join(tests, " OR "), Quote(",\""));
  return grouping;
}

// The server finds one call for each value, and the value is then read as a local reader reads it.
Result<> Grouping::FindValues(const std::string& calls) {
  WEFT_TRY_VALUE(rows,
                 scope_->database().client().Select(fmt::format(
                     "SELECT {} AS group_key, any({}), hex(any({})) FROM {} GROUP BY group_key "
                     "ORDER BY min(start + duration), group_key LIMIT {}",
                     key_, class_, body_, calls, kMaxValues + 1)));
  std::vector<uint64_t> keys;
  DecodedEvent decoded;
  while (rows.Next()) {
    if (keys.size() == kMaxValues) {
      key_ = fmt::format("if({}, {}, 0)", In(key_, keys), key_);
      break;
    }
    const uint64_t key = keys.emplace_back(rows.Number());
    const uint32_t index = scope_->ClassIndex(rows.Number());
    const std::string body = rows.Text();
    if (index == analysis::kNone) continue;
    const Value* value =
        path_->Follow(decoded.Decode(scope_->catalog().classes[index],
                                     {reinterpret_cast<const uint8_t*>(body.data()), body.size()}));
    Label& label = labels_[key];
    analysis::AppendGroupText(label.text, value);
    label.json = analysis::GroupJson(value);
  }
  return {};
}

Grouping::Label Grouping::TakeLabel(clickhouse::Rows& rows) const {
  if (column_.empty()) {
    const auto found = labels_.find(rows.Number());
    return found != labels_.end() ? found->second : Label();
  }
  const std::string value = rows.Text();
  Label label{value.empty() ? "<unknown>" : Printable(value)};
  AppendJsonString(label.json, value);
  AppendJsonString(label.json += fmt::format(R"(,"{}":)", column_), value);
  return label;
}

}  // namespace weft::fleet
