#include "devices/opencl/queue.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/shape.h"
#include "devices/opencl/clblast.h"

namespace trivet::opencl {
namespace {

// No process has memory at addresses from here on.
constexpr uintptr_t kFirstAddress = uintptr_t{1} << 62;
// A driver need not start on a command before a flush, and one costs more than a small launch.
constexpr int kLaunchesPerFlush = 16;

struct ReleaseProgram {
  void operator()(cl_program program) const { TRIVET_CL(clReleaseProgram)(program); }
};
using ProgramHandle = std::unique_ptr<std::remove_pointer_t<cl_program>, ReleaseProgram>;

// The kernel keeps its program, and a launch keeps its kernel.
class LoadedKernel final : public gpu::Kernel {
 public:
  LoadedKernel(Queue& queue, cl_program program)
      : queue_(queue), kernel_(TRIVET_CL_CREATE(clCreateKernel, program, gpu::kEntryPoint)) {}
  LoadedKernel(const LoadedKernel&) = delete;
  LoadedKernel& operator=(const LoadedKernel&) = delete;
  ~LoadedKernel() override { TRIVET_CL(clReleaseKernel)(kernel_); }

  void launch(int64_t groups, std::span<const gpu::Argument> arguments) override {
    queue_.launch(kernel_, groups, arguments);
  }

