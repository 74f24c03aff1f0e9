#pragma once

// The callables behind `trivet.f` and `Tensor.f`: all the registry's overloads of one name.

#include <string_view>

#include "python/arguments.h"

namespace trivet::python {

// Throws if `Tensor` has no such op.
nb::handle find_method(std::string_view name);
// Returns a null object, where calling the op would raise TypeError because no overload fits.
nb::object try_op(nb::handle op, const Arguments& arguments);

}  // namespace trivet::python
