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
  free_.erase({block.bytes, data});
  if (const int64_t rest = block.bytes - wanted; rest > 0) {
    blocks_.emplace(data + wanted, Block{rest, true, false});
    free_.emplace(rest, data + wanted);
  }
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
  free_.emplace(block->second.bytes, block->first);
  if (range_ != nullptr) return;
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
  const std::span<std::byte> addresses = range.addresses();
  blocks_.emplace(addresses.data(), Block{std::ssize(addresses), true, true});
  free_.emplace(std::ssize(addresses), addresses.data());
}

CachingAllocator::Blocks::iterator CachingAllocator::find_room(int64_t bytes) {
  const auto fit = free_.lower_bound({bytes, nullptr});
  if (range_ == nullptr) return fit != free_.end() ? blocks_.find(fit->second) : add_segment(bytes);
  // Emptying the cache makes room for the second attempt, and then takes back what that has mapped.
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (fit != free_.end() && map_pages(fit->second, bytes)) return blocks_.find(fit->second);
    unmap_idle_pages();
  }
  return blocks_.end();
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
  for (const auto& [bytes, data] : free_) {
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
      return blocks_.emplace(data, Block{size, true, true}).first;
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
  free_.erase({block.bytes, data});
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
  free_.erase({before->second.bytes, before->first});
  free_.erase({block->second.bytes, block->first});
  before->second.bytes += block->second.bytes;
  blocks_.erase(block);
  return before;
}

}  // namespace trivet
