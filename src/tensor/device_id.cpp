#include "tensor/device_id.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "tensor/current_device.h"

namespace trivet {
namespace {

constexpr std::array<const char*, kDeviceTypeCount> kNames{"cpu",    "meta", "cuda", "npu",
                                                           "opencl", "mps",  "xpu"};

// MindSpore and MindTorch programs name three of them otherwise.
std::string_view usual_name(std::string_view type) {
  if (type == "Ascend") return "npu";
  if (type == "GPU") return "cuda";
  return type == "CPU" ? "cpu" : type;
}

std::optional<DeviceId> accelerator_target;
int (*count_to_wrap_at)(DeviceType) = nullptr;
thread_local DeviceId thread_default;
thread_local std::array<int8_t, kDeviceTypeCount> current_indices;

}  // namespace

DeviceId DeviceId::parse(std::string_view name) {
  const size_t colon = name.find(':');
  const auto* known = std::ranges::find(kNames, usual_name(name.substr(0, colon)));
  TRIVET_CHECK(known != kNames.end(),
               "a device is one of cpu, meta, cuda, npu, opencl, mps and xpu, got '{}'", name);
  DeviceId device{static_cast<DeviceType>(known - kNames.begin())};
  if (colon != std::string_view::npos) {
    const char* last = name.data() + name.size();
    const auto [end, error] = std::from_chars(name.data() + colon + 1, last, device.index);
    TRIVET_CHECK(error == std::errc() && end == last && device.index >= 0,
                 "a device's index is a number from 0 to 127, got '{}'", name);
  }
  return device;
}

void redirect_accelerators(DeviceId target) { accelerator_target = target; }

DeviceId resolve(DeviceId named) {
  if (named.is_accelerator() && accelerator_target) {
    named.type = accelerator_target->type;
    if (accelerator_target->index >= 0) {
      named.index = accelerator_target->index;
    } else if (named.index > 0 && count_to_wrap_at != nullptr) {
      const int count = count_to_wrap_at(named.type);
      if (count > 0) named.index = static_cast<int8_t>(named.index % count);
    }
  }
  if (!named.is_accelerator()) return {named.type};
  if (named.index < 0) named.index = current_indices[static_cast<int>(named.type)];
  return named;
}

int current_device_index(DeviceType type) { return current_indices[static_cast<int>(type)]; }

void set_current_device(DeviceId device) {
  if (device.index >= 0) current_indices[static_cast<int>(device.type)] = device.index;
}

void wrap_device_indices(int (*count)(DeviceType)) { count_to_wrap_at = count; }

DeviceId default_device() { return thread_default; }

void set_default_device(DeviceId device) { thread_default = device; }

const char* name_of(DeviceType type) { return kNames[static_cast<int>(type)]; }

std::string to_string(DeviceId device) {
  const char* name = name_of(device.type);
  return device.index < 0 ? name : fmt::format("{}:{}", name, int{device.index});
}

}  // namespace trivet
