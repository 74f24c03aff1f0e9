#pragma once

#include <optional>

#include "tensor/tensor.h"

namespace trivet {

// The `dim` and `keepdim` arguments of a reduction, checked. No dims, or none listed, means all.
struct Reduction {
  Reduction(IntList input_sizes, const std::optional<IntList>& dim, bool keepdim);

  // Takes a result of `kept_sizes` to `result_sizes`.
  Tensor finish(const Tensor& kept) const;
  // Views a new result with `kept_sizes`, for a call to write.
  Operand kept_view(const Tensor& result) const;

  Shape dims;
  Shape kept_sizes;  // with 1 for each reduced dim
  Shape result_sizes;
  int64_t count = 1;  // of the values behind each result
};

}  // namespace trivet
