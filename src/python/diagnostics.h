#pragma once

#include "python/interpreter.h"

namespace trivet::python {

void bind_diagnostics(nb::module_& module);

}  // namespace trivet::python
