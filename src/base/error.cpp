#include "base/error.h"

#include <cstdio>

namespace trivet {
namespace {

void print_warning(const std::string& message) { fmt::print(stderr, "Warning: {}\n", message); }

WarningHandler warning_handler = print_warning;

}  // namespace

constinit thread_local const char* OpScope::current_ = nullptr;

void throw_formatted(ErrorKind kind, fmt::string_view format, fmt::format_args args) {
  const std::string message = fmt::vformat(format, args);
  const char* op = OpScope::current();
  throw Error(kind, op != nullptr ? fmt::format("{}: {}", op, message) : message);
}

void set_warning_handler(WarningHandler handler) { warning_handler = handler; }

void warn(const std::string& message) { warning_handler(message); }

}  // namespace trivet
