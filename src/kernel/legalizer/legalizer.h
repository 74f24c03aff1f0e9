#pragma once

// Keeps a device's limits from the program, by rewriting the calls that break one.

#include "kernel/call_operands.h"
#include "kernel/device.h"

namespace trivet {

// Whether its device takes a call as it is, as far as can be told without running it.
bool is_legal(Call call);

// Returns false if the device can take the call, which this may have given safer indices.
// Otherwise it has submitted other calls that do the same work.
bool legalize(const Device& device, Call& call, const CallOperands& operands);

// Submits other calls in the place of one that the device refused when it came to run it.
void replace_refused(const Call& call, const Refusal& refusal, DeviceId device);

// Raises the first bad index that an accelerator has clamped since the last time.
void raise_index_errors(DeviceId device);

}  // namespace trivet
