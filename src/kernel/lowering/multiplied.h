#pragma once

#include "kernel/submit.h"

namespace trivet {

// a @ b for equal batch sizes, contiguous and in the compute dtype, so that it is not yet rounded.
inline Operand multiplied(const Operand& a, const Operand& b) {
  const DType dtype = compute_dtype(a.dtype);
  const auto widened = [&](const Operand& x) {
    return x.dtype == dtype ? x : contiguous_copy(x, dtype);
  };
  Shape sizes = a.sizes;
  sizes.back() = b.sizes.back();
  Operand result = Operand::empty(sizes, dtype, a.device());
  submit(MatmulCall{.a = widened(a), .b = widened(b), .output = result});
  return result;
}

}  // namespace trivet
