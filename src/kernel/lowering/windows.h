#pragma once

// Sliding windows as strided views, for the lowerings of convolution and pooling.

#include "kernel/call.h"

namespace trivet {

// The windows of an image [n, c, spatial...] at `positions` places along each spatial dim, as
// [n, c, positions..., window.size...]. They view a copy in `dtype` that is padded with `fill`.
Operand padded_windows(const Operand& image, const Window& window, IntList positions, DType dtype,
                       const Scalar& fill);

// The adjoint: an image of `sizes`, each element of which is the sum of its entries in `windows`.
Operand summed_windows(const Operand& windows, const Window& window, IntList sizes);

}  // namespace trivet
