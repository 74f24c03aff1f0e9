// AscendCL: allocating a card's memory, and copying from and to it.

#include <cstring>

#include "devices/ascend/simulator/runtime.h"

using namespace trivet::ascend::simulator;

aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy /*policy*/) {
  return enter(__func__, [&] {
    Card& card = current_card();
    TRIVET_REQUIRE(bytes > 0, kInvalidParameter, "the size is 0");
    require_room(card, bytes);
    const auto block = trivet::Ref<Block>::make(card, bytes);
    add_block(block);
    card.allocated_bytes += bytes;
    *address = block->address();
  });
}

aclError aclrtFree(void* address) {
  return enter(__func__, [&] {
    const auto [block, offset] = locate(address, 0);
    TRIVET_REQUIRE(offset == 0, kInvalidParameter, "{} is inside an allocation", address);
    TRIVET_REQUIRE(block->queued_uses == 0, kInvalidParameter, "queued work still uses {}",
                   address);
    TRIVET_REQUIRE(!block->is_reservation, kInvalidParameter, "{} is a reservation", address);
    block->card.allocated_bytes -= block->bytes;
    remove_block(*block);
  });
}

aclError aclrtMemcpy(void* destination, size_t capacity, const void* source, size_t bytes,
                     aclrtMemcpyKind kind) {
  return enter(__func__, [&] {
    TRIVET_REQUIRE(bytes <= capacity, kInvalidParameter, "{} bytes do not fit in {}", bytes,
                   capacity);
    if (bytes == 0) return;
    const bool is_upload = kind == ACL_MEMCPY_HOST_TO_DEVICE;
    const void* host = is_upload ? source : destination;
    TRIVET_REQUIRE(!is_device_memory(host), kInvalidParameter, "{} is not host memory", host);
    std::byte* device = locate(is_upload ? destination : source, bytes).contents();
    std::memcpy(is_upload ? device : destination, is_upload ? source : device, bytes);
  });
}

aclError aclrtGetMemInfo(aclrtMemAttr /*memory*/, size_t* free, size_t* total) {
  return enter(__func__, [&] {
    *free = memory_bytes() - current_card().allocated_bytes;
    *total = memory_bytes();
  });
}
