#pragma once

// The profiler's device time: a mark in the queue before and after each piece of work. The marks
// are read much later, so the host does not wait for the device any sooner than it would.

#include "base/function_ref.h"
#include "tensor/profile_log.h"

namespace trivet {

inline bool is_timed(DeviceId device) { return device.is_accelerator() && profiling().device_time; }

// `queue` gives the device one piece of work. If it also `waits` for it, so does the last mark: a
// device may put off a lone mark.
void queue_timed(DeviceId device, const char* name, FunctionRef<void()> queue, bool waits = false);

// Waits for the timed work, and logs it.
void read_device_timings();

}  // namespace trivet
