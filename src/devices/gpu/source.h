#pragma once

// The text of a kernel, and the functions on single values that it calls. They give what the CPU's
// give, up to the accuracy of the driver's mathematical library.

#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "base/list.h"
#include "base/scalar.h"
#include "kernel/opcode.h"

namespace trivet::gpu {

// Replaces each `$name`. Unlike a format string, the text keeps its braces single.
std::string substitute(std::string_view text,
                       List<std::pair<std::string_view, std::string>> values);

// What holds an element, such as "f32". A bool is a u8, and a half the u16 of its bits.
const char* type_name(DType dtype);
// `type` is a compute type here and below.
std::string literal(const Scalar& value, DType type);

// Collects the definitions that come before a kernel. Each method adds one, unless that is there
// already, and returns its name.
class Source {
 public:
  explicit Source(bool has_float64) : has_float64_(has_float64) {}

  const std::string& definitions() const { return definitions_; }
  // In the text, `$name` is the name.
  std::string define(std::string name, std::string_view text);

  // (value): as `convert` in base/element.h.
  std::string conversion(DType from, DType to);
  // (operands...)
  std::string operation(Opcode opcode, DType type);
  // (reducer, a, b)
  std::string combination(DType type);
  // (memory, dtype, offset) and (memory, dtype, offset, value). With a constant dtype the compiler
  // leaves one case, and otherwise every thread takes the same one.
  std::string load(DType type);
  std::string store(DType type);
  // A struct whose array `lane` is moved by vector instructions.
  std::string pack(DType dtype, int lanes);

 private:
  std::string cases_of_dtypes(DType type, bool stores);

  bool has_float64_;
  std::set<std::string> names_;
  std::string definitions_;
};

// In bytes. No GPU moves more than 16 with one instruction.
constexpr int64_t pack_alignment(DType dtype, int lanes) {
  return lanes * size_of(dtype) < 16 ? lanes * size_of(dtype) : 16;
}

}  // namespace trivet::gpu
