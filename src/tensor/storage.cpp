#include "tensor/storage.h"

#include "tensor/allocator.h"
#include "tensor/profile_log.h"

namespace trivet {

Storage::Storage(DeviceId device, int64_t bytes) : device_(device), bytes_(bytes) {
  TRIVET_CHECK(bytes >= 0, "a storage's size must not be negative, got {}", bytes);
  if (!device.is_cpu()) allocator_for(device);  // a missing device fails here, not at first use
}

Storage::Storage(void* data, int64_t bytes, Ref<RefCounted> owner)
    : bytes_(bytes), data_(static_cast<std::byte*>(data)), owner_(std::move(owner)) {
  if (data_ == nullptr) owner_ = nullptr;  // an empty array may have no address to borrow
}

Storage::~Storage() {
  if (data_ == nullptr || owner_) return;
  if (profiling().memory) log_memory(device_, data_, -bytes_);
  allocator_for(device_).free(data_, bytes_);
}

void Storage::swap_memory(Storage& other) {
  std::swap(bytes_, other.bytes_);
  std::swap(data_, other.data_);
  std::swap(owner_, other.owner_);
  std::swap(tag_, other.tag_);
  derived = other.derived = nullptr;
}

void Storage::allocate() {
  data_ = static_cast<std::byte*>(allocator_for(device_).allocate(bytes_));
  if (profiling().memory) log_memory(device_, data_, bytes_);
}

}  // namespace trivet
