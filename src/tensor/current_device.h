#pragma once

#include "tensor/device_id.h"

namespace trivet {

// The index that an accelerator's name means where it has none; each thread has its own.
int current_device_index(DeviceType type);
void set_current_device(DeviceId device);

}  // namespace trivet
