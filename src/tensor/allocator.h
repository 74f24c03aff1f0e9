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

// Throws, with the remedy, if there is no such device. The allocator is never destroyed. It is
// kernel/accelerators.cpp that defines this.
Allocator& allocator_for(DeviceId device);

}  // namespace trivet
