#pragma once

#include "python/interpreter.h"

namespace trivet::python {

void bind_source_lines(nb::module_& module);

}  // namespace trivet::python
