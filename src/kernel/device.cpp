#include "kernel/device.h"

#include <array>
#include <cstdlib>
#include <string_view>

namespace trivet {
namespace {

constinit std::array<Device*, kDeviceTypeCount> devices{};

bool environment_says(const char* variable, std::string_view value) {
  const char* text = std::getenv(variable);
  return text != nullptr && text == value;
}

}  // namespace

void register_device(DeviceType type, Device* device) {
  devices[static_cast<int>(type)] = device;
  register_allocator(type, &device->allocator());
}

Device& device_for(DeviceId device) {
  Device* found = devices[static_cast<int>(device.type)];
  if (found == nullptr) allocator_for(device);  // throws the message about a missing back end
  return *found;
}

KernelSwitches& kernel_switches() {
  static KernelSwitches switches{environment_says("TRIVET_LOWER", "1"),
                                 !environment_says("TRIVET_CHANNELS_LAST", "0")};
  return switches;
}

}  // namespace trivet
