#pragma once

// Mixed precision: ops cast their arguments as their `autocast` traits say.
//
// A device is taken as the program names it. If it is an accelerator that `resolve` puts on the
// CPU, the CPU's tensors follow the accelerators' rules, for which that program was written.

#include <array>
#include <optional>

#include "base/dtype.h"
#include "tensor/device_id.h"

namespace trivet {

// All of one thread's settings.
struct AutocastState {
  struct OfDevice {
    bool enabled = false;
    bool has_accelerator_rules = false;
    std::optional<DType> dtype;
  };

  std::array<OfDevice, kDeviceTypeCount> devices;
  bool caches_weights = true;
  bool is_paused = false;  // by NoAutocast
};

bool is_autocast_enabled(DeviceId device);
void set_autocast_enabled(DeviceId device, bool enabled);
// Unless it was set, bfloat16 for the CPU and float16 for an accelerator.
DType autocast_dtype(DeviceId device);
void set_autocast_dtype(DeviceId device, DType dtype);
void set_autocast_caches_weights(bool caches);
void clear_autocast_cache();

AutocastState autocast_state();
// Ends a region, or takes one up again. If autocast is then off, the cached weights are freed.
void restore_autocast(const AutocastState& state);

}  // namespace trivet
