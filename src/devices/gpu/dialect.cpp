#include "devices/gpu/dialect.h"

namespace trivet::gpu {
namespace {

// Without __CUDA_ARCH__ it is plain C++, so that a host compiler can run the kernels in tests.
constexpr std::string_view kCudaPrelude = R"(
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define ALIGNED(bytes) alignas(bytes)
#define UNROLL _Pragma("unroll")
#define BARRIER() __syncthreads()
#define THREAD ((i32)threadIdx.x)
#define GROUP ((i32)blockIdx.x)
#define ADDRESS_PARAMETER(name) u8* name##_address
#define ADDRESS(name) name##_address

#define high_product(a, b) __umulhi(a, b)
#define bits_of_f32(a) __float_as_uint(a)
#define f32_of_bits(a) __uint_as_float(a)
#define bits_of_f64(a) ((u64)__double_as_longlong(a))
#define f64_of_bits(a) __longlong_as_double((i64)(a))

#ifdef __CUDA_ARCH__
FUNCTION f32 f32_of_f16(u16 a) {
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(a));
  return wide;
}
FUNCTION u16 f16_of_f32(f32 a) {
  u16 narrow;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow) : "f"(a));
  return narrow;
}
#else
FUNCTION f32 f32_of_f16(u16 a) { return __builtin_bit_cast(_Float16, a); }
FUNCTION u16 f16_of_f32(f32 a) { return __builtin_bit_cast(u16, (_Float16)a); }
#endif
)";

// Loading and storing a half is part of the core language, unlike arithmetic on one. It goes
// through bytes, since a compiler may assume that a half and a ushort never share memory.
constexpr std::string_view kOpenClPrelude = R"(
#pragma OPENCL FP_CONTRACT OFF

typedef char i8;
typedef uchar u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
typedef float f32;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif

#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define FUNCTION static inline
#define GLOBAL __global
#define SHARED __local
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define UNROLL _Pragma("unroll")
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD ((i32)get_local_id(0))
#define GROUP ((i32)get_group_id(0))
#define ADDRESS_PARAMETER(name) __global u8* name##_buffer, u64 name##_offset
#define ADDRESS(name) (name##_buffer + name##_offset)

#define high_product(a, b) mul_hi(a, b)
#define bits_of_f32(a) as_uint(a)
#define f32_of_bits(a) as_float(a)
#define bits_of_f64(a) as_ulong(a)
#define f64_of_bits(a) as_double(a)

FUNCTION f32 f32_of_f16(u16 a) {
  const uchar2 bytes = as_uchar2(a);
  return vload_half(0, (const half*)&bytes);
}
FUNCTION u16 f16_of_f32(f32 a) {
  uchar2 bytes;
  vstore_half_rte(a, 0, (half*)&bytes);
  return as_ushort(bytes);
}
)";

}  // namespace

std::string_view prelude(Dialect dialect) {
  return dialect == Dialect::kCuda ? kCudaPrelude : kOpenClPrelude;
}

}  // namespace trivet::gpu
