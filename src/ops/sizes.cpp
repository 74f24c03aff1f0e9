// Sizes as tensors, which is how a portable model computes with them.

#include "ops/sizes.inc"

#include "kernel/host.h"
#include "ops/view.h"

namespace trivet {

// On the host, whatever the input's device: ops read it back as an argument.
TRIVET_OP(shape_as_tensor, "shape_as_tensor(Tensor input) -> Tensor", internal) {
  Tensor shape = Tensor::empty({input.dim()}, DType::kInt64, kCpu);
  write_elements(input.sizes().data(), shape.operand());
  return shape;
}

TRIVET_OP(size_as_tensor, "size_as_tensor(Tensor input, int dim) -> Tensor", internal) {
  return select(shape_as_tensor(input), 0, dim);
}

}  // namespace trivet
