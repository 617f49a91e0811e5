#include "filter/event_filter.h"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include <fmt/core.h>

#include "base/result.h"
#include "filter-vm/interpreter.h"
#include "filter-vm/verifier.h"
#include "filter/compiler.h"

namespace weft::filter {

class EventFilter::Resolver : public OperandResolver {
 public:
  explicit Resolver(const EventClass& event) : event_(event) {}

  tl::expected<Operand, Unresolved> Resolve(const Path& path, Reading reading) override {
    Operand operand{.number = static_cast<uint16_t>(sources_.size())};
    if (path.root == Path::Root::kField) {
      WEFT_TRY_VALUE(access, FieldAccess::Plan(event_, path, reading, operand));
      sources_.emplace_back(std::move(access));
      return operand;
    }
    const std::optional<Context> context = FindContext(path.Spelling());
    if (!context) {
      return tl::unexpected(Unresolved{fmt::format(
          "there is no context '{}'; $ctx has vpid, vtid, procname and cpu_id", path.Spelling())});
    }
    if (context == Context::kProcessName) operand.type = OperandType::kText;
    sources_.emplace_back(*context);
    return operand;
  }

  std::vector<Source> TakeSources() { return std::move(sources_); }

 private:
  static std::optional<Context> FindContext(std::string_view name) {
    if (name == "$ctx.vpid" || name == "$ctx.pid") return Context::kPid;
    if (name == "$ctx.vtid" || name == "$ctx.tid") return Context::kTid;
    if (name == "$ctx.cpu_id") return Context::kCpu;
    if (name == "$ctx.procname") return Context::kProcessName;
    return std::nullopt;
  }

  const EventClass& event_;
  std::vector<Source> sources_;
};

class EventFilter::Loader {
 public:
  Loader(const std::vector<Source>& sources, Bytes body, const EventContext& context)
      : sources_(sources), body_(body), context_(context) {}

  bool LoadWord(uint16_t operand, uint64_t& word) const {
    const Source& source = sources_[operand];
    if (const auto* field = std::get_if<FieldAccess>(&source)) return field->LoadWord(body_, word);
    const Context context = std::get<Context>(source);
    if (context == Context::kCpu) {
      word = context_.cpu;
      return context_.cpu != UINT32_MAX;
    }
    word = context == Context::kPid ? context_.pid : context_.tid;
    return true;
  }

  bool LoadText(uint16_t operand, Text& text) {
    if (const auto* field = std::get_if<FieldAccess>(&sources_[operand])) {
      return field->LoadText(body_, text, scratch_[texts_loaded_++ % 2]);
    }
    const std::string_view name = context_.process_name;
    text = {reinterpret_cast<const uint8_t*>(name.data()), name.size()};
    return true;
  }

 private:
  const std::vector<Source>& sources_;
  Bytes body_;
  const EventContext& context_;
  std::string scratch_[2];
  size_t texts_loaded_ = 0;
};

EventFilter EventFilter::Bind(const Expression& expression, const EventClass& event) {
  EventFilter filter;
  Resolver resolver(event);
  auto program = Compile(expression, resolver);
  if (!program) return filter;
  filter.bytecode_ = std::move(program->bytecode);
  filter.sources_ = resolver.TakeSources();
  if (Verify(filter.bytecode_.data(), filter.bytecode_.size(), filter.sources_.size()).fault !=
      Fault::kNone) {
    throw std::logic_error("a fault in Weft: the filter compiled to invalid bytecode");
  }
  return filter;
}

bool EventFilter::Matches(Bytes body, const EventContext& context) const {
  Loader loader(sources_, body, context);
  return CanMatch() && RunUnchecked(bytecode_.data(), loader);
}

std::vector<Diagnostic> Audit(const Expression& expression,
                              std::span<const EventClass* const> classes) {
  if (classes.empty()) return {};
  std::vector<Diagnostic> warnings;
  std::vector<const EventClass*> with_all_fields(classes.begin(), classes.end());
  for (const Node& node : expression.nodes()) {
    if (node.kind != Node::Kind::kPath) continue;
    const auto resolve = [&](const EventClass* event) {
      return EventFilter::Resolver(*event).Resolve(node.path, Reading::kPresence);
    };
    std::optional<Unresolved> nearest;
    const bool found = std::ranges::any_of(classes, [&](const EventClass* event) {
      const auto operand = resolve(event);
      if (!operand && (!nearest || operand.error().steps_found > nearest->steps_found)) {
        nearest = operand.error();
      }
      return operand.has_value();
    });
    if (!found) warnings.push_back({nearest->reason, node.where});
    std::erase_if(with_all_fields, [&](const EventClass* event) { return !resolve(event); });
  }
  if (!warnings.empty()) return warnings;
  if (with_all_fields.empty()) {
    return {{"no one event has all these fields, and an event that lacks any is rejected",
             expression.nodes().back().where}};
  }

  // A doubt stands only if it does for every class that the filter fits.
  bool fits = false;
  for (const EventClass* event : with_all_fields) {
    EventFilter::Resolver resolver(*event);
    const auto program = Compile(expression, resolver);
    if (!program) {
      if (!fits) warnings = {program.error()};
    } else if (!std::exchange(fits, true)) {
      warnings = program->doubts;
    } else {
      std::erase_if(warnings, [&](const Diagnostic& warning) {
        return std::ranges::none_of(program->doubts, [&](const Diagnostic& doubt) {
          return doubt.where.begin == warning.where.begin;
        });
      });
    }
  }
  return warnings;
}

}  // namespace weft::filter
