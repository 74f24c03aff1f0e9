#pragma once

#include <map>

#include "devices/gpu/driver.h"
#include "devices/opencl/loader.h"

namespace trivet::opencl {

// Where an address lies.
struct Place {
  cl_mem buffer;
  size_t offset;
};

// One device's context, in-order queue and buffers. OpenCL 1.2 has no pointers into a device, so
// each buffer is given a range of addresses that stand for it, and that the host cannot touch.
class Queue final : public gpu::Driver {
 public:
  explicit Queue(cl_device_id device);

  cl_command_queue handle() const { return queue_; }
  int64_t total_bytes() const { return total_bytes_; }

  // Null if the device is full.
  std::byte* allocate(int64_t bytes);
  void free(std::byte* data) noexcept;
  Place place_of(const std::byte* address) const;

  void launch(cl_kernel kernel, int64_t groups, std::span<const gpu::Argument> arguments);
  // Tensors may outlive this, but nothing reaches the device from them any more.
  void release_all() noexcept;

  const gpu::Capabilities& capabilities() const override { return capabilities_; }
  std::unique_ptr<gpu::Kernel> compile(const std::string& source, std::string& binary) override;
  std::unique_ptr<gpu::Kernel> load(const std::string& binary) override;
  bool has_gemm(DType dtype) override;
  void gemm(const gpu::Gemm& product) override;

 private:
  cl_int build(cl_program program) const;
  void note_queued();

  cl_device_id device_;
  int64_t total_bytes_;
  std::string options_;
  gpu::Capabilities capabilities_;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  std::map<const std::byte*, cl_mem> buffers_;
  uintptr_t next_address_;
  int unflushed_ = 0;
};

}  // namespace trivet::opencl
