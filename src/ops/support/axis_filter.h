#pragma once

#include "tensor/tensor.h"

namespace trivet {

// A sparse linear map along one dim: output[o] = sum over k of weights[k, o] * input[sources[k,
// o]]. Resizing and padding are one such filter for each dim.
struct AxisFilter {
  int64_t dim;
  int64_t input_size;
  Operand sources;      // [taps, output size], int64
  Operand weights;      // likewise, in the input's dtype; defined if there are several taps
  MemoryFormat format;  // of the results

  Tensor apply(const Tensor& input) const;
  // Each of these two is the other's gradient.
  Tensor apply_adjoint(const Tensor& output) const;
};

}  // namespace trivet
