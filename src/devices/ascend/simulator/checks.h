#pragma once

// What the operators share in checking their arguments.

#include <algorithm>

#include "devices/ascend/simulator/executor.h"

namespace trivet::ascend::simulator {

inline void check_sizes(const char* name, const Operand& operand, IntList expected) {
  TRIVET_CHECK(operand.sizes == expected, "{} must have sizes {}, got {}", name, expected,
               operand.sizes);
}

inline void check_dtype(const char* name, const Operand& operand, DType expected) {
  TRIVET_CHECK(operand.dtype == expected, "{} must be {}, got {}", name, expected, operand.dtype);
}

inline void check_result(const char* name, const Operand& operand, IntList sizes, DType dtype) {
  check_sizes(name, operand, sizes);
  check_dtype(name, operand, dtype);
}

inline void check_range(const char* name, IntList values, int64_t lowest, int64_t highest) {
  const auto fits = [&](int64_t value) { return lowest <= value && value <= highest; };
  TRIVET_CHECK(std::ranges::all_of(values, fits), "{} must be in [{}, {}], got {}", name, lowest,
               highest, values);
}

}  // namespace trivet::ascend::simulator
