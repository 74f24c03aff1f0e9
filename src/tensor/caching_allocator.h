#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <span>

#include "tensor/allocator.h"

namespace trivet {

// A quantity that goes up and down.
struct Gauge {
  void raise(int64_t amount) {
    current += amount;
    peak = std::max(peak, current);
    raised += amount;
  }
  void lower(int64_t amount) {
    current -= amount;
    lowered += amount;
  }

  int64_t current = 0;
  int64_t peak = 0;
  int64_t raised = 0;
  int64_t lowered = 0;
};

struct MemoryStatistics {
  Gauge blocks;  // in use
  Gauge block_bytes;
  Gauge segments;
  Gauge segment_bytes;
  int64_t failures = 0;
};

// A long range of addresses, which has memory only in the pages that are mapped.
class PagedRange {
 public:
  virtual ~PagedRange() = default;
  virtual std::span<std::byte> addresses() const = 0;  // whole pages
  virtual int64_t page_bytes() const = 0;
  // False if the system has no more memory.
  virtual bool map(std::byte* page) = 0;
  virtual void unmap(std::byte* page) noexcept = 0;
};

// Carves blocks out of large segments by best fit and merges them again when they are freed, so a
// steady training step asks the system for nothing, whatever its sizes. Idle segments are returned
// before a new one is taken, which bounds the cache by the peak in use. It is not thread-safe.
class CachingAllocator : public Allocator {
 public:
  void* allocate(int64_t bytes) override;
  void free(void* data, int64_t bytes) noexcept override;
  void empty_cache() override;

  int64_t bytes_in_use() const { return statistics_.block_bytes.current; }
  int64_t bytes_reserved() const { return statistics_.segment_bytes.current; }
  const MemoryStatistics& statistics() const { return statistics_; }
  void reset_peaks();
  // No new segment takes the reserved bytes above this.
  void set_limit(int64_t bytes);
  // Before the first allocation: makes the range the only segment, an expandable one. Its pages are
  // mapped as blocks need them, and an idle page can be returned whatever its neighbours hold.
  void expand_into(PagedRange& range);

 protected:
  // Null if the system refuses.
  virtual std::byte* reserve_segment(int64_t bytes) = 0;
  virtual void release_segment(std::byte* data, int64_t bytes) noexcept = 0;
  // If not, a very large one is released as soon as it is idle. On an accelerator that is a wait,
  // which a step with large tensors would make each time.
  virtual bool keeps_large_segments() const { return true; }

 private:
  struct Block {
    int64_t bytes;
    bool is_free;
    bool starts_segment;
    int64_t untouched = 0;  // at its end: bytes that no block has held, and so cost nothing yet

    int64_t touched() const { return bytes - untouched; }
  };
  using Blocks = std::map<std::byte*, Block>;

  // A free block with at least so many usable bytes, or the end.
  Blocks::iterator find_room(int64_t bytes);
  Blocks::iterator best_fit(int64_t bytes);
  Blocks::iterator add_untouched(std::byte* data, int64_t bytes);
  void list_as_free(Blocks::iterator block);
  void unlist(Blocks::iterator block);
  Blocks::iterator add_segment(int64_t bytes);
  bool map_pages(const std::byte* data, int64_t bytes);
  void unmap_idle_pages();
  bool is_whole_segment(Blocks::iterator block) const;
  void release(Blocks::iterator segment) noexcept;
  void release_idle_segments();
  // Merges a block into the one before it, if both are free and in one segment.
  Blocks::iterator merge_backward(Blocks::iterator block);

  Blocks blocks_;                                  // by address, so that neighbours are adjacent
  std::set<std::pair<int64_t, std::byte*>> free_;  // by the size of what has been used before
  std::set<std::byte*> tails_;                     // the free blocks that end in untouched memory
  MemoryStatistics statistics_;
  int64_t limit_ = INT64_MAX;
  PagedRange* range_ = nullptr;
  std::set<int64_t> mapped_pages_;  // by their number in the range
};

}  // namespace trivet
