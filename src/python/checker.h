#pragma once

#include "python/interpreter.h"

namespace trivet::python {

void bind_checker(nb::module_& module);

}  // namespace trivet::python
