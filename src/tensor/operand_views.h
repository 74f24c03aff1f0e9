#pragma once

// Views of an operand that ops, rewrites and back ends share, and that are no part of the API.

#include "tensor/operand.h"

namespace trivet {

// Gives size 1 to each dim along which the elements repeat, which `expand` undoes.
inline Operand without_repeats(Operand operand) {
  for (int64_t dim = 0; dim < operand.rank(); ++dim) {
    if (operand.strides[dim] == 0 && operand.sizes[dim] > 1) operand.sizes[dim] = 1;
  }
  return operand;
}

// Complex elements as a last dim of two real ones; any others as they are.
inline Operand real_elements(const Operand& operand) {
  return is_complex(operand.dtype) ? operand.as_real() : operand;
}

}  // namespace trivet
