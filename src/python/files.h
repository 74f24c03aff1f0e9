#pragma once

#include <string>

#include "python/interpreter.h"

namespace trivet::python {

// A str, bytes or os.PathLike, in the file system's encoding.
std::string to_path(nb::handle path);

}  // namespace trivet::python
