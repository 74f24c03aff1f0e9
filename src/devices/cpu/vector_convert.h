#pragma once

// The conversions and the copies that are common enough to be compiled for each target.

#include <cstdint>

#include "base/element.h"
#include "devices/cpu/convert.h"

namespace trivet::cpu {

// Both ways between an element type and a compute type.
#define TRIVET_FOR_EACH_VECTOR_CONVERSION(X) \
  X(Float16, float)                          \
  X(BFloat16, float)                         \
  X(double, float)                           \
  X(Bool, float)                             \
  X(uint8_t, float)                          \
  X(int32_t, float)                          \
  X(int64_t, float)                          \
  X(Bool, int64_t)                           \
  X(uint8_t, int64_t)                        \
  X(int32_t, int64_t)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define TRIVET_DECLARE_CONVERSIONS(A, B)                    \
  void vector_convert(const A* from, B* to, int64_t count); \
  void vector_convert(const B* from, A* to, int64_t count);
// NOLINTEND(bugprone-macro-parentheses)
TRIVET_FOR_EACH_VECTOR_CONVERSION(TRIVET_DECLARE_CONVERSIONS)
#undef TRIVET_DECLARE_CONVERSIONS

// Copies between blocks of one dtype if it has a fast way to: a transposition, a value for each
// row, or short rows. Otherwise it returns false.
bool vector_copy(const Block& source, const Block& destination);

}  // namespace trivet::cpu
