// The `opencl` back end: its devices, with their memory and marks.

#include "devices/gpu/runner.h"
#include "devices/opencl/clblast.h"
#include "devices/opencl/queue.h"
#include "kernel/device.h"
#include "kernel/versions.h"
#include "tensor/caching_allocator.h"

namespace trivet::opencl {
namespace {

class BufferAllocator final : public CachingAllocator {
 public:
  BufferAllocator(Queue& queue, cl_device_id device)
      : queue_(queue),
        largest_buffer_(static_cast<int64_t>(device_number(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE))) {
  }

  // NVIDIA's driver gives larger buffers than it says, so its limit only explains a refusal.
  void* allocate(int64_t bytes) override {
    try {
      return caches_ ? CachingAllocator::allocate(bytes) : own_buffer(bytes);
    } catch (const Error& error) {
      const bool would_fit = bytes <= queue_.total_bytes() - bytes_in_use();
      if (error.kind() != ErrorKind::kOutOfMemory || !would_fit || bytes < largest_buffer_) throw;
      fail(ErrorKind::kOutOfMemory,
           "out of memory: the OpenCL driver allows a tensor fewer than {} bytes, got {}",
           largest_buffer_, bytes);
    }
  }
  void free(void* data, int64_t bytes) noexcept override {
    caches_ ? CachingAllocator::free(data, bytes) : queue_.free(static_cast<std::byte*>(data));
  }

 private:
  // Some drivers promise more than the device has.
  std::byte* reserve_segment(int64_t bytes) override {
    return bytes <= queue_.total_bytes() - bytes_reserved() ? queue_.allocate(bytes) : nullptr;
  }
  void release_segment(std::byte* data, int64_t /*bytes*/) noexcept override { queue_.free(data); }

  std::byte* own_buffer(int64_t bytes) {
    std::byte* data = queue_.allocate(std::max<int64_t>(bytes, 1));
    TRIVET_CHECK_KIND(kOutOfMemory, data != nullptr, "out of memory: cannot allocate {} bytes",
                      bytes);
    return data;
  }

  Queue& queue_;
  int64_t largest_buffer_;
  // If not, each tensor is a buffer of its exact size, so that a simulator sees an overrun.
  bool caches_ = !is_turned_off("caching");
};

class Marker final : public StreamMark {
 public:
  explicit Marker(cl_command_queue queue) {
    TRIVET_CL_CHECK(clEnqueueMarkerWithWaitList, queue, 0, nullptr, &event_);
    TRIVET_CL(clFlush)(queue);
  }
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker() override { TRIVET_CL(clReleaseEvent)(event_); }

  bool is_reached() override {
    cl_int status = CL_COMPLETE;
    TRIVET_CL_CHECK(clGetEventInfo, event_, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                    &status, nullptr);
    if (status < 0) check("a kernel", status);
    return status == CL_COMPLETE;
  }
  void wait() override { TRIVET_CL_CHECK(clWaitForEvents, 1, &event_); }
  double seconds_since(StreamMark& earlier) override {
    return static_cast<double>(nanoseconds() - static_cast<Marker&>(earlier).nanoseconds()) / 1e9;
  }

 private:
  int64_t nanoseconds() const {
    cl_ulong time = 0;
    TRIVET_CL_CHECK(clGetEventProfilingInfo, event_, CL_PROFILING_COMMAND_END, sizeof time, &time,
                    nullptr);
    return static_cast<int64_t>(time);
  }

  cl_event event_ = nullptr;
};

class OpenClDevice final : public Device {
 public:
  OpenClDevice(cl_device_id device, int index)
      : device_(device),
        queue_(device),
        runner_(queue_, {DeviceType::kOpenCl, static_cast<int8_t>(index)}) {}

  Allocator& allocator() override { return allocator_; }
  const DeviceLimits* limits() const override { return &runner_.limits(); }
  std::optional<Refusal> run(const Call& call) override { return runner_.run(call); }
  void synchronize() override { TRIVET_CL_CHECK(clFinish, queue_.handle()); }

  void upload(const void* source, Storage& destination, int64_t start, int64_t bytes) override {
    auto [buffer, offset] = queue_.place_of(destination.data() + start);
    TRIVET_CL_CHECK(clEnqueueWriteBuffer, queue_.handle(), buffer, CL_TRUE, offset, bytes, source,
                    0, nullptr, nullptr);
  }
  void download(Storage& source, int64_t start, int64_t bytes, void* destination) override {
    auto [buffer, offset] = queue_.place_of(source.data() + start);
    TRIVET_CL_CHECK(clEnqueueReadBuffer, queue_.handle(), buffer, CL_TRUE, offset, bytes,
                    destination, 0, nullptr, nullptr);
  }

  std::unique_ptr<StreamMark> mark() override { return std::make_unique<Marker>(queue_.handle()); }

  // OpenCL does not tell what other processes use.
  DeviceProperties properties() override {
    return {.name = device_text(device_, CL_DEVICE_NAME),
            .total_bytes = queue_.total_bytes(),
            .free_bytes = queue_.total_bytes() - allocator_.bytes_reserved()};
  }

  void shut_down() noexcept {
    runner_.shut_down();
    queue_.release_all();
  }

 private:
  cl_device_id device_;
  Queue queue_;
  BufferAllocator allocator_{queue_, device_};
  gpu::Runner runner_;
};

class OpenClBackend final : public Backend {
 public:
  int device_count() override { return static_cast<int>(found_.size()); }
  Device& open(int index) override {
    return *opened_.emplace_back(new OpenClDevice(found_[index], index));
  }
  void shut_down() noexcept override {
    release_clblast_programs();
    for (OpenClDevice* device : opened_) device->shut_down();
  }

  void list_versions(std::vector<Version>& versions) const {
    versions.push_back({"language", device_text(found_[0], CL_DEVICE_OPENCL_C_VERSION)});
    versions.push_back({"driver", device_text(found_[0], CL_DRIVER_VERSION)});
    versions.push_back({"clblast", has_clblast() ? "installed" : "absent"});
  }

 private:
  std::vector<cl_device_id> found_ = find_devices();
  std::vector<OpenClDevice*> opened_;
};

OpenClBackend* backend = nullptr;

}  // namespace
}  // namespace trivet::opencl

trivet::Backend* trivet::trivet_open_backend() {
  return opencl::backend = new opencl::OpenClBackend;
}

void trivet::trivet_list_versions(std::vector<Version>& versions) {
  if (opencl::backend != nullptr) opencl::backend->list_versions(versions);
}
