#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace trivet {

// Each kind is one of the exception classes that PyTorch raises, because programs catch them.
enum class ErrorKind : uint8_t {
  kRuntime,
  kValue,
  kType,
  kIndex,
  kAssertion,
  kNotImplemented,
  kOutOfMemory,
  kInterrupted,
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

// Names the running op. Only the outermost scope counts, so an error from inside a composite
// starts with the name that the user called.
class OpScope {
 public:
  explicit OpScope(const char* name) : outer_(current_) {
    if (outer_ == nullptr) current_ = name;
  }
  // For a callback into the user's code, whose ops are outermost again.
  explicit OpScope(std::nullptr_t) : outer_(current_) { current_ = nullptr; }
  OpScope(const OpScope&) = delete;
  OpScope& operator=(const OpScope&) = delete;
  ~OpScope() { current_ = outer_; }

  static const char* current() { return current_; }

 private:
  static constinit thread_local const char* current_;
  const char* outer_;
};

[[noreturn]] void throw_formatted(ErrorKind kind, fmt::string_view format, fmt::format_args args);

// Throws "<op>: <message>". A message states the rule and then the values that broke it.
template <class... Args>
[[noreturn, gnu::cold]] void fail(ErrorKind kind, fmt::string_view format, const Args&... args) {
  throw_formatted(kind, format, fmt::make_format_args(args...));
}

// Warnings go to standard error until a host language installs its own handler.
using WarningHandler = void (*)(const std::string& message);
void set_warning_handler(WarningHandler handler);
void warn(const std::string& message);

// Base of the fmt::formatter of any type that has a `to_string`.
template <class T>
struct ToStringFormatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};

}  // namespace trivet

// Macros, so that a message's arguments are evaluated only on failure.
#define TRIVET_CHECK_KIND(kind, condition, ...) \
  ((condition) ? void() : ::trivet::fail(::trivet::ErrorKind::kind, __VA_ARGS__))
#define TRIVET_CHECK(...) TRIVET_CHECK_KIND(kRuntime, __VA_ARGS__)
#define TRIVET_CHECK_VALUE(...) TRIVET_CHECK_KIND(kValue, __VA_ARGS__)
#define TRIVET_CHECK_TYPE(...) TRIVET_CHECK_KIND(kType, __VA_ARGS__)
#define TRIVET_CHECK_INDEX(...) TRIVET_CHECK_KIND(kIndex, __VA_ARGS__)
#define TRIVET_CHECK_IMPLEMENTED(...) TRIVET_CHECK_KIND(kNotImplemented, __VA_ARGS__)
