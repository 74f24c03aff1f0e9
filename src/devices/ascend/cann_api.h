#pragma once

// The part of CANN's C interface that the back end calls, declared from its documentation. Nothing
// links against these: the back end looks each one up, in CANN's libraries or in the simulator.

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size, modernize-avoid-c-arrays)
#pragma GCC visibility push(default)
extern "C" {

using aclError = int32_t;  // of AscendCL and of aclnn alike
using aclrtContext = void*;
using aclrtStream = void*;
using aclrtEvent = void*;
using aclrtDrvMemHandle = void*;
struct aclTensor;
struct aclTensorList;
struct aclScalar;
struct aclIntArray;
struct aclBoolArray;
struct aclOpExecutor;

enum : aclError {
  ACL_SUCCESS = 0,
  ACL_ERROR_REPEAT_INITIALIZE = 100002,
  ACLNN_ERR_PARAM_NULLPTR = 161001,
  ACLNN_ERR_PARAM_INVALID = 161002,
  ACL_ERROR_RT_MEMORY_ALLOCATION = 207001,
  ACLNN_ERR_INNER = 561000,  // the first of a thousand, such as a kernel that was not found
};

enum aclDataType : int32_t {
  ACL_DT_UNDEFINED = -1,
  ACL_FLOAT = 0,
  ACL_FLOAT16 = 1,
  ACL_INT8 = 2,
  ACL_INT32 = 3,
  ACL_UINT8 = 4,
  ACL_INT16 = 6,
  ACL_INT64 = 9,
  ACL_DOUBLE = 11,
  ACL_BOOL = 12,
  ACL_BF16 = 27,
};
enum aclFormat : int32_t {
  ACL_FORMAT_NCHW = 0,
  ACL_FORMAT_ND = 2,
  ACL_FORMAT_NCDHW = 30,
  ACL_FORMAT_NCL = 47,
};
enum aclrtMemcpyKind : int32_t { ACL_MEMCPY_HOST_TO_DEVICE = 1, ACL_MEMCPY_DEVICE_TO_HOST = 2 };
enum aclrtMemMallocPolicy : int32_t { ACL_MEM_MALLOC_HUGE_FIRST = 0 };
enum aclrtMemAttr : int32_t { ACL_HBM_MEM = 1, ACL_HBM_MEM_HUGE = 4 };
enum aclrtMemLocationType : int32_t { ACL_MEM_LOCATION_TYPE_DEVICE = 1 };
enum aclrtMemGranularityOptions : int32_t { ACL_RT_MEM_ALLOC_GRANULARITY_MINIMUM = 0 };
enum aclrtEventRecordedStatus : int32_t {
  ACL_EVENT_RECORDED_STATUS_NOT_READY = 0,
  ACL_EVENT_RECORDED_STATUS_COMPLETE = 1,
};
enum : uint32_t { ACL_EVENT_TIME_LINE = 8 };
enum aclCANNPackageName : int32_t { ACL_PKG_NAME_CANN = 0 };

// How the matrix unit treats float32 inputs: the `cubeMathType` of a product.
enum : int8_t {
  ACL_CUBE_KEEP_DTYPE = 0,  // an error on a chip whose unit has only float16
  ACL_CUBE_ALLOW_FP32_DOWN_PRECISION = 1,
  ACL_CUBE_USE_FP16 = 2,
  ACL_CUBE_USE_HF32 = 3,
};

struct aclCANNPackageVersion {
  char version[128];  // such as "8.1.RC1"
  char majorVersion[64];
  char minorVersion[64];
  char releaseVersion[64];
  char patchVersion[64];
  char reserved[128];
};

struct aclrtMemLocation {
  uint32_t id;
  aclrtMemLocationType type;
};
struct aclrtPhysicalMemProp {
  int32_t handleType = 0;      // none
  int32_t allocationType = 0;  // pinned
  aclrtMemAttr memAttr;
  aclrtMemLocation location;
  uint64_t reserve = 0;
};

// ---- AscendCL, in libascendcl.so ----

aclError aclInit(const char* config_path);
aclError aclFinalize();
// Older releases lack it.
aclError aclsysGetCANNVersion(aclCANNPackageName name, aclCANNPackageVersion* version);
const char* aclGetRecentErrMsg();  // of this thread; may be null
const char* aclrtGetSocName();
aclError aclrtGetDeviceCount(uint32_t* count);

// Makes the device's default context current on this thread, and counts a reference to it.
aclError aclrtSetDevice(int32_t device);
aclError aclrtResetDevice(int32_t device);
aclError aclrtGetCurrentContext(aclrtContext* context);
aclError aclrtSetCurrentContext(aclrtContext context);

aclError aclrtCreateStream(aclrtStream* stream);
aclError aclrtDestroyStream(aclrtStream stream);
aclError aclrtSynchronizeStream(aclrtStream stream);

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag);
aclError aclrtDestroyEvent(aclrtEvent event);
aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);
aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status);
aclError aclrtSynchronizeEvent(aclrtEvent event);
aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end);

