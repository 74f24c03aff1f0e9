#include "tensor/caching_allocator.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace trivet {
namespace {

constexpr int64_t kMiB = 1 << 20;

// Hands out addresses only, back to back, so that merging across segments would show.
class FakeSegments final : public CachingAllocator {
 public:
  int requests = 0;
  int64_t limit = INT64_MAX;

 private:
  std::byte* reserve_segment(int64_t bytes) override {
    if (bytes > limit - bytes_reserved()) return nullptr;
    ++requests;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced
    return reinterpret_cast<std::byte*>(std::exchange(next_, next_ + bytes));
  }
  void release_segment(std::byte* /*data*/, int64_t /*bytes*/) noexcept override {}

  int64_t next_ = 2 * kMiB;
};

TEST(CachingAllocator, BlocksNeverOverlapAndMergeBackIntoSegments) {
  FakeSegments allocator;
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  std::map<std::byte*, int64_t> live;
  for (int step = 0; step < 5000; ++step) {
    const auto bytes = static_cast<int64_t>(random() % (90 * kMiB));
    const auto block =
        live.emplace(static_cast<std::byte*>(allocator.allocate(bytes)), bytes).first;
    const auto next = std::next(block);
    ASSERT_TRUE(next == live.end() || block->first + bytes <= next->first);
    ASSERT_TRUE(block == live.begin() ||
                std::prev(block)->first + std::prev(block)->second <= block->first);
    if (live.size() < 20) continue;
    const auto victim = std::next(live.begin(), static_cast<int>(random() % live.size()));
    allocator.free(victim->first, victim->second);
    live.erase(victim);
  }
  for (const auto& [data, bytes] : live) allocator.free(data, bytes);
  EXPECT_EQ(allocator.bytes_in_use(), 0);
  allocator.empty_cache();
  EXPECT_EQ(allocator.bytes_reserved(), 0);
}

TEST(CachingAllocator, ChangingSizesAskTheSystemForNothingNew) {
  FakeSegments allocator;
  for (int64_t bytes = kMiB; bytes < 100 * kMiB; bytes += 12345) {
    void* first = allocator.allocate(bytes);
    allocator.free(allocator.allocate(bytes / 2), bytes / 2);
    allocator.free(first, bytes);
  }
  EXPECT_EQ(allocator.requests, 1);
}

TEST(CachingAllocator, UsedMemoryComesBeforeUntouchedMemoryThatFitsBetter) {
  FakeSegments allocator;
  void* used = allocator.allocate(200 * kMiB);
  allocator.allocate(40 * kMiB);  // leaves a short, untouched end of the segment
  allocator.free(used, 200 * kMiB);
  EXPECT_EQ(allocator.allocate(10 * kMiB), used);
  allocator.allocate(185 * kMiB);
  EXPECT_GT(allocator.allocate(10 * kMiB), static_cast<std::byte*>(used) + 240 * kMiB);
  EXPECT_EQ(allocator.requests, 1);
}

TEST(CachingAllocator, AVeryLargeSegmentIsKeptForTheNextStep) {
  FakeSegments allocator;
  for (int step = 0; step < 3; ++step) allocator.free(allocator.allocate(2048 * kMiB), 2048 * kMiB);
  EXPECT_EQ(allocator.requests, 1);
}

TEST(CachingAllocator, TheCacheIsGivenUpBeforeMemoryRunsOut) {
  FakeSegments allocator;
  allocator.limit = 500 * kMiB;
  allocator.free(allocator.allocate(300 * kMiB), 300 * kMiB);
  EXPECT_NE(allocator.allocate(400 * kMiB), nullptr);
  EXPECT_THROW(allocator.allocate(200 * kMiB), Error);
  EXPECT_NE(allocator.allocate(50 * kMiB), nullptr);
}

}  // namespace
}  // namespace trivet
