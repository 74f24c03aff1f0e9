#pragma once

// For ops that work along one dim, which they take a tensor without dims to have as well.

#include "tensor/tensor.h"

namespace trivet {

inline int64_t length_along(const Tensor& tensor, int64_t dim) {
  return tensor.dim() > 0 ? tensor.size(dim) : 1;
}

inline Shape resized(IntList sizes, int64_t dim, int64_t length) {
  Shape result = sizes;
  if (!result.empty()) result[dim] = length;
  return result;
}

// Calls work along the last dim.
inline Operand with_last(const Operand& operand, int64_t dim) {
  return operand.rank() > 0 ? operand.transpose(dim, operand.rank() - 1) : operand.unsqueeze(0);
}

// For ops that compare values. Returns the dim, made non-negative.
inline int64_t ordered_dim(const Tensor& input, int64_t dim) {
  TRIVET_CHECK(!is_complex(input.dtype()), "complex numbers have no order, got {}", input.dtype());
  return wrap_dim(dim, input.dim());
}

// The same, for those that choose one value from each row.
inline int64_t choosing_dim(const Tensor& input, int64_t dim) {
  dim = ordered_dim(input, dim);
  TRIVET_CHECK_INDEX(length_along(input, dim) > 0, "dim {} must not be empty, got sizes {}", dim,
                     input.sizes());
  return dim;
}

}  // namespace trivet
