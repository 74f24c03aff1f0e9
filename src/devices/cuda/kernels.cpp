#include "devices/cuda/kernels.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

namespace trivet::cuda {
namespace {

// What NVIDIA advises for Hopper. With a workspace of ours, cuBLAS allocates nothing in a graph.
constexpr int64_t kCublasWorkspaceBytes = 32 << 20;

int architecture_for(int capability) {
  int count = 0;
  TRIVET_CUDA_CHECK(nvrtcGetNumSupportedArchs, &count);
  std::vector<int> known(count);
  TRIVET_CUDA_CHECK(nvrtcGetSupportedArchs, known.data());
  std::erase_if(known, [&](int architecture) { return architecture > capability; });
  TRIVET_CHECK(
      !known.empty(),
      "NVRTC {} cannot compile for this GPU, of compute capability {}.{}. CUDA 12 can from 5.0 on: {}",
      version_of(Library::kNvrtc), capability / 10, capability % 10, install_command(12));
  return std::ranges::max(known);
}

class Program {
 public:
  explicit Program(const std::string& source) {
    TRIVET_CUDA_CHECK(nvrtcCreateProgram, &program_, source.c_str(), "kernel.cu", 0, nullptr,
                      nullptr);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { TRIVET_CUDA(nvrtcDestroyProgram)(&program_); }

  // Machine code, or for a GPU that is newer than NVRTC, PTX for the driver to finish.
  std::string compile(int architecture, bool is_exact) const {
    const std::string target =
        fmt::format("--gpu-architecture={}_{}", is_exact ? "sm" : "compute", architecture);
    const std::array options{target.c_str(), "--fmad=false"};
    const nvrtcResult status =
        TRIVET_CUDA(nvrtcCompileProgram)(program_, options.size(), options.data());
    TRIVET_CHECK(
        status == NVRTC_SUCCESS, "NVRTC cannot compile a kernel ({}):\n{}",
        TRIVET_CUDA(nvrtcGetErrorString)(status),
        read(TRIVET_CUDA(nvrtcGetProgramLogSize), TRIVET_CUDA(nvrtcGetProgramLog)).c_str());
    return is_exact ? read(TRIVET_CUDA(nvrtcGetCUBINSize), TRIVET_CUDA(nvrtcGetCUBIN))
                    : read(TRIVET_CUDA(nvrtcGetPTXSize), TRIVET_CUDA(nvrtcGetPTX));
  }

 private:
  std::string read(nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                   nvrtcResult (*get_bytes)(nvrtcProgram, char*)) const {
    size_t size = 0;
    check("reading NVRTC's result", get_size(program_, &size));
    std::string bytes(size, '\0');
    check("reading NVRTC's result", get_bytes(program_, bytes.data()));
    return bytes;
  }

  nvrtcProgram program_ = nullptr;
};

class LoadedKernel final : public gpu::Kernel {
 public:
  LoadedKernel(Context& context, const std::string& binary) : queue_(context.queue()) {
    context.with_spare_memory(
        "load a kernel", [&] { TRIVET_CUDA_CHECK(cuModuleLoadData, &module_, binary.c_str()); });
    const CUresult status = TRIVET_CUDA(cuModuleGetFunction)(&function_, module_, gpu::kEntryPoint);
    if (status != CUDA_SUCCESS) TRIVET_CUDA(cuModuleUnload)(module_);
    check("cuModuleGetFunction", status);
  }
  LoadedKernel(const LoadedKernel&) = delete;
  LoadedKernel& operator=(const LoadedKernel&) = delete;
  // The cache may evict it while launches of it are queued, held back or in a graph.
  ~LoadedKernel() override {
    queue_.synchronize_quietly();
    queue_.drop_graphs();
    TRIVET_CUDA(cuModuleUnload)(module_);
  }

  void launch(int64_t groups, std::span<const gpu::Argument> arguments) override {
    queue_.launch(function_, groups, arguments);
  }

