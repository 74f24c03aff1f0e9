#pragma once

// One GPU as the driver has it: its context, memory, events and transfers.

#include <deque>
#include <memory>
#include <optional>
#include <set>

#include "base/function_ref.h"
#include "devices/cuda/queue.h"
#include "kernel/device.h"
#include "tensor/caching_allocator.h"

namespace trivet::cuda {

class Context final : public CachingAllocator {
 public:
  explicit Context(int index);

  DeviceId id() const { return id_; }
  // Such as 86 for 8.6.
  int capability() const { return 10 * properties_.major + properties_.minor; }
  DeviceProperties properties();

  // A context is current for one thread, so every use of the GPU starts here.
  void enter() const;
  void enter_quietly() const noexcept;
  Queue& queue() { return *queue_; }

  // For a library's own use, outside the cache. It lasts until the end. Null if the GPU is full.
  std::byte* reserve(int64_t bytes) { return reserve_segment(bytes); }
  // For an action in which the driver or a library takes memory, which the cache may be hoarding.
  // They seldom say that this is what they lack, so a failure on a full GPU is taken to mean it.
  void with_spare_memory(const char* purpose, FunctionRef<void()> action);

  // Copies to pinned memory, from which the GPU fetches in its own time.
  void upload(const std::byte* source, std::byte* destination, int64_t bytes);
  void download(const std::byte* source, void* destination, int64_t bytes);
  std::unique_ptr<StreamMark> mark();

  // Tensors and events may outlive this, but nothing reaches the GPU from them any more.
  void shut_down() noexcept;

 private:
  class Mark;
  struct PinnedBuffer {
    std::byte* data;
    CUevent is_read;
  };

  std::byte* reserve_segment(int64_t bytes) override;
  void release_segment(std::byte* data, int64_t bytes) noexcept override;
  CUevent create_event(unsigned flags);
  void destroy_event(CUevent event) noexcept;
  bool take_next_buffer();

  DeviceId id_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  DeviceProperties properties_;
  std::optional<Queue> queue_;
  std::set<std::byte*> segments_;
  std::set<CUevent> events_;
  std::deque<PinnedBuffer> buffers_;  // the last is being filled, and the first is the oldest
  int64_t filled_bytes_ = 0;
};

}  // namespace trivet::cuda
