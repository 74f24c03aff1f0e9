#pragma once

// The options of a card's allocator, and the virtual memory behind an expandable segment.

#include <map>

#include "devices/ascend/cann_api.h"
#include "tensor/caching_allocator.h"

namespace trivet::ascend {

struct MemoryOptions {
  // From PYTORCH_NPU_ALLOC_CONF. Throws if that is malformed.
  static MemoryOptions from_environment();

  bool is_expandable = false;
  int64_t page_bytes = 20 << 20;
  double fraction = 1;  // of the card, that may be reserved
};

class CardPages final : public PagedRange {
 public:
  // Throws if the driver has no virtual memory. The context must be current.
  CardPages(int card, aclrtContext context, aclrtStream stream, int64_t bytes, int64_t page_bytes);
  CardPages(const CardPages&) = delete;
  CardPages& operator=(const CardPages&) = delete;
  ~CardPages() override;

  std::span<std::byte> addresses() const override { return addresses_; }
  int64_t page_bytes() const override { return page_bytes_; }
  bool map(std::byte* page) override;
  void unmap(std::byte* page) noexcept override;

 private:
  aclrtContext context_;
  aclrtStream stream_;
  aclrtPhysicalMemProp kind_;
  int64_t page_bytes_ = 0;
  std::span<std::byte> addresses_;
  std::map<std::byte*, aclrtDrvMemHandle> mapped_;
};

}  // namespace trivet::ascend
