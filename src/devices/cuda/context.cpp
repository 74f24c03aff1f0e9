#include "devices/cuda/context.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace trivet::cuda {
namespace {

// The GPU fetches one buffer while the host fills the next. Together they hold a few large batches
// of images, so that the host can run a step ahead.
constexpr int64_t kBufferBytes = 4 << 20;
constexpr size_t kMostBuffers = 128;
constexpr int64_t kTransferAlignment = 256;
// With less than this free, a GPU counts as full.
constexpr int64_t kSpareBytes = 128 << 20;

CUdeviceptr on_device(const std::byte* address) { return reinterpret_cast<CUdeviceptr>(address); }

bool is_reached(CUevent event) {
  const CUresult status = TRIVET_CUDA(cuEventQuery)(event);
  if (status != CUDA_ERROR_NOT_READY) check("cuEventQuery", status);
  return status == CUDA_SUCCESS;
}

}  // namespace

class Context::Mark final : public StreamMark {
 public:
  explicit Mark(Context& context)
      : context_(context), event_(context.create_event(CU_EVENT_DEFAULT)) {}
  Mark(const Mark&) = delete;
  Mark& operator=(const Mark&) = delete;
  ~Mark() override { context_.destroy_event(event_); }

  void record() { TRIVET_CUDA_CHECK(cuEventRecord, event_, context_.queue().caught_up()); }

  bool is_reached() override {
    context_.enter();
    return cuda::is_reached(event_);
  }

  void wait() override {
    context_.enter();
    TRIVET_CUDA_CHECK(cuEventSynchronize, event_);
  }

  double seconds_since(StreamMark& earlier) override {
    context_.enter();
    float milliseconds = 0;
    TRIVET_CUDA_CHECK(cuEventElapsedTime, &milliseconds, static_cast<Mark&>(earlier).event_,
                      event_);
    return milliseconds / 1e3;
  }

 private:
  Context& context_;
  CUevent event_;
};

