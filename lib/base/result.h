#pragma once

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include <fmt/core.h>
#include <tl/expected.hpp>

namespace weft {

// A failure in words for the user: the object, the cause and, where there is one, the next step.
struct Error {
  std::string message;
  int system_code = 0;  // The errno behind it, if any.
};

template <typename T = void>
class [[nodiscard]] Result : public tl::expected<T, Error> {
 public:
  using tl::expected<T, Error>::expected;
};

template <typename... Args>
tl::unexpected<Error> Fail(fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Error{fmt::format(format, std::forward<Args>(args)...)});
}

// Like Fail, followed by ": " and the text of errno.
template <typename... Args>
tl::unexpected<Error> FailErrno(fmt::format_string<Args...> format, Args&&... args) {
  const int code = errno;
  return tl::unexpected(
      Error{fmt::format(format, std::forward<Args>(args)...) + ": " + std::strerror(code), code});
}

}  // namespace weft

// Returns the error of a failed Result from the enclosing function.
#define WEFT_TRY(expression)                                \
  do {                                                      \
    if (auto try_result = (expression); !try_result) {      \
      return tl::unexpected(std::move(try_result.error())); \
    }                                                       \
  } while (false)

// Declares `name` as the value of a Result, or returns its error.
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define WEFT_TRY_VALUE(name, expression)                     \
  auto name##_result = (expression);                         \
  if (!name##_result) {                                      \
    return tl::unexpected(std::move(name##_result.error())); \
  }                                                          \
  auto& name = *name##_result
// NOLINTEND(bugprone-macro-parentheses)
