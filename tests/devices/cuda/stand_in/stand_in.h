#pragma once

// One library that answers for NVIDIA's driver, NVRTC, cuBLAS and cuDNN, so that the back end runs
// without a GPU. docs/cuda.md tells what that proves.
//
// Work runs as late as the rules allow: only when the host waits for it. The host may not touch the
// device's memory. Breaking a rule of the interface aborts, since the back end ignores some errors.
//
//   STAND_IN_FAIL=name:status   while it is set, that function returns that status
//   STAND_IN_FAULT=1            a kernel that runs meanwhile faults
//   STAND_IN_COMPILE=1          the real NVRTC compiles each kernel too
//   STAND_IN_IDLE=1             kernels and products compute nothing, which is quick
//   STAND_IN_NO_HEURISTICS=1    only cuDNN's fallback suggests engines
//   STAND_IN_GPUS, STAND_IN_MEGABYTES, STAND_IN_CAPABILITY, STAND_IN_DRIVER

#include <cuda.h>
#include <dlfcn.h>
#include <library_types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace stand_in {

void require(bool holds, const char* rule);
int setting(const char* name, int usual);

// Counts a call, and returns the status that STAND_IN_FAIL gives it, or 0.
int note_call(const char* function);
bool has_faulted();
// A module and a library's handle need some memory of their own.
bool is_full();

// It runs when the host waits, or becomes a node if the stream is being captured.
void enqueue(CUstream stream, std::function<void()> work);
// In the memory of the current context.
void require_on_device(const void* address, int64_t bytes);

// A kernel's source, compiled for the host.
class Kernel {
 public:
  explicit Kernel(std::string source) : source_(std::move(source)) {}
  // A launch, with copies of its arguments.
  std::function<void()> bind(unsigned blocks, unsigned threads, void** arguments);

 private:
  std::string source_;
  void* library_ = nullptr;
};

int size_of(cudaDataType type);
double load(const void* data, int64_t index, cudaDataType type);
void store(double value, void* data, int64_t index, cudaDataType type);
double as_tf32(double value);

}  // namespace stand_in

// Starts a function that a test can count or make fail.
#define NOTE_CALL(Status) \
  if (const int status = ::stand_in::note_call(__func__)) return static_cast<Status>(status)

// The function of that name in the real library at `path`.
#define REAL(path, name) reinterpret_cast<decltype(&name)>(dlsym(dlopen(path, RTLD_LAZY), #name))
