#include "schema/context_text.h"

#include "base/terminal_text.h"
#include "schema/context.h"
#include "schema/context_layout.h"
#include "schema/number_text.h"
#include "schema/value_json.h"

namespace weft {
namespace {

bool IsUnknown(ContextType type, const ContextValues& values) {
  if (type == ContextType::kProcname) return false;
  return values[type] == (IsUserOrGroup(type) ? kUnknownId : 0);
}

std::string FrameText(const StackFrame& frame) {
  std::string text(frame.function);
  if (text.empty()) AppendAddress(text, frame.address);
  if (!frame.file.empty()) {
    text += frame.line != 0 ? fmt::format(" ({}:{})", frame.file, frame.line)
                            : fmt::format(" ({})", frame.file);
  } else if (!frame.module.empty()) {
    text += fmt::format(" ({})", frame.module);
  }
  return Printable(text);
}

// Returns whether the stack is whole.
bool AppendStackJson(std::string& out, Bytes stack) {
  const auto append_known = [&out](std::string_view key, std::string_view text) {
    if (!text.empty()) AppendJsonString(out.append(",\"").append(key).append("\":"), text);
  };
  out += '[';
  StackReader reader(stack);
  for (StackFrame frame; reader.Next(frame);) {
    AppendAddress(out.append(out.back() == '[' ? "" : ",").append(R"({"address":")"),
                  frame.address);
    out += '"';
    append_known("function", frame.function);
    append_known("file", frame.file);
    if (frame.line != 0) AppendUnsigned(out.append(R"(,"line":)"), frame.line);
    append_known("module", frame.module);
    out += '}';
  }
  out += ']';
  return !reader.is_cut();
}

}  // namespace

std::string ContextsText(ContextSet contexts, Bytes body) {
  std::string text;
  ContextValues values;
  if (!ReadContexts(contexts, body, values)) return text;
  for (const ContextType type : contexts) {
    if (IsStack(type)) continue;
    text.append(text.empty() ? "" : ", ").append(ContextName(type)) += '=';
    if (IsUnknown(type, values)) {
      text += "<unavailable>";
    } else if (type == ContextType::kProcname) {
      AppendPrintable(text, values.procname, /*quoted=*/true);
    } else if (ContextSize(type) == 8) {
      AppendAddress(text, values[type]);
    } else {
      AppendUnsigned(text, values[type]);
    }
  }
  return text;
}

std::vector<std::string> StackLines(ContextSet contexts, Bytes body) {
  std::vector<std::string> lines;
  ContextValues values;
  if (!ReadContexts(contexts, body, values)) return lines;
  for (const ContextType type : {ContextType::kCallstackKernel, ContextType::kCallstackUser}) {
    if (!contexts.Has(type)) continue;
    StackReader reader(values.Stack(type));
    for (StackFrame frame; reader.Next(frame);) lines.push_back(FrameText(frame));
    if (reader.is_cut()) lines.emplace_back("… (further callers are unknown)");
  }
  return lines;
}

void AppendContextKey(std::string& out, ContextSet contexts, Bytes body, std::string& incomplete) {
  if (contexts.empty()) return;
  ContextValues values;
  if (!ReadContexts(contexts, body, values)) return;
  out += R"(,"context":{)";
  for (const ContextType type : contexts) {
    const std::string name = ContextFieldName(type);
    out.append(out.back() == '{' ? "\"" : ",\"").append(name) += "\":";
    if (IsStack(type)) {
      if (AppendStackJson(out, values.Stack(type))) continue;
      incomplete += fmt::format(R"({}"$ctx.{}":"cut")", incomplete.empty() ? "" : ",", name);
    } else if (IsUnknown(type, values)) {
      out += "null";
    } else if (type == ContextType::kProcname) {
      AppendJsonString(out, values.procname);
    } else if (type == ContextType::kIp) {
      AppendAddress(out += '"', values[type]);
      out += '"';
    } else {
      AppendJsonUnsigned(out, values[type]);
    }
  }
  out += '}';
}

}  // namespace weft
