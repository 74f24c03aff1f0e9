// cuBLAS as its manual defines it, and the elements that it shares with cuDNN.

#include <cublas_v2.h>

#include <bit>

#include "base/element.h"
#include "devices/cuda/stand_in/stand_in.h"

namespace stand_in {

int size_of(cudaDataType type) {
  if (type == CUDA_R_64F) return 8;
  return type == CUDA_R_32F ? 4 : 2;
}

double load(const void* data, int64_t index, cudaDataType type) {
  switch (type) {
    case CUDA_R_16F: return float{static_cast<const trivet::Float16*>(data)[index]};
    case CUDA_R_16BF: return float{static_cast<const trivet::BFloat16*>(data)[index]};
    case CUDA_R_32F: return static_cast<const float*>(data)[index];
    default: return static_cast<const double*>(data)[index];
  }
}

void store(double value, void* data, int64_t index, cudaDataType type) {
  const auto narrow = static_cast<float>(value);
  switch (type) {
    case CUDA_R_16F: static_cast<trivet::Float16*>(data)[index] = trivet::Float16(narrow); break;
    case CUDA_R_16BF: static_cast<trivet::BFloat16*>(data)[index] = trivet::BFloat16(narrow); break;
    case CUDA_R_32F: static_cast<float*>(data)[index] = narrow; break;
    default: static_cast<double*>(data)[index] = value;
  }
}

double as_tf32(double value) {
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  return std::bit_cast<float>((bits + 0x1000) & ~0x1FFFU);
}

namespace {

// Column-major. The sizes are those after the operation.
struct Matrix {
  int64_t at(int64_t batch, int64_t row, int64_t column) const {
    return batch * stride +
           (operation == CUBLAS_OP_N ? row + column * leading : column + row * leading);
  }
  void check(int64_t batches) const {
    require(leading >= (operation == CUBLAS_OP_N ? rows : columns),
            "a leading dimension must cover a stored column");
    require_on_device(data, (at(batches - 1, rows - 1, columns - 1) + 1) * size_of(type));
  }

  const void* data;
  cudaDataType type;
  cublasOperation_t operation;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int64_t stride;
};

}  // namespace
}  // namespace stand_in

using namespace stand_in;

struct cublasContext {
  CUstream stream = nullptr;
};

extern "C" {

cublasStatus_t cublasGetProperty(libraryPropertyType property, int* value) {
  *value = property == MAJOR_VERSION ? CUBLAS_VER_MAJOR : 0;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusName(cublasStatus_t /*status*/) { return "a status of cuBLAS"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  NOTE_CALL(cublasStatus_t);
  if (is_full()) return CUBLAS_STATUS_NOT_INITIALIZED;
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, CUstream stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) {
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  require(handle->stream != nullptr, "setting the stream would reset the workspace");
  require_on_device(workspace, static_cast<int64_t>(bytes));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int64_t m, int64_t n,
    int64_t k, const void* alpha, const void* a, cudaDataType a_type, int64_t a_leading,
    long long a_stride, const void* b, cudaDataType b_type, int64_t b_leading, long long b_stride,
    const void* beta, void* c, cudaDataType c_type, int64_t c_leading, long long c_stride,
    int64_t batches, cublasComputeType_t compute_type, cublasGemmAlgo_t /*algorithm*/) {
  NOTE_CALL(cublasStatus_t);
  if (has_faulted()) return CUBLAS_STATUS_EXECUTION_FAILED;
  const bool rounds = compute_type == CUBLAS_COMPUTE_32F_FAST_TF32;
  const cudaDataType scalar = compute_type == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F;
  require(a_type == b_type && a_type == c_type &&
              (a_type == CUDA_R_64F) == (scalar == CUDA_R_64F) && (!rounds || a_type == CUDA_R_32F),
          "the types must be a row of the manual's table");
  const Matrix left{a, a_type, on_a, m, k, a_leading, a_stride};
  const Matrix right{b, b_type, on_b, k, n, b_leading, b_stride};
  const Matrix result{c, c_type, CUBLAS_OP_N, m, n, c_leading, c_stride};
  for (const Matrix& matrix : {left, right, result}) matrix.check(batches);
  if (setting("STAND_IN_IDLE", 0) != 0) return CUBLAS_STATUS_SUCCESS;
  enqueue(handle->stream, [=, scale = load(alpha, 0, scalar), keep = load(beta, 0, scalar)] {
    const auto factor = [&](const Matrix& matrix, int64_t batch, int64_t row, int64_t column) {
      const double value = load(matrix.data, matrix.at(batch, row, column), matrix.type);
      return rounds ? as_tf32(value) : value;
    };
    for (int64_t at = 0; at < batches * m * n; ++at) {
      const int64_t batch = at / (m * n);
      const int64_t row = at / n % m;
      const int64_t column = at % n;
      double sum = 0;
      for (int64_t i = 0; i < k; ++i) {
        sum += factor(left, batch, row, i) * factor(right, batch, i, column);
      }
      const int64_t place = result.at(batch, row, column);
      store(scale * sum + (keep != 0 ? keep * load(c, place, c_type) : 0), c, place, c_type);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // extern "C"
