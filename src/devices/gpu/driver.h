#pragma once

// What the generated kernels need of a GPU's driver.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/dtype.h"
#include "devices/gpu/dialect.h"

namespace trivet::gpu {

struct Capabilities {
  Dialect dialect;
  // All that a binary depends on besides its source: the chip, the compiler and its options.
  std::string compiler;
  bool has_float64 = true;
  int group_size = 256;           // threads in every work-group: a power of two, from 16 to 256
  int64_t argument_bytes = 4096;  // of one launch
  // The products that `gemm` is given: each of m, n and k, and the elements of any one storage.
  int64_t least_gemm_side = 1;
  int64_t most_gemm_elements = INT64_MAX;
};

// A kernel's parameter. In OpenCL C an address is two: a buffer, and a ulong of bytes into it.
struct Argument {
  std::span<const std::byte> bytes;  // of a number, a struct or a pointer; aligned to 8
  bool is_address;
};

// A loaded kernel. It may be destroyed while its launches are still queued.
class Kernel {
 public:
  virtual ~Kernel() = default;
  // Queues a one-dimensional grid of fewer than 2^31 work-groups, without dynamic shared memory.
  // The arguments' bytes are gone when it returns.
  virtual void launch(int64_t groups, std::span<const Argument> arguments) = 0;
};

// c[m, n] = a[m, k] @ b[k, n], or c += that, for each of `batches`. No size is 0, and every size
// and `leading` is below 2^31.
struct Gemm {
  // Row-major, with `leading` elements from one stored row to the next.
  struct Matrix {
    std::byte* data;
    bool is_transposed;  // it is stored as [columns, rows]; never so for c
    int64_t leading;
    int64_t batch_stride;  // may be 0 for a and b
  };

  DType dtype;
  int64_t batches;
  int64_t m;
  int64_t n;
  int64_t k;
  Matrix a;
  Matrix b;
  Matrix c;
  bool accumulates;
};

// Of one device, and entered as that is. A failure is thrown.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual const Capabilities& capabilities() const = 0;
  // The compiler must not fuse multiplications with additions, nor flush or approximate if it can
  // help it: for NVRTC, --fmad=false and no fast math. It may leave the binary in `binary`, for
  // `load` in a later process.
  virtual std::unique_ptr<Kernel> compile(const std::string& source, std::string& binary) = 0;
  // Null if the driver no longer takes this binary.
  virtual std::unique_ptr<Kernel> load(const std::string& binary) = 0;

  // Whether a BLAS library multiplies this dtype, halves with float32 sums. If not, a generated
  // kernel does.
  virtual bool has_gemm(DType dtype) = 0;
  virtual void gemm(const Gemm& product) = 0;
};

}  // namespace trivet::gpu