 private:
  Queue& queue_;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
};

cudaDataType data_type_of(DType dtype) {
  if (is_half(dtype)) return dtype == DType::kFloat16 ? CUDA_R_16F : CUDA_R_16BF;
  return dtype == DType::kFloat64 ? CUDA_R_64F : CUDA_R_32F;
}

// cuBLAS is column-major, and so sees the transpose of each matrix: it computes c' = b' @ a'.
template <class Factor>
cublasStatus_t multiply(cublasHandle_t cublas, const gpu::Gemm& product,
                        cublasComputeType_t compute_type) {
  const auto& [dtype, batches, m, n, k, a, b, c, accumulates] = product;
  const auto operation = [](const gpu::Gemm::Matrix& matrix) {
    return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  const Factor alpha = 1;
  const Factor beta = accumulates ? 1 : 0;
  const cudaDataType type = data_type_of(dtype);
  return TRIVET_CUDA(cublasGemmStridedBatchedEx_64)(
      cublas, operation(b), operation(a), n, m, k, &alpha, b.data, type, b.leading, b.batch_stride,
      a.data, type, a.leading, a.batch_stride, &beta, c.data, type, c.leading, c.batch_stride,
      batches, compute_type, CUBLAS_GEMM_DEFAULT);
}

}  // namespace

KernelDriver::KernelDriver(Context& context, const Options& options)
    : context_(context),
      options_(options),
      architecture_(architecture_for(context.capability())),
      capabilities_{.dialect = gpu::Dialect::kCuda,
                    .compiler = fmt::format("NVRTC {} for {} on {}", version_of(Library::kNvrtc),
                                            architecture_, context.capability()),
                    .group_size = kGroupSize} {}

std::unique_ptr<gpu::Kernel> KernelDriver::compile(const std::string& source, std::string& binary) {
  binary = Program(source).compile(architecture_, architecture_ == context_.capability());
  return std::make_unique<LoadedKernel>(context_, binary);
}

std::unique_ptr<gpu::Kernel> KernelDriver::load(const std::string& binary) {
  try {
    return std::make_unique<LoadedKernel>(context_, binary);
  } catch (const Error&) {
    return nullptr;  // if the binary is not to blame, loading a new one raises the same
  }
}

bool KernelDriver::has_gemm(DType dtype) {
  if (!is_floating(dtype)) return false;
  if (dtype == DType::kBFloat16 && context_.capability() < kAmpere) return false;
  if (!cublas_) start_cublas();
  return cublas_.value_or(nullptr) != nullptr;
}

void KernelDriver::start_cublas() {
  cublasHandle_t cublas = nullptr;
  try {
    TRIVET_CHECK(is_loaded(Library::kCublas), "it is not installed");
    context_.with_spare_memory("start cuBLAS",
                               [&] { TRIVET_CUDA_CHECK(cublasCreate_v2, &cublas); });
    TRIVET_CUDA_CHECK(cublasSetStream_v2, cublas, context_.queue().stream());
    // Halves are summed in float32 on every device.
    TRIVET_CUDA_CHECK(cublasSetMathMode, cublas, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    if (std::byte* workspace = context_.reserve(kCublasWorkspaceBytes)) {
      TRIVET_CUDA_CHECK(cublasSetWorkspace_v2, cublas, workspace, kCublasWorkspaceBytes);
    }
    cublas_ = cublas;
  } catch (const Error& error) {
    if (cublas != nullptr) TRIVET_CUDA(cublasDestroy_v2)(cublas);
    if (error.kind() == ErrorKind::kOutOfMemory) throw;
    context_.queue().synchronize();  // raises a fault, if that is the cause
    std::fprintf(stderr, "trivet: products will be slow without cuBLAS: %s\n", error.what());
    cublas_ = nullptr;
  }
}

void KernelDriver::gemm(const gpu::Gemm& product) {
  const bool is_double = product.dtype == DType::kFloat64;
  cublasComputeType_t compute_type = is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  if (product.dtype == DType::kFloat32 && options_.matmul_tf32 &&
      context_.capability() >= kAmpere) {
    compute_type = CUBLAS_COMPUTE_32F_FAST_TF32;
  }
  const auto call = [this, product, compute_type, is_double] {
    const cublasStatus_t status =
        (is_double ? multiply<double> : multiply<float>)(cublas_.value_or(nullptr), product,
                                                         compute_type);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) {
      cublas_has_declined_ = true;
      throw Declined();
    }
    check("cublasGemmStridedBatchedEx", status);
  };
  // A product that is held back can no longer be rewritten. A plan's first run holds nothing back.
  if (cublas_has_declined_) {
    context_.queue().caught_up();
    return call();
  }
  SmallVector<int64_t, 20> identity{static_cast<int64_t>(product.dtype),
                                    compute_type,
                                    product.batches,
                                    product.m,
                                    product.n,
                                    product.k,
                                    product.accumulates};
  for (const auto& [data, is_transposed, leading, batch_stride] :
       {product.a, product.b, product.c}) {
    identity.push_back(reinterpret_cast<int64_t>(data));
    identity.push_back(is_transposed ? -leading : leading);
    identity.push_back(batch_stride);
  }
  context_.queue().call_library({identity.data(), identity.size()}, call);
}

void KernelDriver::shut_down() noexcept {
  if (cublasHandle_t cublas = cublas_.value_or(nullptr)) TRIVET_CUDA(cublasDestroy_v2)(cublas);
}

}  // namespace trivet::cuda
