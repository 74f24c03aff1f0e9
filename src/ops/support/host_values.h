#pragma once

// For ops whose checks or sizes depend on a tensor's values. Each call waits for the device.

#include "tensor/tensor.h"

namespace trivet {

// True on `meta`, which has no values to object to.
bool all_true(const Tensor& condition);
// The value of a tensor with one element, on which the sizes of a result depend.
int64_t read_count(const Tensor& count);

}  // namespace trivet
