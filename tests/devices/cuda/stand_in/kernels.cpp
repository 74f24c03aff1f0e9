// NVRTC, whose "binary" here is the source, and kernels, which the host's compiler builds from it.
// The threads of a block are coroutines that take turns at each barrier.

#undef _FORTIFY_SOURCE  // which forbids a jump to another stack

#include <nvrtc.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

#include "devices/cuda/stand_in/stand_in.h"

namespace stand_in {
namespace {

constexpr const char* kBeforeKernel = R"(
#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(threads)
extern "C" { struct { unsigned x; } threadIdx, blockIdx; void (*__syncthreads)(); }
#define __umulhi(a, b) (unsigned)((unsigned long long)(unsigned)(a) * (unsigned)(b) >> 32)
#define __float_as_uint(a) __builtin_bit_cast(unsigned, (float)(a))
#define __uint_as_float(a) __builtin_bit_cast(float, (unsigned)(a))
#define __double_as_longlong(a) __builtin_bit_cast(long long, (double)(a))
#define __longlong_as_double(a) __builtin_bit_cast(double, (long long)(a))
#define MATH(name) \
  template <class... T> auto name(float a, T... b) { return __builtin_##name##f(a, b...); } \
  template <class... T> auto name(double a, T... b) { return __builtin_##name(a, b...); }
MATH(fabs) MATH(floor) MATH(ceil) MATH(trunc) MATH(rint) MATH(sqrt) MATH(cbrt) MATH(exp) MATH(exp2)
MATH(expm1) MATH(log) MATH(log2) MATH(log10) MATH(log1p) MATH(sin) MATH(cos) MATH(tan) MATH(asin)
MATH(acos) MATH(atan) MATH(sinh) MATH(cosh) MATH(tanh) MATH(asinh) MATH(acosh) MATH(atanh) MATH(erf)
MATH(erfc) MATH(lgamma) MATH(pow) MATH(atan2) MATH(fmod) MATH(hypot) MATH(copysign) MATH(nextafter)
MATH(round) MATH(fmin) MATH(fmax) MATH(fma)
template <class T> T rsqrt(T a) { return 1 / sqrt(a); }
template <class T> bool isnan(T a) { return a != a; }
template <class T> bool isinf(T a) { return __builtin_isinf(a); }
template <class T> bool signbit(T a) { return __builtin_signbit(a); }
)";

// The size of each parameter is negative for a pointer, and a zero follows the last.
constexpr const char* kAfterKernel = R"(
template <class T> constexpr int kSize = sizeof(T);
template <class T> constexpr int kSize<T*> = -8;
template <class... T> static const int* sizes_of(void (*)(T...)) {
  static const int sizes[] = {kSize<T>..., 0};
  return sizes;
}
template <class... T> void apply(void (*kernel)(T...), void** next) {
  struct InOrder { InOrder(void (*kernel)(T...), T... all) { kernel(all...); } };
  InOrder{kernel, *(T*)*next++...};
}
extern "C" const int* parameter_sizes() { return sizes_of(run); }
extern "C" void run_thread(void** arguments) { apply(run, arguments); }
)";

// A misaligned access faults on a GPU, so it traps here.
void* compile_for_host(const std::string& source) {
  const std::string text = kBeforeKernel + source + kAfterKernel;
  const char* folder = std::getenv("STAND_IN_KERNELS");
  require(folder != nullptr, "STAND_IN_KERNELS must name a folder for compiled kernels");
  const std::string path = folder + ("/" + std::to_string(std::hash<std::string>()(text)));
  if (access(path.c_str(), F_OK) != 0) {
    const std::string draft = path + "." + std::to_string(getpid());
    const std::string command = HOST_COMPILER
                                " -x c++ -std=c++20 -w -shared -fPIC -pipe -nostdlib"
                                " -fno-exceptions -ffp-contract=off -fsanitize=alignment"
                                " -fsanitize-undefined-trap-on-error - -lgcc -lm -o '" +
                                draft + "'";
    FILE* compiler = popen(command.c_str(), "w");  // NOLINT(bugprone-command-processor)
    std::fputs(text.c_str(), compiler);
    require(pclose(compiler) == 0, "a kernel must compile");
    std::rename(draft.c_str(), path.c_str());
  }
  return dlopen(path.c_str(), RTLD_NOW);
}

struct Thread {
  std::jmp_buf place;
  bool is_done;
  std::array<char, 1 << 16> stack;
};
std::array<Thread*, 1024> threads;
Thread* running = nullptr;
std::jmp_buf scheduler;
std::function<void()> thread_body;

// swapcontext would make a system call each time.
void yield() {
  if (_setjmp(running->place) == 0) _longjmp(scheduler, 1);
}

void serve() {
  while (true) {
    yield();
    thread_body();
    running->is_done = true;
  }
}

void resume(Thread*& thread) {
  const bool is_new = thread == nullptr;
  running = thread = is_new ? new Thread : thread;
  if (_setjmp(scheduler) != 0) return;
  if (!is_new) _longjmp(thread->place, 1);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {.ss_sp = thread->stack.data(), .ss_size = thread->stack.size()};
  makecontext(&start, serve, 0);
  setcontext(&start);
}

void run_block(unsigned count, unsigned& thread_index) {
  for (unsigned i = 0; i < count; ++i) {
    if (threads[i] == nullptr) resume(threads[i]);
    threads[i]->is_done = false;
  }
  for (unsigned done = 0; done < count;) {
    for (thread_index = 0; thread_index < count; ++thread_index) {
      resume(threads[thread_index]);
      done += running->is_done ? 1 : 0;
    }
    require(done == 0 || done == count, "all the threads of a block must reach a barrier");
  }
}

auto& sources = *new std::map<nvrtcProgram, std::string>;

}  // namespace

std::function<void()> Kernel::bind(unsigned blocks, unsigned thread_count, void** arguments) {
  if (setting("STAND_IN_IDLE", 0) != 0) return [] {};
  if (library_ == nullptr) library_ = compile_for_host(source_);
  require(library_ != nullptr, "a kernel must load");
  std::vector<std::string> values;
  int total = 0;
  const auto sizes = reinterpret_cast<const int* (*)()>(dlsym(library_, "parameter_sizes"));
  for (const int* size = sizes(); *size != 0; ++size, ++arguments) {
    values.emplace_back(static_cast<char*>(*arguments), std::abs(*size));
    total += std::abs(*size);
    const void* address = *size < 0 ? *static_cast<void**>(*arguments) : nullptr;
    if (address != nullptr) require_on_device(address, 0);
  }
  require(total <= 4096, "a launch has at most 4096 bytes of arguments");
  return [library = library_, blocks, thread_count, values]() mutable {
    std::vector<void*> addresses;
    addresses.reserve(values.size());
    for (std::string& value : values) addresses.push_back(value.data());
    const auto run_thread = reinterpret_cast<void (*)(void**)>(dlsym(library, "run_thread"));
    thread_body = [&] { run_thread(addresses.data()); };
    *static_cast<void (**)()>(dlsym(library, "__syncthreads")) = yield;
    auto& block = *static_cast<unsigned*>(dlsym(library, "blockIdx"));
    auto& thread = *static_cast<unsigned*>(dlsym(library, "threadIdx"));
    // Backwards, since no kernel may count on the order of its blocks.
    for (block = blocks; block-- > 0;) run_block(thread_count, thread);
  };
}

}  // namespace stand_in

