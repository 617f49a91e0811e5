#include "filter/event_filter.h"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include <fmt/core.h>

#include "base/result.h"
#include "filter-vm/interpreter.h"
#include "filter-vm/verifier.h"
#include "filter/audit.h"
#include "filter/compiler.h"
#include "schema/context.h"

namespace weft::filter {

tl::expected<ContextType, Unresolved> ResolveContext(const Path& path) {
  const auto wrong = [](std::string why) { return tl::unexpected(Unresolved{std::move(why)}); };
  if (path.root != Path::Root::kContext || path.steps.size() != 1)
    return wrong(fmt::format("there is no context '{}'", path.Spelling()));
  const Result<ContextType> type = ParseContextType(std::get<std::string>(path.steps[0]));
  if (!type) return wrong(type.error().message);
  if (IsStack(*type)) return wrong("a filter cannot test a call stack");
  return *type;
}

ContextSet ContextsIn(const Expression& expression) {
  ContextSet contexts;
  for (const Node& node : expression.nodes()) {
    if (node.kind != Node::Kind::kPath) continue;
    if (const auto type = ResolveContext(node.path)) contexts.Add(*type);
  }
  return contexts;
}

class EventFilter::Resolver : public OperandResolver {
 public:
  Resolver(const EventClass& event, ContextSet supplied) : event_(event), supplied_(supplied) {}

  tl::expected<Operand, Unresolved> Resolve(const Path& path, Reading reading) override {
    Operand operand{.number = static_cast<uint16_t>(sources_.size())};
    if (path.root == Path::Root::kField) {
      WEFT_TRY_VALUE(access, FieldAccess::Plan(event_, path, reading, operand));
      sources_.emplace_back(std::move(access));
      return operand;
    }
    WEFT_TRY_VALUE(type, ResolveContext(path));
    if (!event_.contexts.With(supplied_).With(kAlwaysKnown).Has(type)) {
      return tl::unexpected(Unresolved{fmt::format(
          "no selected event has the context '{0}'; record with -t {0}", ContextName(type))});
    }
    if (type == ContextType::kProcname) operand.type = OperandType::kText;
    sources_.emplace_back(type);
    return operand;
  }

  std::vector<Source> TakeSources() { return std::move(sources_); }

 private:
  static constexpr ContextSet kAlwaysKnown = {ContextType::kVpid,  ContextType::kVtid,
                                              ContextType::kCpuId, ContextType::kPid,
                                              ContextType::kTid,   ContextType::kProcname};

  const EventClass& event_;
  ContextSet supplied_;
  std::vector<Source> sources_;
};

class EventFilter::Loader {
 public:
  Loader(const EventFilter& filter, Bytes body, const EventContext& context)
      : filter_(filter), sources_(filter.sources_), body_(body), context_(context) {
    if (!filter.stored_.empty() && !ReadContexts(filter.stored_, body_, stored_.emplace()))
      body_ = {};
  }

  bool LoadWord(uint16_t operand, uint64_t& word) const {
    const Source& source = sources_[operand];
    if (const auto* field = std::get_if<FieldAccess>(&source)) return field->LoadWord(body_, word);
    const ContextType type = std::get<ContextType>(source);
    if (type == ContextType::kCpuId) {
      word = context_.cpu;
      return context_.cpu != UINT32_MAX;
    }
    const ContextValues* values = ValuesWith(type);
    if (values != nullptr && type != ContextType::kVpid && type != ContextType::kVtid) {
      word = (*values)[type];
    } else {
      word = type == ContextType::kVpid || type == ContextType::kPid ? context_.pid : context_.tid;
    }
    return true;
  }

  bool LoadText(uint16_t operand, Text& text) {
    if (const auto* field = std::get_if<FieldAccess>(&sources_[operand])) {
      return field->LoadText(body_, text, scratch_[texts_loaded_++ % 2]);
    }
    const ContextValues* values = ValuesWith(ContextType::kProcname);
    const std::string_view name = values != nullptr ? values->procname : context_.process_name;
    text = {reinterpret_cast<const uint8_t*>(name.data()), name.size()};
    return true;
  }

 private:
  const ContextValues* ValuesWith(ContextType type) const {
    if (filter_.stored_.Has(type)) return &*stored_;
    return filter_.supplied_.Has(type) ? context_.supplied : nullptr;
  }

  const EventFilter& filter_;
  const std::vector<Source>& sources_;
  Bytes body_;
  std::optional<ContextValues> stored_;
  const EventContext& context_;
  std::string scratch_[2];
  size_t texts_loaded_ = 0;
};

EventFilter EventFilter::Bind(const Expression& expression, const EventClass& event,
                              ContextSet supplied) {
  EventFilter filter;
  filter.stored_ = event.contexts;
  filter.supplied_ = supplied;
  Resolver resolver(event, supplied);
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
  Loader loader(*this, body, context);
  return CanMatch() && Run(bytecode_.data(), bytecode_.size(), loader) == Truth::kTrue;
}

std::vector<Diagnostic> Audit(const Expression& expression,
                              std::span<const EventClass* const> classes, ContextSet supplied) {
  return Audit(expression, classes.size(), [&](size_t i) {
    return std::make_unique<EventFilter::Resolver>(*classes[i], supplied);
  });
}

}  // namespace weft::filter
