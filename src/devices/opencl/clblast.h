#pragma once

// Matrix products by CLBlast, which is opened at run time.

#include "devices/opencl/queue.h"

namespace trivet::opencl {

// It takes seconds to compile, and pads a thin product to its tiles.
inline constexpr int64_t kLeastClblastSide = 128;
// Its offsets are ints, and a storage may start at up to as many elements again.
inline constexpr int64_t kMostClblastElements = 1 << 30;

bool has_clblast();
// For float32 and float64.
void multiply_with_clblast(const Queue& queue, const gpu::Gemm& product);
// Its static destructors would do that too late for some drivers.
void release_clblast_programs() noexcept;

}  // namespace trivet::opencl
