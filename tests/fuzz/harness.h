#pragma once

#include "model/files/input_file.h"

namespace trivet::fuzz {

// Each fuzzer defines this. It may throw trivet::Error, and anything else is a fault.
void parse(const model::InputFile& file);

}  // namespace trivet::fuzz
