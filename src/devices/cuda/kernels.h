#pragma once

// What the generated kernels run on: NVRTC compiles them, and cuBLAS multiplies matrices.

#include <optional>

#include "devices/cuda/context.h"
#include "devices/cuda/options.h"

namespace trivet::cuda {

// cuBLAS has not taken a product, and has written nothing.
struct Declined : Error {
  Declined() : Error(ErrorKind::kRuntime, "cuBLAS does not support this product") {}
};

class KernelDriver final : public gpu::Driver {
 public:
  // Throws if this NVRTC cannot compile for the GPU.
  KernelDriver(Context& context, const Options& options);

  const gpu::Capabilities& capabilities() const override { return capabilities_; }
  std::unique_ptr<gpu::Kernel> compile(const std::string& source, std::string& binary) override;
  std::unique_ptr<gpu::Kernel> load(const std::string& binary) override;

  bool has_gemm(DType dtype) override;
  void gemm(const gpu::Gemm& product) override;

  void shut_down() noexcept;

 private:
  void start_cublas();

  Context& context_;
  const Options& options_;
  int architecture_;  // the GPU's compute capability, or else the nearest below it that NVRTC knows
  gpu::Capabilities capabilities_;
  std::optional<cublasHandle_t> cublas_;  // null if it has failed to start
  bool cublas_has_declined_ = false;
};

}  // namespace trivet::cuda
