#pragma once

// Python objects as the registry's boxes, and back.

#include "ops/support/registry.h"
#include "python/numbers.h"

namespace trivet::python {

// Says whether the object is of the parameter's type. A string's box is valid while it lives.
bool box_argument(const Parameter& parameter, nb::handle object, Numbers numbers, Boxed& box);
// A list parameter whose items come as separate arguments. Returns one that does not fit, or null.
PyObject* box_spread(const Parameter& parameter, List<PyObject*> items, Numbers numbers,
                     Boxed& box);
// Such as "a tuple of ints".
const char* describe_type(const Parameter& parameter);

nb::object unbox_result(Boxed&& box, PyTypeObject* tensor_type);

}  // namespace trivet::python
