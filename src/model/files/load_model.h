#pragma once

// Reads a model in whichever format its first bytes show.

#include "model/files/input_file.h"
#include "model/model.h"

namespace trivet::model {

Model read_model(const InputFile& file);
inline Model load_model(const std::string& path) { return read_model(InputFile(path)); }

}  // namespace trivet::model
