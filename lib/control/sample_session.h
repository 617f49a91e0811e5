// For tests: a session in which nothing has its default.
#pragma once

#include "control/session_config.h"

namespace weft::control {

inline SessionConfig SampleSession(const std::string& text) {
  const RuleConfig rule{.rule = {"a:*", {"a:b", text}, 6, true, "s == \"<" + text + "&\""},
                        .enabled = false};
  const RuleConfig probe{RuleConfig::Kind::kUserspaceProbe, {"name"}, "/bin/a--b %41:" + text};
  return {.name = "s" + text,
          .destination = {.url = "net://host", .relay_options = {{"tls-ca", "/a -- b-"}}},
          .live_timer = 2'000'000,
          .active = true,
          .channels = {{.name = "k", .domain = Domain::kKernel, .rules = {probe}},
                       {"u",
                        Domain::kUser,
                        false,
                        true,
                        5000,
                        8192,
                        4,
                        1000,
                        2000,
                        1 << 20,
                        3,
                        "all",
                        true,
                        {"pthread_id", "callstack-user"},
                        {rule}}},
          .user_trackers = {{"vgid", {false, {}}}, {"vpid", {false, {1, 2}}}},
          .kernel_trackers = {{"pid", {false, {7}}}},
          .rotation_period = 30'000'000'000,
          .rotation_size = 100 << 20};
}

}  // namespace weft::control