// Neither a free nor a copy waits for queued work.
aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy policy);
aclError aclrtFree(void* address);
aclError aclrtMemcpy(void* destination, size_t capacity, const void* source, size_t bytes,
                     aclrtMemcpyKind kind);
aclError aclrtGetMemInfo(aclrtMemAttr memory, size_t* free, size_t* total);

// Virtual memory, with a driver of 23.0.0 or later. Sizes are multiples of the granularity.
aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp* kind,
                                          aclrtMemGranularityOptions option, size_t* bytes);
aclError aclrtReserveMemAddress(void** address, size_t bytes, size_t alignment, void* wanted,
                                uint64_t flags);
aclError aclrtReleaseMemAddress(void* address);
aclError aclrtMallocPhysical(aclrtDrvMemHandle* handle, size_t bytes,
                             const aclrtPhysicalMemProp* kind, uint64_t flags);
aclError aclrtFreePhysical(aclrtDrvMemHandle handle);
aclError aclrtMapMem(void* address, size_t bytes, size_t offset, aclrtDrvMemHandle handle,
                     uint64_t flags);
aclError aclrtUnmapMem(void* address);

// Both are queued. The status is 64 bytes of device memory, which are all zero unless a result has
// saturated since the last reset.
aclError aclrtGetOverflowStatus(void* status, size_t bytes, aclrtStream stream);
aclError aclrtResetOverflowStatus(aclrtStream stream);

// ---- Descriptors, in libnnopbase.so. They may be destroyed once their operator is queued. ----

aclError aclnnInit(const char* config_path);
aclError aclnnFinalize();

// Strides and offset count elements from `data`, the start of the storage.
aclTensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType dtype,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storage_sizes, uint64_t storage_rank, void* data);
aclScalar* aclCreateScalar(void* value, aclDataType dtype);
aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count);
aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count);
aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count);
aclError aclDestroyTensor(const aclTensor* tensor);
aclError aclDestroyScalar(const aclScalar* scalar);
aclError aclDestroyIntArray(const aclIntArray* array);
aclError aclDestroyBoolArray(const aclBoolArray* array);
aclError aclDestroyTensorList(const aclTensorList* list);  // and its tensors

// ---- Operators, in libopapi.so. Each means what PyTorch's op of that name means. ----

// clang-format off
// (self, out)
#define TRIVET_ACLNN_UNARY(X)                                                                    \
  X(Neg) X(Abs) X(Relu) X(Floor) X(Ceil) X(Sqrt) X(Rsqrt) X(Exp) X(Log) X(Sin) X(Cos) X(Tanh)    \
  X(Sigmoid) X(Erf)
// (self, other, out), which broadcast. A comparison writes bools.
#define TRIVET_ACLNN_BINARY(X)                                                                   \
  X(Mul) X(Div) X(FloorDivide) X(FmodTensor) X(PowTensorTensor) X(Maximum) X(Minimum)            \
  X(EqTensor) X(NeTensor) X(LtTensor) X(LeTensor) X(BitwiseAndTensor) X(BitwiseOrTensor)         \
  X(BitwiseXorTensor)
// clang-format on

// The first phase checks the arguments and makes an executor. The second queues it, once.
#define TRIVET_ACLNN(name, ...)                                                            \
  aclError aclnn##name##GetWorkspaceSize(__VA_ARGS__, uint64_t* workspace_bytes,           \
                                         aclOpExecutor** executor);                        \
  aclError aclnn##name(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor, \
                       aclrtStream stream)

