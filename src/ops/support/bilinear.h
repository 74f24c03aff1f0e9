#pragma once

// What matrix products and convolutions share.

#include "base/function_ref.h"
#include "ops/complex.h"
#include "ops/support/operators.h"

namespace trivet {

inline void check_multipliable(DType dtype) {
  TRIVET_CHECK_IMPLEMENTED(dtype != DType::kBool, "expected numbers, got {}", dtype);
}

// Extends a bilinear op on real tensors to complex ones.
inline Tensor over_real_parts(const Tensor& a, const Tensor& b,
                              FunctionRef<Tensor(const Tensor&, const Tensor&)> op) {
  return complex(op(real(a), real(b)) - op(imag(a), imag(b)),
                 op(real(a), imag(b)) + op(imag(a), real(b)));
}

}  // namespace trivet
