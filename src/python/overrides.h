#pragma once

// The `__torch_function__` protocol.

#include "python/arguments.h"

namespace trivet::python {

// The result of the override that takes this call, or a null object if no argument has one.
nb::object call_override(nb::handle function, const Arguments& arguments);
// The same for a method of the tensor type, which is looked up only if there is an override.
nb::object call_method_override(const char* name, const Arguments& arguments);

}  // namespace trivet::python
