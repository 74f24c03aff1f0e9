#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"

namespace trivet {

enum class DeviceType : uint8_t { kCpu, kMeta, kCuda, kNpu, kOpenCl, kMps, kXpu };
inline constexpr int kDeviceTypeCount = 7;

// Names a device, whether or not it exists.
struct DeviceId {
  DeviceType type = DeviceType::kCpu;
  int8_t index = -1;  // -1 where the name has none

  // From "cpu" or "cuda:1".
  static DeviceId parse(std::string_view name);

  bool is_cpu() const { return type == DeviceType::kCpu; }
  bool is_meta() const { return type == DeviceType::kMeta; }
  bool is_accelerator() const { return !is_cpu() && !is_meta(); }
  bool operator==(const DeviceId&) const = default;
};

inline constexpr DeviceId kCpu{DeviceType::kCpu};
inline constexpr DeviceId kMeta{DeviceType::kMeta};

// Makes every accelerator that a program names mean `target`: `trivet run --device`.
void redirect_accelerators(DeviceId target);
// The device on which a tensor that was asked for on `named` is put.
DeviceId resolve(DeviceId named);

// Where factories put a tensor when no device is named; each thread has its own.
DeviceId default_device();
void set_default_device(DeviceId device);

const char* name_of(DeviceType type);
std::string to_string(DeviceId device);

}  // namespace trivet

template <>
struct fmt::formatter<trivet::DeviceId> : trivet::ToStringFormatter<trivet::DeviceId> {};
