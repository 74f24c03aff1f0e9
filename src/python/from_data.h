#pragma once

// Tensors from numbers, arrays, tensors and nested sequences of them.

#include "python/interpreter.h"
#include "tensor/tensor.h"

namespace trivet::python {

DType dtype_of_data(nb::handle data);
// Always a copy, with no history.
Tensor tensor_from_data(nb::handle data, const TensorOptions& options);
// `Tensor(2, 3)`, `FloatTensor([2, 3])` and the like, where numbers are sizes.
Tensor legacy_tensor(const nb::tuple& arguments, const TensorOptions& options);

}  // namespace trivet::python
