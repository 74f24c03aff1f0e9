#pragma once

#include <cstdint>

#include "tensor/device_id.h"

namespace trivet {

class Allocator {
 public:
  virtual ~Allocator() = default;
  // Throws ErrorKind::kOutOfMemory. The memory is aligned to 64 bytes.
  virtual void* allocate(int64_t bytes) = 0;
  virtual void free(void* data, int64_t bytes) noexcept = 0;
  // Returns cached memory to the system.
  virtual void empty_cache() {}
};

// Each back end fills this in for its devices. The allocator is never destroyed.
void register_allocator(DeviceType type, Allocator* allocator);
// Throws, with the remedy, if the device has no back end.
Allocator& allocator_for(DeviceId device);

}  // namespace trivet