Context::Context(int index) : id_{DeviceType::kCuda, static_cast<int8_t>(index)} {
  TRIVET_CUDA_CHECK(cuDeviceGet, &device_, index);
  std::array<char, 256> name{};
  TRIVET_CUDA_CHECK(cuDeviceGetName, name.data(), name.size() - 1, device_);
  properties_.name = name.data();
  const auto read = [&](int& value, CUdevice_attribute attribute) {
    TRIVET_CUDA_CHECK(cuDeviceGetAttribute, &value, attribute, device_);
  };
  read(properties_.processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  read(properties_.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  read(properties_.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  // cuBLAS and cuDNN work in the primary context.
  TRIVET_CUDA_CHECK(cuDevicePrimaryCtxRetain, &context_, device_);
  try {
    enter();
    queue_.emplace();
  } catch (...) {
    TRIVET_CUDA(cuDevicePrimaryCtxRelease_v2)(device_);
    throw;
  }
}

DeviceProperties Context::properties() {
  enter();
  size_t free = 0;
  size_t total = 0;
  TRIVET_CUDA_CHECK(cuMemGetInfo_v2, &free, &total);
  properties_.free_bytes = static_cast<int64_t>(free);
  properties_.total_bytes = static_cast<int64_t>(total);
  return properties_;
}

void Context::enter() const { TRIVET_CUDA_CHECK(cuCtxSetCurrent, context_); }

void Context::enter_quietly() const noexcept { TRIVET_CUDA(cuCtxSetCurrent)(context_); }

void Context::with_spare_memory(const char* purpose, FunctionRef<void()> action) {
  if (properties().free_bytes < kSpareBytes) empty_cache();
  try {
    action();
  } catch (const Error&) {
    const int64_t free = properties().free_bytes;
    TRIVET_CHECK_KIND(kOutOfMemory, free >= kSpareBytes,
                      "out of memory: cannot {}, with {} bytes of the GPU free", purpose, free);
    throw;
  }
}

std::byte* Context::reserve_segment(int64_t bytes) {
  enter();
  CUdeviceptr address = 0;
  const CUresult status = TRIVET_CUDA(cuMemAlloc_v2)(&address, bytes);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check("cuMemAlloc", status);
  return *segments_.insert(reinterpret_cast<std::byte*>(address)).first;
}

// Work that is held back may still name the memory.
void Context::release_segment(std::byte* data, int64_t bytes) noexcept {
  enter_quietly();
  queue_->synchronize_quietly();
  queue_->drop_graphs_that_use({data, static_cast<size_t>(bytes)});
  TRIVET_CUDA(cuMemFree_v2)(on_device(data));
  segments_.erase(data);
}

CUevent Context::create_event(unsigned flags) {
  enter();
  CUevent event = nullptr;
  TRIVET_CUDA_CHECK(cuEventCreate, &event, flags);
  return *events_.insert(event).first;
}

void Context::destroy_event(CUevent event) noexcept {
  enter_quietly();
  TRIVET_CUDA(cuEventDestroy_v2)(event);
  events_.erase(event);
}

// False if no memory can be pinned.
bool Context::take_next_buffer() {
  if (!buffers_.empty()) {
    TRIVET_CUDA_CHECK(cuEventRecord, buffers_.back().is_read, queue_->stream());
  }
  if (buffers_.empty() || (buffers_.size() < kMostBuffers && !is_reached(buffers_[0].is_read))) {
    CUevent event = create_event(CU_EVENT_DISABLE_TIMING);
    void* data = nullptr;
    if (TRIVET_CUDA(cuMemHostAlloc)(&data, kBufferBytes, 0) == CUDA_SUCCESS) {
      buffers_.push_front({static_cast<std::byte*>(data), event});
    } else {
      destroy_event(event);
    }
  }
  if (buffers_.empty()) return false;
  TRIVET_CUDA_CHECK(cuEventSynchronize, buffers_[0].is_read);  // at once if never recorded
  buffers_.push_back(buffers_[0]);
  buffers_.pop_front();
  filled_bytes_ = 0;
  return true;
}

void Context::upload(const std::byte* source, std::byte* destination, int64_t bytes) {
  enter();
  CUstream stream = queue_->caught_up();
  while (bytes > 0) {
    if ((buffers_.empty() || filled_bytes_ == kBufferBytes) && !take_next_buffer()) {
      TRIVET_CUDA_CHECK(cuMemcpyHtoDAsync_v2, on_device(destination), source, bytes, stream);
      return queue_->synchronize();
    }
    const int64_t part = std::min(bytes, kBufferBytes - filled_bytes_);
    std::byte* pinned = buffers_.back().data + filled_bytes_;
    std::memcpy(pinned, source, part);
    filled_bytes_ += round_up(part, kTransferAlignment);
    TRIVET_CUDA_CHECK(cuMemcpyHtoDAsync_v2, on_device(destination), pinned, part, stream);
    source += part;
    destination += part;
    bytes -= part;
  }
}

void Context::download(const std::byte* source, void* destination, int64_t bytes) {
  enter();
  TRIVET_CUDA_CHECK(cuMemcpyDtoHAsync_v2, destination, on_device(source), bytes,
                    queue_->caught_up());
  queue_->synchronize();
}

std::unique_ptr<StreamMark> Context::mark() {
  auto mark = std::make_unique<Mark>(*this);
  mark->record();
  return mark;
}

// Another framework in this process may go on using the context, so each thing is given back.
void Context::shut_down() noexcept {
  enter_quietly();
  while (!segments_.empty()) release_segment(*segments_.begin(), 0);
  while (!events_.empty()) destroy_event(*events_.begin());
  for (const PinnedBuffer& buffer : buffers_) TRIVET_CUDA(cuMemFreeHost)(buffer.data);
  TRIVET_CUDA(cuStreamDestroy_v2)(queue_->stream());
  TRIVET_CUDA(cuDevicePrimaryCtxRelease_v2)(device_);
}

}  // namespace trivet::cuda
