#pragma once

// What the normalizations share. The composites are their gradients under `create_graph`.

#include "tensor/tensor.h"

namespace trivet {

// A weight or a statistic has the input's dtype, or float32 beside a half. Undefined ones pass.
void check_norm_parameter_dtype(const Tensor& parameter, const char* name, const Tensor& input);

// (input - mean) / sqrt(variance + epsilon) over `dims`, in the compute dtype and in ops.
// Unless `centered`, the mean is taken to be zero.
class Standardized {
 public:
  Standardized(const Tensor& input, Shape dims, double epsilon, bool centered);

  const Tensor& values() const { return values_; }
  Tensor input_gradient(const Tensor& values_gradient) const;

 private:
  Tensor average(const Tensor& tensor) const;
  Tensor center(const Tensor& tensor) const;

  Shape dims_;
  bool centered_;
  Tensor inverse_std_;
  Tensor values_;
};

}  // namespace trivet
