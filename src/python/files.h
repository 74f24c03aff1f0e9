#pragma once

#include <string>

#include "model/files/wire_writer.h"
#include "python/interpreter.h"

namespace trivet::python {

// A str, bytes or os.PathLike, in the file system's encoding.
std::string to_path(nb::handle path);
nb::object to_bytes(const model::WireWriter& message);

}  // namespace trivet::python
