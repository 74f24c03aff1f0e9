#pragma once

#include <atomic>

namespace trivet::cuda {

// PyTorch's flags, with its defaults. The GPUs share them, and any thread may set one.
struct Options {
  std::atomic<bool> matmul_tf32 = false;
  std::atomic<bool> convolution_tf32 = true;
  std::atomic<bool> cudnn = true;
  std::atomic<bool> cudnn_attention = true;
  std::atomic<bool> deterministic = false;

  bool cudnn_batch_norm = false;  // Trivet's own: TRIVET_CUDNN_BATCH_NORM=1
};

// The compute capability from which a GPU has TF32 and bfloat16.
inline constexpr int kAmpere = 80;

}  // namespace trivet::cuda
