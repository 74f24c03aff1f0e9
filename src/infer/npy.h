#pragma once

// NumPy's files of one array, which is how `trivet-infer` takes and gives tensors.

#include <string>

#include "tensor/tensor.h"

namespace trivet::infer {

Tensor load_npy(const std::string& path);
// Atomically. NumPy has no bfloat16, which becomes float32.
void save_npy(const Tensor& tensor, const std::string& path);

}  // namespace trivet::infer
