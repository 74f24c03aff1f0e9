#include "devices/cpu/host_allocator.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "tensor/caching_allocator.h"

namespace trivet::cpu {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int kSizeClasses = 10;
constexpr int64_t kLargestSmallBlock = kAlignment << (kSizeClasses - 1);
constexpr size_t kSparesPerClass = 64;

int size_class(int64_t bytes) {
  const auto lines = static_cast<uint64_t>((std::max<int64_t>(bytes, 1) - 1) / kAlignment);
  return static_cast<int>(std::bit_width(lines));
}

class MappedSegments final : public CachingAllocator {
  std::byte* reserve_segment(int64_t bytes) override {
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) return nullptr;
    madvise(data, bytes, MADV_HUGEPAGE);  // only advice: it may fail
    return static_cast<std::byte*>(data);
  }
  void release_segment(std::byte* data, int64_t bytes) noexcept override { munmap(data, bytes); }
  bool keeps_large_segments() const override { return false; }
};

// Small blocks come from malloc in powers of two, with a few spares of each size at hand, because
// an aligned malloc costs as much as the rest of a small op.
class HostAllocator final : public Allocator {
 public:
  HostAllocator() {
    for (std::vector<void*>& spares : spares_) spares.reserve(kSparesPerClass);
  }

  void* allocate(int64_t bytes) override {
    const std::scoped_lock lock(mutex_);
    if (bytes > kLargestSmallBlock) return large_.allocate(bytes);
    std::vector<void*>& spares = spares_[size_class(bytes)];
    if (spares.empty()) {
      void* data = std::aligned_alloc(kAlignment, kAlignment << size_class(bytes));
      TRIVET_CHECK_KIND(kOutOfMemory, data != nullptr, "out of memory: cannot allocate {} bytes",
                        bytes);
      return data;
    }
    void* data = spares.back();
    spares.pop_back();
    return data;
  }

  void free(void* data, int64_t bytes) noexcept override {
    const std::scoped_lock lock(mutex_);
    if (bytes > kLargestSmallBlock) {
      large_.free(data, bytes);
    } else if (auto& spares = spares_[size_class(bytes)]; spares.size() < kSparesPerClass) {
      spares.push_back(data);
    } else {
      std::free(data);
    }
  }

  void empty_cache() override {
    const std::scoped_lock lock(mutex_);
    large_.empty_cache();
  }

  std::mutex& mutex() { return mutex_; }

 private:
  std::mutex mutex_;
  MappedSegments large_;
  std::array<std::vector<void*>, kSizeClasses> spares_;
};

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif

// A sanitizer has to see each block come and go, with its exact size.
class UncachedAllocator final : public Allocator {
  void* allocate(int64_t bytes) override {
    void* data = nullptr;
    TRIVET_CHECK_KIND(kOutOfMemory, posix_memalign(&data, kAlignment, bytes) == 0,
                      "out of memory: cannot allocate {} bytes", bytes);
    return data;
  }
  void free(void* data, int64_t /*bytes*/) noexcept override { std::free(data); }
};

}  // namespace

Allocator& host_allocator() {
  if constexpr (kIsSanitized) {
    static Allocator* const kUncached = new UncachedAllocator;
    return *kUncached;
  }
  static HostAllocator* const kAllocator = [] {
    // Held across a fork, so that the child never inherits it from a thread that is gone.
    const auto unlock = [] { kAllocator->mutex().unlock(); };
    pthread_atfork([] { kAllocator->mutex().lock(); }, unlock, unlock);
    return new HostAllocator;
  }();
  return *kAllocator;
}

}  // namespace trivet::cpu
