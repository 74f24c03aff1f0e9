#pragma once

#include "python/interpreter.h"

namespace trivet::python {

void bind_profiler(nb::module_& module);

}  // namespace trivet::python
