#pragma once

// Exchange with NumPy, through the buffer protocol: no NumPy headers, and no import until needed.

#include <optional>

#include "python/interpreter.h"
#include "tensor/tensor.h"

namespace trivet::python {

struct NumpyScalar {
  Scalar value;
  DType dtype;
};

bool is_ndarray(nb::handle object);
// Empty unless the object is a NumPy scalar of a dtype that tensors have.
std::optional<NumpyScalar> to_numpy_scalar(nb::handle object);
// The array's own memory, to be read. The strides may be negative.
Operand array_elements(nb::handle array);

}  // namespace trivet::python
