#pragma once

// `Size`: a tuple of ints that stays one when it is sliced or joined.

#include "base/shape.h"
#include "python/interpreter.h"

namespace trivet::python {

nb::object make_size(IntList sizes);
// Of an iterable of ints, of which traced ones stay traced.
nb::object size_from(nb::handle iterable);
bool is_size(nb::handle object);

}  // namespace trivet::python
