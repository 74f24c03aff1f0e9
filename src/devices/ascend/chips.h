#pragma once

#include <string_view>

#include "kernel/limits.h"

namespace trivet::ascend {

// A family of chips with the same limits.
struct Chip {
  DeviceLimits limits;
  bool multiplies_float32 = false;  // if not, its matrix unit takes only float16
  bool saturates = true;
};

// From the name that CANN reports. Throws for a family without a table.
const Chip& chip_named(std::string_view name);

}  // namespace trivet::ascend
