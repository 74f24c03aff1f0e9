#pragma once

#include <vector>

#include "tensor/tensor.h"

namespace trivet {

// A sparse linear map along one dim: output[o] = sum over k of weights[k, o] * input[sources[k,
// o]]. Resizing and padding are one such filter for each dim.
struct AxisFilter {
  int64_t dim;
  int64_t input_size;
  Operand sources;  // [taps, output size], int64
  Operand weights;  // likewise, in the input's dtype; defined if there are several taps
};

// Applies one filter or more, one after another. The result is new, and in this format.
Tensor apply_filters(const std::vector<AxisFilter>& filters, const Tensor& input,
                     MemoryFormat format);

}  // namespace trivet
