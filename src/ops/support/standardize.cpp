#include "ops/support/standardize.h"

#include "ops/copy.h"
#include "ops/math.h"
#include "ops/reduce.h"
#include "ops/support/operators.h"

namespace trivet {

void check_norm_parameter_dtype(const Tensor& parameter, const char* name, const Tensor& input) {
  if (!parameter.defined()) return;
  TRIVET_CHECK(
      parameter.dtype() == input.dtype() || parameter.dtype() == compute_dtype(input.dtype()),
      "{} must have the input's dtype, got {} and {}", name, parameter.dtype(), input.dtype());
}

Standardized::Standardized(const Tensor& input, Shape dims, double epsilon, bool centered)
    : dims_(std::move(dims)), centered_(centered) {
  const Tensor deviation = center(to_dtype(input, compute_dtype(input.dtype())));
  inverse_std_ = rsqrt(average(deviation * deviation) + epsilon);
  values_ = deviation * inverse_std_;
}

Tensor Standardized::input_gradient(const Tensor& values_gradient) const {
  return inverse_std_ * (center(values_gradient) - values_ * average(values_gradient * values_));
}

Tensor Standardized::average(const Tensor& tensor) const {
  return mean(tensor, dims_, /*keepdim=*/true);
}

Tensor Standardized::center(const Tensor& tensor) const {
  return centered_ ? tensor - average(tensor) : tensor;
}

}  // namespace trivet
