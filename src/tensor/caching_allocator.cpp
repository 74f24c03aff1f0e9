#include "tensor/caching_allocator.h"

#include <algorithm>

#include "base/shape.h"

namespace trivet {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kSegmentUnit = 2 * kMiB;
// Pages that are never touched cost nothing, and large segments fragment less.
constexpr int64_t kUsualSegment = 256 * kMiB;
constexpr int64_t kLargestIdleSegment = 1024 * kMiB;
constexpr int64_t kLargestRequest = int64_t{1} << 60;
// Each block is this much longer than asked, so that tensors whose sizes are powers of two do not
// all start in the same cache set.
constexpr int64_t kBlockUnit = 256;

}  // namespace

void* CachingAllocator::allocate(int64_t bytes) {
  const int64_t wanted = round_up(std::min(bytes, kLargestRequest), kBlockUnit) + kBlockUnit;
  const auto found = find_room(wanted);
  if (found == blocks_.end()) ++statistics_.failures;
  TRIVET_CHECK_KIND(kOutOfMemory, found != blocks_.end(),
                    "out of memory: cannot allocate {} bytes, with {} in use and {} reserved{}",
                    bytes, bytes_in_use(), bytes_reserved(),
                    limit_ < INT64_MAX ? fmt::format(" of the {} allowed", limit_) : "");
  auto& [data, block] = *found;
  unlist(found);
  if (const int64_t rest = block.bytes - wanted; rest > 0) {
    const Block after{rest, true, false, std::min(block.untouched, rest)};
    list_as_free(blocks_.emplace(data + wanted, after).first);
  }
  block.untouched = 0;
  block.bytes = wanted;
  block.is_free = false;
  statistics_.blocks.raise(1);
  statistics_.block_bytes.raise(wanted);
  return data;
}

void CachingAllocator::free(void* data, int64_t /*bytes*/) noexcept {
  auto block = blocks_.find(static_cast<std::byte*>(data));
  statistics_.blocks.lower(1);
  statistics_.block_bytes.lower(block->second.bytes);
  block->second.is_free = true;
  if (const auto next = std::next(block); next != blocks_.end()) merge_backward(next);
  block = merge_backward(block);
  list_as_free(block);
  if (range_ != nullptr || keeps_large_segments()) return;
  if (block->second.bytes > kLargestIdleSegment && is_whole_segment(block)) release(block);
}

void CachingAllocator::empty_cache() {
  if (range_ != nullptr) return unmap_idle_pages();
  release_idle_segments();
}

void CachingAllocator::reset_peaks() {
  for (Gauge* gauge : {&statistics_.blocks, &statistics_.block_bytes, &statistics_.segments,
                       &statistics_.segment_bytes}) {
    gauge->peak = gauge->current;
  }
}

void CachingAllocator::set_limit(int64_t bytes) {
  limit_ = bytes;
  if (bytes_reserved() > limit_) empty_cache();
}

void CachingAllocator::expand_into(PagedRange& range) {
  range_ = &range;
  add_untouched(range.addresses().data(), std::ssize(range.addresses()));
}

CachingAllocator::Blocks::iterator CachingAllocator::find_room(int64_t bytes) {
  const auto fit = best_fit(bytes);
  if (range_ == nullptr) return fit != blocks_.end() ? fit : add_segment(bytes);
  // Emptying the cache makes room for the second attempt, and then takes back what that has mapped.
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (fit != blocks_.end() && map_pages(fit->first, bytes)) return fit;
    unmap_idle_pages();
  }
  return blocks_.end();
}

// Memory that has been used before comes first, or the process would grow while it has such to
// spare.
CachingAllocator::Blocks::iterator CachingAllocator::best_fit(int64_t bytes) {
  if (const auto fit = free_.lower_bound({bytes, nullptr}); fit != free_.end()) {
    return blocks_.find(fit->second);
  }
  auto best = blocks_.end();
  for (std::byte* data : tails_) {
    const auto tail = blocks_.find(data);
    if (tail->second.bytes < bytes) continue;
    if (best == blocks_.end() || tail->second.touched() > best->second.touched()) best = tail;
  }
  return best;
}

CachingAllocator::Blocks::iterator CachingAllocator::add_untouched(std::byte* data, int64_t bytes) {
  const auto block = blocks_.emplace(data, Block{bytes, true, true, bytes}).first;
  list_as_free(block);
  return block;
}

void CachingAllocator::list_as_free(Blocks::iterator block) {
  free_.emplace(block->second.touched(), block->first);
  if (block->second.untouched > 0) tails_.insert(block->first);
}

void CachingAllocator::unlist(Blocks::iterator block) {
  free_.erase({block->second.touched(), block->first});
  if (block->second.untouched > 0) tails_.erase(block->first);
}

bool CachingAllocator::map_pages(const std::byte* data, int64_t bytes) {
  std::byte* start = range_->addresses().data();
  const int64_t size = range_->page_bytes();
  for (int64_t page = (data - start) / size; page * size < data + bytes - start; ++page) {
    if (mapped_pages_.contains(page)) continue;
    if (size > limit_ - bytes_reserved() || !range_->map(start + page * size)) return false;
    if (mapped_pages_.empty()) statistics_.segments.raise(1);
    mapped_pages_.insert(page);
    statistics_.segment_bytes.raise(size);
  }
  return true;
}

void CachingAllocator::unmap_idle_pages() {
  std::byte* start = range_->addresses().data();
  const int64_t size = range_->page_bytes();
  for (const auto& [touched, data] : free_) {
    const int64_t bytes = blocks_.at(data).bytes;
    auto page = mapped_pages_.lower_bound(round_up(data - start, size) / size);
    while (page != mapped_pages_.end() && (*page + 1) * size <= data + bytes - start) {
      range_->unmap(start + *page * size);
      page = mapped_pages_.erase(page);
      statistics_.segment_bytes.lower(size);
      if (mapped_pages_.empty()) statistics_.segments.lower(1);
    }
  }
}

CachingAllocator::Blocks::iterator CachingAllocator::add_segment(int64_t bytes) {
  release_idle_segments();
  const int64_t least = round_up(bytes, kSegmentUnit);
  for (const int64_t size : {std::max(least, kUsualSegment), least}) {
    if (size > limit_ - bytes_reserved()) continue;
    if (std::byte* data = reserve_segment(size)) {
      statistics_.segments.raise(1);
      statistics_.segment_bytes.raise(size);
      return add_untouched(data, size);
    }
  }
  return blocks_.end();
}

bool CachingAllocator::is_whole_segment(Blocks::iterator block) const {
  const auto next = std::next(block);
  return block->second.starts_segment && (next == blocks_.end() || next->second.starts_segment);
}

void CachingAllocator::release(Blocks::iterator segment) noexcept {
  const auto& [data, block] = *segment;
  release_segment(data, block.bytes);
  statistics_.segments.lower(1);
  statistics_.segment_bytes.lower(block.bytes);
  unlist(segment);
  blocks_.erase(segment);
}

void CachingAllocator::release_idle_segments() {
  for (auto entry = free_.begin(); entry != free_.end();) {
    const auto block = blocks_.find((entry++)->second);
    if (is_whole_segment(block)) release(block);
  }
}

CachingAllocator::Blocks::iterator CachingAllocator::merge_backward(Blocks::iterator block) {
  if (block->second.starts_segment) return block;
  const auto before = std::prev(block);
  if (!before->second.is_free || !block->second.is_free) return block;
  unlist(before);
  unlist(block);
  before->second.bytes += block->second.bytes;
  before->second.untouched = block->second.untouched;
  blocks_.erase(block);
  return before;
}

}  // namespace trivet
