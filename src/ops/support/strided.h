#pragma once

// Views by raw geometry, and the one gradient that serves them all.

#include "autograd/engine_ops.h"

namespace trivet {

// A view of any elements of the input's storage, with its gradient.
Tensor strided_view(const Tensor& input, Operand elements);
// The same to write to; undefined if some of the elements may coincide.
Tensor writable_view(const Tensor& input, Operand elements);

// The gradient of a base from that of a view: zero outside the view, summed where it overlaps.
Tensor gradient_of_base(const Tensor& view_gradient, const ViewGeometry& geometry);

}  // namespace trivet
