#pragma once

#include <cstdint>
#include <optional>

#include "kernel/call.h"
#include "tensor/allocator.h"

namespace trivet {

// Why a device declines a call.
enum class Limit : uint8_t {
  kKind,  // it has no kernel for this optional call
  kOperandCount,
  kRank,
  kExtent,
  kStrides,
  kDType,
  kOpcode,
  kAttribute,
};

// A back end. It has one in-order stream: a call sees the results of all earlier ones.
class Device {
 public:
  virtual ~Device() = default;

  virtual Allocator& allocator() = 0;
  virtual std::optional<Limit> declines(const Call& call) const = 0;
  virtual void run(const Call& call) = 0;
  virtual void synchronize() {}

  // Copy bytes from and to the host.
  virtual void upload(const void* source, Storage& destination, int64_t start, int64_t bytes) = 0;
  virtual void download(Storage& source, int64_t start, int64_t bytes, void* destination) = 0;

  // Whether images should be kept channels-last behind the strides that programs see.
  virtual bool prefers_channels_last() const { return false; }
  // Whether its matmul and convolution run an Epilogue.
  virtual bool takes_epilogues() const { return false; }
};

// The device is never destroyed, so a tensor may be freed at any point of the exit.
void register_device(DeviceType type, Device* device);
// Throws, with the remedy, if the device has no back end.
Device& device_for(DeviceId device);

// Switches for tests and for telling a kernel's fault from a program's.
struct KernelSwitches {
  bool lower_optional_calls = false;  // TRIVET_LOWER=1
  bool channels_last_tag = true;      // TRIVET_CHANNELS_LAST=0
};
KernelSwitches& kernel_switches();

}  // namespace trivet