#define TRIVET_DECLARE(name) TRIVET_ACLNN(name, const aclTensor* self, aclTensor* out);
TRIVET_ACLNN_UNARY(TRIVET_DECLARE)
#undef TRIVET_DECLARE
#define TRIVET_DECLARE(name) \
  TRIVET_ACLNN(name, const aclTensor* self, const aclTensor* other, aclTensor* out);
TRIVET_ACLNN_BINARY(TRIVET_DECLARE)
#undef TRIVET_DECLARE

TRIVET_ACLNN(Add, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
             aclTensor* out);
TRIVET_ACLNN(Sub, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
             aclTensor* out);
TRIVET_ACLNN(SWhere, const aclTensor* condition, const aclTensor* self, const aclTensor* other,
             aclTensor* out);

// Broadcasts, and converts between any two dtypes.
TRIVET_ACLNN(InplaceCopy, aclTensor* self, const aclTensor* source);
TRIVET_ACLNN(InplaceFillScalar, aclTensor* self, const aclScalar* value);
TRIVET_ACLNN(Arange, const aclScalar* start, const aclScalar* end, const aclScalar* step,
             aclTensor* out);
TRIVET_ACLNN(Cat, const aclTensorList* tensors, int64_t dim, aclTensor* out);

TRIVET_ACLNN(ReduceSum, const aclTensor* self, const aclIntArray* dims, bool keep_dims,
             aclDataType dtype, aclTensor* out);
TRIVET_ACLNN(Amax, const aclTensor* self, const aclIntArray* dims, bool keep_dims, aclTensor* out);
TRIVET_ACLNN(Amin, const aclTensor* self, const aclIntArray* dims, bool keep_dims, aclTensor* out);
TRIVET_ACLNN(MaxDim, const aclTensor* self, int64_t dim, bool keep_dim, aclTensor* out,
             aclTensor* indices);
TRIVET_ACLNN(MinDim, const aclTensor* self, int64_t dim, bool keep_dim, aclTensor* out,
             aclTensor* indices);
TRIVET_ACLNN(Cumsum, const aclTensor* self, int64_t dim, aclDataType dtype, aclTensor* out);
TRIVET_ACLNN(Sort, const aclTensor* self, bool stable, int64_t dim, bool descending,
             aclTensor* values, aclTensor* indices);

TRIVET_ACLNN(IndexSelect, const aclTensor* self, int64_t dim, const aclTensor* index,
             aclTensor* out);
// `reduce` is 0 to assign, 1 to add and 2 to multiply.
TRIVET_ACLNN(InplaceScatter, aclTensor* self, int64_t dim, const aclTensor* index,
             const aclTensor* source, int64_t reduce);

// Of rank 3, where a batch size of 1 broadcasts.
TRIVET_ACLNN(BatchMatMul, const aclTensor* self, const aclTensor* other, aclTensor* out,
             int8_t cube_math_type);
TRIVET_ACLNN(Convolution, const aclTensor* input, const aclTensor* weight, const aclTensor* bias,
             const aclIntArray* stride, const aclIntArray* padding, const aclIntArray* dilation,
             bool transposed, const aclIntArray* output_padding, int64_t groups, aclTensor* output,
             int8_t cube_math_type);
// A gradient that `output_mask` leaves out may be null.
TRIVET_ACLNN(ConvolutionBackward, const aclTensor* output_gradient, const aclTensor* input,
             const aclTensor* weight, const aclIntArray* bias_sizes, const aclIntArray* stride,
             const aclIntArray* padding, const aclIntArray* dilation, bool transposed,
             const aclIntArray* output_padding, int groups, const aclBoolArray* output_mask,
             int8_t cube_math_type, aclTensor* input_gradient, aclTensor* weight_gradient,
             aclTensor* bias_gradient);
// The indices are int32 positions in a plane.
TRIVET_ACLNN(MaxPool2dWithIndices, const aclTensor* self, const aclIntArray* size,
             const aclIntArray* stride, const aclIntArray* padding, const aclIntArray* dilation,
             bool ceil_mode, aclTensor* out, aclTensor* indices);
TRIVET_ACLNN(MaxPool2dWithIndicesBackward, const aclTensor* output_gradient, const aclTensor* self,
             const aclTensor* indices, const aclIntArray* size, const aclIntArray* stride,
             const aclIntArray* padding, const aclIntArray* dilation, bool ceil_mode,
             aclTensor* input_gradient);

#undef TRIVET_ACLNN

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, performance-enum-size, modernize-avoid-c-arrays)
