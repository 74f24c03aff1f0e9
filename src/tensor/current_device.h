#pragma once

#include "tensor/device_id.h"

namespace trivet {

// The index that an accelerator's name means where it has none; each thread has its own.
int current_device_index(DeviceType type);
void set_current_device(DeviceId device);

// From now on, an index beyond the last device starts again at the first. Counting starts a driver,
// so it waits until a program names an index.
void wrap_device_indices(int (*count)(DeviceType));

}  // namespace trivet
