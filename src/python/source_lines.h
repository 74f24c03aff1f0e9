#pragma once

#include "base/origin.h"
#include "python/interpreter.h"

namespace trivet::python {

// Whether the line was found with its callers, even if it has none.
bool is_whole_stack(const SourceLine* line);

void bind_source_lines(nb::module_& module);

}  // namespace trivet::python
