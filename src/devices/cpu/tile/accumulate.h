#pragma once

#include <cstddef>

#include "devices/cpu/convert.h"
#include "kernel/call.h"

namespace trivet::cpu {

// Totals are wider than float32, so the error of a sum does not grow with its length.
constexpr DType total_dtype(DType type) {
  return type == DType::kInt64 ? DType::kInt64 : DType::kFloat64;
}

// Folds a block of values into `totals`, which has its sizes, and stride 0 along what is being
// reduced. The values of a row are adjacent, and rows are `row_stride` values apart.
using Accumulate = void (*)(const std::byte* values, int64_t row_stride, const Block& totals);
Accumulate accumulate_for(Reducer reducer, DType type);
// Sums the squares of values of a floating type.
Accumulate accumulate_squares_for(DType type);

}  // namespace trivet::cpu
