#pragma once

// `_C.Node`: what `grad_fn` gives, and the base of a custom Function's context.

#include "python/wrapper.h"

namespace trivet::python {

extern PyTypeObject* node_type;

// None for a null node.
nb::object wrap(Ref<Node> node);
// Throws if the object is not a node.
const Ref<Node>& node_of(nb::handle object);

}  // namespace trivet::python
