#pragma once

// Finds NVIDIA's libraries at run time, and calls into them.

#include <cstdint>
#include <string>
#include <string_view>

#include "devices/cuda/api.h"

namespace trivet::cuda {

enum class Library : uint8_t { kDriver, kNvrtc, kCublas, kCudnn };

// Returns the number of GPUs. Throws, with the remedy, if there is no driver or no GPU.
int start_driver();
// Folders with colons between them, in which pip's `nvidia` packages may lie.
void set_python_path(std::string_view folders);
// Loads the other libraries, once. Throws, with the remedy, if NVRTC is not among them.
void load_toolkit();
// For the libraries of a release of CUDA, such as 13.
std::string install_command(int release);

bool is_loaded(Library library);
// Such as "13.0". Empty if it is not loaded.
std::string version_of(Library library);

// The name tells the library. Throws if that lacks the function.
void* required_symbol(const char* name);

// These throw unless the status is a success. Exhausted memory is ErrorKind::kOutOfMemory.
void check(const char* function, CUresult status);
void check(const char* function, nvrtcResult status);
void check(const char* function, cublasStatus_t status);
void check(const char* function, cudnnStatus_t status);

// Of the environment; empty if it is not set.
std::string_view variable(const char* name);

}  // namespace trivet::cuda

// A function of api.h, looked up once.
#define TRIVET_CUDA(name)                                                          \
  [] {                                                                             \
    static const auto kFunction =                                                  \
        reinterpret_cast<decltype(&name)>(::trivet::cuda::required_symbol(#name)); \
    return kFunction;                                                              \
  }()
// Calls it, and throws if it fails.
#define TRIVET_CUDA_CHECK(name, ...) ::trivet::cuda::check(#name, TRIVET_CUDA(name)(__VA_ARGS__))
