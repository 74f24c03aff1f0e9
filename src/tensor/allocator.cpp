#include "tensor/allocator.h"

#include <array>

namespace trivet {
namespace {

constinit std::array<Allocator*, kDeviceTypeCount> allocators{};

}  // namespace

void register_allocator(DeviceType type, Allocator* allocator) {
  allocators[static_cast<int>(type)] = allocator;
}

Allocator& allocator_for(DeviceId device) {
  Allocator* allocator = allocators[static_cast<int>(device.type)];
  TRIVET_CHECK(allocator != nullptr,
               "Trivet has no back end for the device '{}'. To run this program on the CPU as it "
               "is, use `trivet run --device cpu`",
               device);
  return *allocator;
}

}  // namespace trivet
