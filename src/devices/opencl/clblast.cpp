#include "devices/opencl/clblast.h"

#include <dlfcn.h>

#include <atomic>
#include <type_traits>

namespace trivet::opencl {
namespace {

constexpr int kRowMajor = 101;
constexpr int kAsStored = 111;
constexpr int kTransposed = 112;
// A multiple of the alignment that any driver asks of a sub-buffer.
constexpr size_t kSubBufferAlignment = 1 << 16;

// Each starts with (layout, a's and b's transposition, m, n, k). These two go on with (alpha, a, b,
// beta, c, [batches], queue, event), where a matrix is a buffer, an offset, a leading size and [a
// batch stride].
template <class T>
using SingleGemm = cl_int (*)(int, int, int, size_t, size_t, size_t, T, cl_mem, size_t, size_t,
                              cl_mem, size_t, size_t, T, cl_mem, size_t, size_t, cl_command_queue*,
                              cl_event*);
template <class T>
using BatchedGemm = cl_int (*)(int, int, int, size_t, size_t, size_t, T, cl_mem, size_t, size_t,
                               size_t, cl_mem, size_t, size_t, size_t, T, cl_mem, size_t, size_t,
                               size_t, size_t, cl_command_queue*, cl_event*);
// This goes on with each matrix's offset and leading size, the queue and the result.
using WorkspaceQuery = cl_int (*)(int, int, int, size_t, size_t, size_t, size_t, size_t, size_t,
                                  size_t, size_t, size_t, cl_command_queue*, size_t*);

constinit std::atomic<bool> has_multiplied = false;

// Null if it is not installed.
void* address_of(const char* name) {
  static void* const kLibrary =
      is_turned_off("clblast") ? nullptr : dlopen("libclblast.so.1", RTLD_NOW | RTLD_LOCAL);
  return kLibrary != nullptr ? dlsym(kLibrary, name) : nullptr;
}

template <class Function>
Function symbol(const char* name) {
  return reinterpret_cast<Function>(address_of(name));
}

void check_product(cl_int status) {
  if (status == CL_SUCCESS) return;
  check("CLBlast, which TRIVET_OPENCL_WITHOUT=clblast does without,", status);
}

// A matrix as CLBlast is told it. One that lies too far into its buffer is given a sub-buffer.
class Matrix {
 public:
  Matrix(const Queue& queue, const gpu::Gemm::Matrix& matrix, size_t element_bytes)
      : form(matrix.is_transposed ? kTransposed : kAsStored),
        leading(matrix.leading),
        batch_stride(matrix.batch_stride) {
    Place place = queue.place_of(matrix.data);
    if (place.offset >= kMostClblastElements * element_bytes) {
      cl_buffer_region rest{.origin = place.offset / kSubBufferAlignment * kSubBufferAlignment};
      TRIVET_CL_CHECK(clGetMemObjectInfo, place.buffer, CL_MEM_SIZE, sizeof rest.size, &rest.size,
                      nullptr);
      rest.size -= rest.origin;
      sub_buffer_ =
          TRIVET_CL_CREATE(clCreateSubBuffer, place.buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &rest);
      place = {sub_buffer_, place.offset - rest.origin};
    }
    buffer = place.buffer;
    offset = place.offset / element_bytes;
  }
  Matrix(const Matrix&) = delete;
  Matrix& operator=(const Matrix&) = delete;
  ~Matrix() {
    if (sub_buffer_ != nullptr) TRIVET_CL(clReleaseMemObject)(sub_buffer_);
  }

  size_t offset_of(int64_t batch) const { return offset + batch * batch_stride; }

  int form;
  size_t leading;
  size_t batch_stride;
  cl_mem buffer;
  size_t offset;

 private:
  cl_mem sub_buffer_ = nullptr;
};

template <class T>
void multiply(const Queue& queue, const gpu::Gemm& product) {
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  static const auto kSingle = symbol<SingleGemm<T>>(kIsFloat ? "CLBlastSgemm" : "CLBlastDgemm");
  static const auto kBatched = symbol<BatchedGemm<T>>(kIsFloat ? "CLBlastSgemmStridedBatched"
                                                               : "CLBlastDgemmStridedBatched");
  static const auto kWorkspace = symbol<WorkspaceQuery>(kIsFloat ? "CLBlastSGemmTempBufferSize"
                                                                 : "CLBlastDGemmTempBufferSize");
  const Matrix a(queue, product.a, sizeof(T));
  const Matrix b(queue, product.b, sizeof(T));
  const Matrix c(queue, product.c, sizeof(T));
  const T beta = product.accumulates ? 1 : 0;
  cl_command_queue handle = queue.handle();

  // From a size that depends on the device, CLBlast takes another kernel, whose batched form
  // ignores the offset and the batch stride of a matrix that fills its tiles. Only that kernel
  // needs a workspace for a matrix at an odd offset.
  const auto takes_large_kernel = [&] {
    size_t bytes = 0;
    check_product(kWorkspace(kRowMajor, a.form, b.form, product.m, product.n, product.k, 1,
                             a.leading, 1, b.leading, 1, c.leading, &handle, &bytes));
    return bytes > 0;
  };
  if (product.batches > 1 && !takes_large_kernel()) {
    return check_product(kBatched(kRowMajor, a.form, b.form, product.m, product.n, product.k, 1,
                                  a.buffer, a.offset, a.leading, a.batch_stride, b.buffer, b.offset,
                                  b.leading, b.batch_stride, beta, c.buffer, c.offset, c.leading,
                                  c.batch_stride, product.batches, &handle, nullptr));
  }
  for (int64_t i = 0; i < product.batches; ++i) {
    check_product(kSingle(kRowMajor, a.form, b.form, product.m, product.n, product.k, 1, a.buffer,
                          a.offset_of(i), a.leading, b.buffer, b.offset_of(i), b.leading, beta,
                          c.buffer, c.offset_of(i), c.leading, &handle, nullptr));
  }
}

}  // namespace

bool has_clblast() {
  static const bool kIsWhole = address_of("CLBlastSgemmStridedBatched") != nullptr &&
                               address_of("CLBlastSGemmTempBufferSize") != nullptr;
  return kIsWhole;
}

void multiply_with_clblast(const Queue& queue, const gpu::Gemm& product) {
  has_multiplied = true;
  (product.dtype == DType::kFloat32 ? multiply<float> : multiply<double>)(queue, product);
}

void release_clblast_programs() noexcept {
  if (has_multiplied) symbol<cl_int (*)()>("CLBlastClearCache")();
}

}  // namespace trivet::opencl
