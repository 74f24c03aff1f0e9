#pragma once

#include "base/origin.h"

namespace trivet::python {

// Whether the line was found with its callers, even if it has none.
bool is_whole_stack(const SourceLine* line);

}  // namespace trivet::python
