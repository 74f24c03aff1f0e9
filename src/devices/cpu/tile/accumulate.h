#pragma once

#include <cstddef>

#include "devices/cpu/convert.h"
#include "kernel/call.h"

namespace trivet::cpu {

// Totals are wider than float32, so the error of a sum does not grow with its length.
constexpr DType total_dtype(DType type) {
  return type == DType::kInt64 ? DType::kInt64 : DType::kFloat64;
}

// Folds a dense tile of values into `totals`, which has stride 0 along what is being reduced.
using Accumulate = void (*)(const std::byte* values, const Block& totals);
Accumulate accumulate_for(Reducer reducer, DType type);

}  // namespace trivet::cpu
