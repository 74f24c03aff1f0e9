#pragma once

// The nodes through which autograd follows an in-place write to a view or to its base.

#include "autograd/node.h"

namespace trivet {

// A view's history after its base was written: it simply is those elements of the base.
Ref<Node> make_view_node(const Tensor& base, const Tensor& view);

// A base's history after `write` overwrote a view of it: the view's elements come from `write`,
// and the others from the base as it was.
Ref<Node> make_write_through_view_node(const Tensor& base, const Tensor& view, Ref<Node> write);

}  // namespace trivet
