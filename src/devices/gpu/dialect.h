#pragma once

// Kernels are written once, in the common part of CUDA C++ and OpenCL C. A dialect is the short
// prelude that defines the rest of their vocabulary.

#include <cstdint>
#include <string_view>

namespace trivet::gpu {

enum class Dialect : uint8_t { kCuda, kOpenCl };

// It includes no header. A source is the prelude followed by a body, which is the same in both.
std::string_view prelude(Dialect dialect);

// The one entry point of every source, with C linkage.
inline constexpr const char* kEntryPoint = "run";

}  // namespace trivet::gpu