using namespace stand_in;

#define NVRTC(name) REAL(REAL_NVRTC, name)

extern "C" {

nvrtcResult nvrtcVersion(int* major, int* minor) { return NVRTC(nvrtcVersion)(major, minor); }
const char* nvrtcGetErrorString(nvrtcResult status) { return NVRTC(nvrtcGetErrorString)(status); }
nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  return NVRTC(nvrtcGetNumSupportedArchs)(count);
}
nvrtcResult nvrtcGetSupportedArchs(int* all) { return NVRTC(nvrtcGetSupportedArchs)(all); }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name,
                               int count, const char* const* headers, const char* const* names) {
  const nvrtcResult status =
      NVRTC(nvrtcCreateProgram)(program, source, name, count, headers, names);
  sources[*program] = source;
  return status;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  NOTE_CALL(nvrtcResult);
  if (setting("STAND_IN_COMPILE", 0) == 0) return NVRTC_SUCCESS;
  return NVRTC(nvrtcCompileProgram)(program, count, options);
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return NVRTC(nvrtcGetProgramLogSize)(program, size);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return NVRTC(nvrtcGetProgramLog)(program, log);
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
  *size = sources.at(program).size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  NOTE_CALL(nvrtcResult);
  if (setting("STAND_IN_COMPILE", 0) != 0) {
    require(NVRTC(nvrtcGetCUBINSize)(program, size) == NVRTC_SUCCESS && *size > 0,
            "only a real architecture gives machine code");
  }
  return nvrtcGetPTXSize(program, size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* text) {
  std::memcpy(text, sources.at(program).c_str(), sources.at(program).size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* code) { return nvrtcGetPTX(program, code); }

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  sources.erase(*program);
  return NVRTC(nvrtcDestroyProgram)(program);
}

}  // extern "C"
