#pragma once

#include <cstddef>
#include <map>
#include <set>

#include "tensor/allocator.h"

namespace trivet {

// Carves blocks out of large segments by best fit and merges them again when they are freed, so a
// steady training step asks the system for nothing, whatever its sizes. Idle segments are returned
// before a new one is taken, which bounds the cache by the peak in use. It is not thread-safe.
class CachingAllocator : public Allocator {
 public:
  void* allocate(int64_t bytes) override;
  void free(void* data, int64_t bytes) noexcept override;
  void empty_cache() override;

  int64_t bytes_in_use() const { return in_use_; }
  int64_t bytes_reserved() const { return reserved_; }

 protected:
  // Null if the system refuses.
  virtual std::byte* reserve_segment(int64_t bytes) = 0;
  virtual void release_segment(std::byte* data, int64_t bytes) noexcept = 0;

 private:
  struct Block {
    int64_t bytes;
    bool is_free;
    bool starts_segment;
  };
  using Blocks = std::map<std::byte*, Block>;

  Blocks::iterator add_segment(int64_t bytes);
  bool is_whole_segment(Blocks::iterator block) const;
  void release(Blocks::iterator segment) noexcept;
  void release_idle_segments();
  // Merges a block into the one before it, if both are free and in one segment.
  Blocks::iterator merge_backward(Blocks::iterator block);

  Blocks blocks_;                                  // by address, so that neighbours are adjacent
  std::set<std::pair<int64_t, std::byte*>> free_;  // by size
  int64_t in_use_ = 0;
  int64_t reserved_ = 0;
};

}  // namespace trivet
