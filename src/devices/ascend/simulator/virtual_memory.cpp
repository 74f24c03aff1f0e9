// AscendCL's virtual memory: ranges of addresses, and the physical memory that is mapped into them.
// Unlike a card's, the contents do not outlive a mapping.

#include "devices/ascend/simulator/runtime.h"

using namespace trivet::ascend::simulator;

namespace {

constexpr size_t kGranularity = 2 << 20;

struct PhysicalMemory final : Handle {
  static constexpr const char* kKind = "physical memory";

  Card& card = current_card();
  size_t bytes = 0;
  bool is_mapped = false;
};

void require_granular(size_t bytes) {
  TRIVET_REQUIRE(bytes > 0 && bytes % kGranularity == 0, kInvalidParameter,
                 "the size must be a positive multiple of {}, got {}", kGranularity, bytes);
}

Location locate_reserved(const void* address) {
  Location location = locate(address, 0);
  TRIVET_REQUIRE(location.block->is_reservation, kInvalidParameter, "{} is not a reserved address",
                 address);
  return location;
}

}  // namespace

aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp* /*kind*/,
                                          aclrtMemGranularityOptions /*option*/, size_t* bytes) {
  return enter(__func__, [&] { *bytes = kGranularity; });
}

aclError aclrtReserveMemAddress(void** address, size_t bytes, size_t /*alignment*/,
                                void* /*wanted*/, uint64_t /*flags*/) {
  return enter(__func__, [&] {
    require_granular(bytes);
    const auto block = trivet::Ref<Block>::make(current_card(), bytes);
    block->is_reservation = true;
    add_block(block);
    *address = block->address();
  });
}

aclError aclrtReleaseMemAddress(void* address) {
  return enter(__func__, [&] {
    const auto [block, offset] = locate_reserved(address);
    TRIVET_REQUIRE(offset == 0, kInvalidParameter, "{} is inside a reservation", address);
    TRIVET_REQUIRE(block->mappings.empty(), kInvalidParameter, "{} is still mapped", address);
    remove_block(*block);
  });
}

aclError aclrtMallocPhysical(aclrtDrvMemHandle* handle, size_t bytes,
                             const aclrtPhysicalMemProp* /*kind*/, uint64_t /*flags*/) {
  return enter(__func__, [&] {
    require_granular(bytes);
    auto memory = std::make_unique<PhysicalMemory>();
    require_room(memory->card, bytes);
    memory->bytes = bytes;
    memory->card.allocated_bytes += bytes;
    *handle = create(std::move(memory));
  });
}

aclError aclrtFreePhysical(aclrtDrvMemHandle handle) {
  return enter(__func__, [&] {
    const auto& memory = find<PhysicalMemory>(handle);
    TRIVET_REQUIRE(!memory.is_mapped, kInvalidParameter, "the memory is still mapped");
    memory.card.allocated_bytes -= memory.bytes;
    destroy_handle(handle, PhysicalMemory::kKind);
  });
}

aclError aclrtMapMem(void* address, size_t bytes, size_t /*offset*/, aclrtDrvMemHandle handle,
                     uint64_t /*flags*/) {
  return enter(__func__, [&] {
    const auto [block, offset] = locate_reserved(address);
    auto& memory = find<PhysicalMemory>(handle);
    TRIVET_REQUIRE(&memory.card == &block->card, kWrongContext, "the memory is on another card");
    TRIVET_REQUIRE(!memory.is_mapped && bytes == memory.bytes, kInvalidParameter,
                   "physical memory must be mapped whole, and once");
    TRIVET_REQUIRE(offset % kGranularity == 0 && bytes <= block->bytes - offset &&
                       block->mapped_bytes(offset, bytes) == 0,
                   kInvalidParameter, "{} does not start {} aligned, unmapped bytes", address,
                   bytes);
    block->mappings[offset] = {bytes, handle};
    memory.is_mapped = true;
  });
}

aclError aclrtUnmapMem(void* address) {
  return enter(__func__, [&] {
    const auto [block, offset] = locate_reserved(address);
    const auto found = block->mappings.find(offset);
    TRIVET_REQUIRE(found != block->mappings.end(), kInvalidParameter, "no mapping starts at {}",
                   address);
    TRIVET_REQUIRE(block->queued_uses == 0, kInvalidParameter,
                   "queued work still uses the reservation of {}", address);
    find<PhysicalMemory>(found->second.memory).is_mapped = false;
    block->discard(offset, found->second.bytes);
    block->mappings.erase(found);
  });
}