 private:
  Queue& queue_;
  cl_kernel kernel_;
};

std::string build_log(cl_program program, cl_device_id device) {
  size_t size = 0;
  TRIVET_CL(clGetProgramBuildInfo)(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::string log(size, '\0');
  TRIVET_CL(clGetProgramBuildInfo)(program, device, CL_PROGRAM_BUILD_LOG, size, log.data(),
                                   nullptr);
  return log.substr(0, log.find('\0'));
}

// Empty if the driver gives none.
std::string binary_of(cl_program program) {
  size_t size = 0;
  TRIVET_CL(clGetProgramInfo)(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
  std::string binary(size, '\0');
  char* data = binary.data();
  const cl_int status =
      TRIVET_CL(clGetProgramInfo)(program, CL_PROGRAM_BINARIES, sizeof data, &data, nullptr);
  return status == CL_SUCCESS ? binary : "";
}

std::string build_options(cl_device_id device) {
  const bool rounds_correctly = (device_number(device, CL_DEVICE_SINGLE_FP_CONFIG) &
                                 CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  return fmt::format("-cl-std=CL1.2 -w{}",
                     rounds_correctly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

gpu::Capabilities capabilities_of(cl_device_id device, const std::string& options) {
  const cl_ulong largest_group = device_number(device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  return {
      .dialect = gpu::Dialect::kOpenCl,
      .compiler = fmt::format("{}; {}; {}; {}", device_text(device, CL_DEVICE_NAME),
                              device_text(device, CL_DEVICE_VERSION),
                              device_text(device, CL_DRIVER_VERSION), options),
      .has_float64 =
          device_text(device, CL_DEVICE_EXTENSIONS).find("cl_khr_fp64") != std::string::npos &&
          !is_turned_off("float64"),
      .group_size = static_cast<int>(std::bit_floor(std::min<cl_ulong>(largest_group, 256))),
      .argument_bytes = static_cast<int64_t>(device_number(device, CL_DEVICE_MAX_PARAMETER_SIZE)),
      .least_gemm_side = kLeastClblastSide,
      .most_gemm_elements = kMostClblastElements,
  };
}

}  // namespace

Queue::Queue(cl_device_id device)
    : device_(device),
      total_bytes_(static_cast<int64_t>(device_number(device, CL_DEVICE_GLOBAL_MEM_SIZE))),
      options_(build_options(device)),
      capabilities_(capabilities_of(device, options_)),
      next_address_(kFirstAddress) {
  const std::array<cl_context_properties, 3> properties{
      CL_CONTEXT_PLATFORM,
      static_cast<cl_context_properties>(device_number(device, CL_DEVICE_PLATFORM)), 0};
  context_ = TRIVET_CL_CREATE(clCreateContext, properties.data(), 1, &device_, nullptr, nullptr);
  try {
    queue_ = TRIVET_CL_CREATE(clCreateCommandQueue, context_, device_, CL_QUEUE_PROFILING_ENABLE);
  } catch (...) {
    TRIVET_CL(clReleaseContext)(context_);
    throw;
  }
}

std::byte* Queue::allocate(int64_t bytes) {
  cl_int status = CL_SUCCESS;
  cl_mem buffer = TRIVET_CL(clCreateBuffer)(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
  if (status == CL_SUCCESS) {
    // A driver may otherwise wait with the allocation, and with its failure, for the first kernel.
    status = TRIVET_CL(clEnqueueMigrateMemObjects)(
        queue_, 1, &buffer, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr, nullptr);
    if (status != CL_SUCCESS) TRIVET_CL(clReleaseMemObject)(buffer);
  }
  for (const cl_int full : {CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE,
                            CL_OUT_OF_RESOURCES, CL_OUT_OF_HOST_MEMORY}) {
    if (status == full) return nullptr;
  }
  check("clCreateBuffer", status);
  auto* data = reinterpret_cast<std::byte*>(next_address_);
  next_address_ += round_up(bytes, 4096);
  buffers_.emplace(data, buffer);
  return data;
}

// The driver keeps a buffer until its commands are over. Waiting makes room for the next one.
void Queue::free(std::byte* data) noexcept {
  TRIVET_CL(clFinish)(queue_);
  TRIVET_CL(clReleaseMemObject)(buffers_.extract(data).mapped());
}

Place Queue::place_of(const std::byte* address) const {
  const auto& [start, buffer] = *std::prev(buffers_.upper_bound(address));
  return {buffer, static_cast<size_t>(address - start)};
}

void Queue::launch(cl_kernel kernel, int64_t groups, std::span<const gpu::Argument> arguments) {
  cl_uint count = 0;
  const auto pass = [&](const void* value, size_t size) {
    TRIVET_CL_CHECK(clSetKernelArg, kernel, count++, size, value);
  };
  for (const auto& [bytes, is_address] : arguments) {
    if (!is_address) {
      pass(bytes.data(), bytes.size());
      continue;
    }
    const std::byte* address = nullptr;
    std::memcpy(&address, bytes.data(), sizeof address);
    const Place place = place_of(address);
    pass(&place.buffer, sizeof(cl_mem));
    pass(&place.offset, sizeof(cl_ulong));
  }
  const size_t group_size = capabilities_.group_size;
  const size_t threads = groups * group_size;
  TRIVET_CL_CHECK(clEnqueueNDRangeKernel, queue_, kernel, 1, nullptr, &threads, &group_size, 0,
                  nullptr, nullptr);
  note_queued();
}

void Queue::release_all() noexcept {
  for (const auto& [start, buffer] : buffers_) TRIVET_CL(clReleaseMemObject)(buffer);
  buffers_.clear();
  TRIVET_CL(clReleaseCommandQueue)(queue_);
  TRIVET_CL(clReleaseContext)(context_);
}

std::unique_ptr<gpu::Kernel> Queue::compile(const std::string& source, std::string& binary) {
  const char* text = source.c_str();
  const ProgramHandle program(
      TRIVET_CL_CREATE(clCreateProgramWithSource, context_, 1, &text, nullptr));
  const cl_int status = build(program.get());
  TRIVET_CHECK(
      status != CL_BUILD_PROGRAM_FAILURE,
      "the OpenCL driver could not compile a kernel, whose source TRIVET_KERNEL_DUMP=folder "
      "saves:\n{}",
      build_log(program.get(), device_));
  check("clBuildProgram", status);
  binary = binary_of(program.get());
  return std::make_unique<LoadedKernel>(*this, program.get());
}

std::unique_ptr<gpu::Kernel> Queue::load(const std::string& binary) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  const ProgramHandle program(
      TRIVET_CL(clCreateProgramWithBinary)(context_, 1, &device_, &size, &bytes, nullptr, nullptr));
  if (program == nullptr || build(program.get()) != CL_SUCCESS) return nullptr;
  try {
    return std::make_unique<LoadedKernel>(*this, program.get());
  } catch (const Error&) {
    return nullptr;  // if the binary is not to blame, a new one raises the same
  }
}

// CLBlast would sum halves as halves.
bool Queue::has_gemm(DType dtype) {
  return (dtype == DType::kFloat32 || dtype == DType::kFloat64) && has_clblast();
}

void Queue::gemm(const gpu::Gemm& product) {
  multiply_with_clblast(*this, product);
  note_queued();
}

cl_int Queue::build(cl_program program) const {
  return TRIVET_CL(clBuildProgram)(program, 1, &device_, options_.c_str(), nullptr, nullptr);
}

void Queue::note_queued() {
  if (++unflushed_ < kLaunchesPerFlush) return;
  unflushed_ = 0;
  TRIVET_CL_CHECK(clFlush, queue_);
}

}  // namespace trivet::opencl
