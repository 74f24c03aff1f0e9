// The simulator, through the C interface that it shares with CANN.

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <functional>
#include <thread>

#include "base/scalar.h"
#include "base/shape.h"
#include "devices/ascend/simulator/runtime.h"

namespace trivet::ascend::simulator {
namespace {

using Numbers = std::vector<double>;
constexpr double kLargestFloat = std::numeric_limits<float>::max();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

#define RUN(name, ...) run(aclnn##name##GetWorkspaceSize, aclnn##name, __VA_ARGS__)
#define EXPECT_OK(call) EXPECT_EQ(call, ACL_SUCCESS) << aclGetRecentErrMsg()

testing::AssertionResult failed(aclError status, aclError expected, std::string_view words) {
  const std::string message = status != ACL_SUCCESS ? aclGetRecentErrMsg() : "";
  if (status == expected && message.find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << status << ": " << message;
}
#define EXPECT_FAILS(call, status, words) EXPECT_TRUE(failed(call, status, words))
#define EXPECT_REFUSED(call, words) EXPECT_FAILS(call, ACLNN_ERR_PARAM_INVALID, words)

struct DeviceTensor {
  operator aclTensor*() const { return descriptor; }

  aclTensor* descriptor;
  void* data;
  DType dtype;
  int64_t count;
};

class Simulator : public testing::Test {
 protected:
  void SetUp() override { testing::internal::CaptureStderr(); }
  void TearDown() override {
    if (stream_ != nullptr) stop();
    if (!has_read_errors_) errors();
    unsetenv("TRIVET_SIMULATE");
    unsetenv("ASCEND_RT_VISIBLE_DEVICES");
  }

  std::string errors() {
    has_read_errors_ = true;
    return testing::internal::GetCapturedStderr();
  }

  static aclError boot(const char* chip) {
    power_cycle();
    setenv("TRIVET_SIMULATE", chip, 1);
    return aclInit(nullptr);
  }

  void start(const char* chip) {
    if (stream_ != nullptr) stop();
    EXPECT_OK(boot(chip));
    EXPECT_OK(aclnnInit(nullptr));
    EXPECT_OK(aclrtSetDevice(0));
    EXPECT_OK(aclrtCreateStream(&stream_));
    workspace_ = allocate(kWorkspaceBytes);
  }

  void release_all() {
    aclrtSynchronizeStream(stream_);
    for (const auto& release : std::exchange(releases_, {})) EXPECT_OK(release());
    EXPECT_OK(aclrtDestroyStream(std::exchange(stream_, nullptr)));
    EXPECT_OK(aclnnFinalize());
    EXPECT_OK(aclrtResetDevice(0));
  }

  void stop() {
    release_all();
    EXPECT_OK(aclFinalize());
  }

  template <class T, class Release>
  T* owned(T* handle, Release release) {
    releases_.emplace_back([=] { return release(handle); });
    return handle;
  }

  void* allocate(size_t bytes) {
    void* data = nullptr;
    EXPECT_OK(aclrtMalloc(&data, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    return owned(data, aclrtFree);
  }

  static aclTensor* describe(void* data, IntList sizes, aclDataType dtype = ACL_FLOAT) {
    const int64_t count = product(sizes);
    return aclCreateTensor(sizes.data(), sizes.size(), dtype, contiguous_strides(sizes).data(), 0,
                           sizes.size() == 4 ? ACL_FORMAT_NCHW : ACL_FORMAT_ND, &count, 1, data);
  }

  DeviceTensor tensor(IntList sizes, const Numbers& values = {}, aclDataType type = ACL_FLOAT) {
    const DType dtype = type == ACL_FLOAT     ? DType::kFloat32
                        : type == ACL_FLOAT16 ? DType::kFloat16
                        : type == ACL_BF16    ? DType::kBFloat16
                        : type == ACL_DOUBLE  ? DType::kFloat64
                        : type == ACL_INT32   ? DType::kInt32
                                              : DType::kInt64;
    std::vector<std::byte> bytes(product(sizes) * size_of(dtype));
    for (size_t i = 0; i < values.size(); ++i) {
      Scalar(values[i]).store(&bytes[i * size_of(dtype)], dtype);
    }
    void* data = allocate(bytes.size());
    EXPECT_OK(
        aclrtMemcpy(data, bytes.size(), bytes.data(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE));
    return {owned(describe(data, sizes, type), aclDestroyTensor), data, dtype, product(sizes)};
  }

  aclIntArray* integers(IntList values) {
    return owned(aclCreateIntArray(values.data(), values.size()), aclDestroyIntArray);
  }

  template <class FirstPhase, class SecondPhase, class... Parameters>
  aclError run(FirstPhase first, SecondPhase second, const Parameters&... parameters) {
    uint64_t bytes = 0;
    aclOpExecutor* executor = nullptr;
    const aclError status = first(parameters..., &bytes, &executor);
    return status != ACL_SUCCESS ? status : second(workspace_, bytes, executor, stream_);
  }

  static Numbers peek(const DeviceTensor& tensor) {
    std::vector<std::byte> bytes(tensor.count * size_of(tensor.dtype));
    EXPECT_OK(aclrtMemcpy(bytes.data(), bytes.size(), tensor.data, bytes.size(),
                          ACL_MEMCPY_DEVICE_TO_HOST));
    Numbers values(tensor.count);
    for (int64_t i = 0; i < tensor.count; ++i) {
      values[i] = Scalar::load(&bytes[i * size_of(tensor.dtype)], tensor.dtype).to_double();
    }
    return values;
  }

  Numbers read(const DeviceTensor& tensor) {
    EXPECT_OK(aclrtSynchronizeStream(stream_));
    return peek(tensor);
  }

  bool take_overflow() {
    const DeviceTensor status = tensor({8}, {}, ACL_INT64);
    EXPECT_OK(aclrtGetOverflowStatus(status.data, 64, stream_));
    EXPECT_OK(aclrtResetOverflowStatus(stream_));
    return read(status) != Numbers(8);
  }

  static constexpr size_t kWorkspaceBytes = 4096;
  aclrtStream stream_ = nullptr;
  void* workspace_ = nullptr;

 private:
  std::vector<std::function<aclError()>> releases_;
  bool has_read_errors_ = false;
};

TEST_F(Simulator, SaysOnceThatItIsOne) {
  start("Ascend910B4");
  EXPECT_STREQ(aclrtGetSocName(), "Ascend910B4");
  EXPECT_EQ(aclInit(nullptr), ACL_ERROR_REPEAT_INITIALIZE);
  EXPECT_OK(aclrtSetDevice(7));
  EXPECT_OK(aclrtResetDevice(7));
  EXPECT_FAILS(aclrtSetDevice(8), kInvalidDevice, "[0, 8)");
  EXPECT_OK(aclrtSetDevice(0));
  EXPECT_OK(aclrtResetDevice(0));
  stop();
  const std::string text = errors();
  EXPECT_NE(text.find("simulation of the Ascend910B4"), std::string::npos);
  EXPECT_EQ(text.find('\n'), text.size() - 1);
}

TEST_F(Simulator, NamesItsChips) {
  EXPECT_FAILS(boot("Ascend910"), kInvalidParameter, "Ascend910A, Ascend910B4, Ascend310P3");
}

TEST_F(Simulator, ReadsVisibleDevicesUpToTheFirstMistake) {
  for (const auto& [list, expected] : std::initializer_list<std::pair<const char*, uint32_t>>{
           {"", 0}, {"5", 1}, {"0,3,7", 3}, {"0,1,", 2}, {"0, 1", 1}, {"2,1", 1}, {"1,8,9", 1}}) {
    setenv("ASCEND_RT_VISIBLE_DEVICES", list, 1);
    uint32_t count = 0;
    EXPECT_OK(boot("Ascend910A"));
    EXPECT_OK(aclrtGetDeviceCount(&count));
    EXPECT_EQ(count, expected) << list;
  }
}

TEST_F(Simulator, RunsNothingUntilTheHostWaits) {
  start("Ascend910B4");
  const DeviceTensor x = tensor({2}, {1, 2});
  aclrtEvent event = nullptr;
  aclrtEventRecordedStatus status{};
  EXPECT_OK(aclrtCreateEventWithFlag(&event, ACL_EVENT_TIME_LINE));
  owned(event, aclrtDestroyEvent);
  EXPECT_OK(RUN(Neg, x, x));
  EXPECT_OK(aclrtRecordEvent(event, stream_));
  EXPECT_OK(RUN(Mul, x, x, x));
  EXPECT_EQ(peek(x), Numbers({1, 2}));
  EXPECT_OK(aclrtQueryEventStatus(event, &status));
  EXPECT_EQ(status, ACL_EVENT_RECORDED_STATUS_NOT_READY);
  while (status == ACL_EVENT_RECORDED_STATUS_NOT_READY) aclrtQueryEventStatus(event, &status);
  EXPECT_EQ(peek(x), Numbers({-1, -2}));
  EXPECT_EQ(read(x), Numbers({1, 4}));
}

TEST_F(Simulator, KeepsALongQueueInOrder) {
  start("Ascend910A");
  const DeviceTensor total = tensor({1});
  const DeviceTensor one = tensor({1}, {1});
  double two = 2;
  const aclScalar* alpha = owned(aclCreateScalar(&two, ACL_DOUBLE), aclDestroyScalar);
  for (int step = 0; step < 1000; ++step) EXPECT_OK(RUN(Add, total, one, alpha, total));
  EXPECT_EQ(read(total), Numbers{2000});
}

TEST_F(Simulator, KeepsTheHostOutOfItsMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  errors();  // a death test captures them itself
  start("Ascend910B4");
  const volatile char* byte = static_cast<char*>(allocate(64));
  EXPECT_DEATH(static_cast<void>(*byte), "");
}

TEST_F(Simulator, HasTheMemoryOfItsChip) {
  start("Ascend910B4");
  size_t free = 0;
  size_t total = 0;
  EXPECT_OK(aclrtGetMemInfo(ACL_HBM_MEM, &free, &total));
  EXPECT_EQ(total, size_t{32} << 30);
  EXPECT_EQ(free, total - kWorkspaceBytes);
  void* data = nullptr;
  EXPECT_EQ(aclrtMalloc(&data, free + 1, ACL_MEM_MALLOC_HUGE_FIRST),
            ACL_ERROR_RT_MEMORY_ALLOCATION);
}

TEST_F(Simulator, ReservedAddressesWorkOnlyWhileMapped) {
  start("Ascend910B4");
  constexpr size_t kPage = 2 << 20;
  const aclrtPhysicalMemProp kind{.memAttr = ACL_HBM_MEM_HUGE,
                                  .location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};
  void* range = nullptr;
  aclrtDrvMemHandle memory = nullptr;
  const auto write_at = [&](size_t offset) {
    return aclrtMemcpy(static_cast<char*>(range) + offset, 2, "ab", 2, ACL_MEMCPY_HOST_TO_DEVICE);
  };
  EXPECT_OK(aclrtReserveMemAddress(&range, 2 * kPage, 0, nullptr, 1));
  EXPECT_OK(aclrtMallocPhysical(&memory, kPage, &kind, 0));
  EXPECT_OK(aclrtMapMem(range, kPage, 0, memory, 0));
  EXPECT_OK(write_at(kPage - 2));
  EXPECT_EQ(write_at(kPage - 1), kInvalidParameter);
  EXPECT_EQ(aclrtFreePhysical(memory), kInvalidParameter);
  EXPECT_EQ(aclrtReleaseMemAddress(range), kInvalidParameter);
  EXPECT_OK(aclrtUnmapMem(range));
  EXPECT_EQ(write_at(0), kInvalidParameter);
  EXPECT_OK(aclrtFreePhysical(memory));
  EXPECT_OK(aclrtReleaseMemAddress(range));
}

TEST_F(Simulator, JoinsAtMost63Pieces) {
  start("Ascend910A");
  const DeviceTensor piece = tensor({1}, {7});
  const auto join_into = [&](const DeviceTensor& out) {
    std::vector<const aclTensor*> pieces(out.count);
    for (const aclTensor*& each : pieces) each = describe(piece.data, {1});
    return RUN(Cat, owned(aclCreateTensorList(pieces.data(), out.count), aclDestroyTensorList), 0,
               out);
  };
  const DeviceTensor joined = tensor({63});
  EXPECT_OK(join_into(joined));
  EXPECT_EQ(read(joined), Numbers(63, 7));
  EXPECT_REFUSED(join_into(tensor({64})), "[1, 63], got 64");
}

TEST_F(Simulator, RefusesWhatTheChipLacks) {
  for (const std::string_view name : {"Ascend910A", "Ascend910B4", "Ascend310P3"}) {
    start(std::string(name).c_str());
    const auto negate = [&](const DeviceTensor& x) { return RUN(Neg, x, x); };
    EXPECT_OK(negate(tensor(Shape(8, 1))));
    EXPECT_REFUSED(negate(tensor(Shape(9, 1))), "at most 8 dims");
    EXPECT_REFUSED(negate(tensor({1}, {}, ACL_DOUBLE)), "no float64");
    EXPECT_OK(RUN(InplaceCopy, tensor({1}), tensor({1}, {}, ACL_DOUBLE)));

    const aclError expected = name == "Ascend910B4" ? ACL_SUCCESS : ACLNN_ERR_PARAM_INVALID;
    const DeviceTensor matrix = tensor({1, 1, 1});
    const aclIntArray* ones = integers({1, 1});
    EXPECT_EQ(negate(tensor({1}, {}, ACL_BF16)), expected);
    EXPECT_EQ(RUN(BatchMatMul, matrix, matrix, tensor({1, 1, 1}), ACL_CUBE_KEEP_DTYPE), expected);
    EXPECT_EQ(RUN(MaxPool2dWithIndices, tensor({1, 1, 1, 1}), ones, ones, integers({0, 0}), ones,
                  false, tensor({1, 1, 1, 1}), tensor({1, 1, 1, 1}, {}, ACL_INT32)),
              expected);
  }
}

TEST_F(Simulator, RoundsTheInputsOfProductsButNotTheirSums) {
  constexpr double kFine = 1 + 0x1p-12;
  const auto dot = [&](const char* name, int8_t math_type, double large) {
    start(name);
    const DeviceTensor out = tensor({1, 1, 1});
    EXPECT_OK(RUN(BatchMatMul, tensor({1, 1, 2}, {kFine, large}), tensor({1, 2, 1}, {1024, 1}), out,
                  math_type));
    return read(out)[0];
  };
  EXPECT_EQ(dot("Ascend910B4", ACL_CUBE_KEEP_DTYPE, 0x1p17), 1024.25 + 0x1p17);
  EXPECT_EQ(dot("Ascend910B4", ACL_CUBE_USE_HF32, 0x1p17), 1024 + 0x1p17);
  EXPECT_EQ(dot("Ascend910B4", ACL_CUBE_USE_FP16, 0x1p17), kInfinity);
  EXPECT_EQ(dot("Ascend310P3", ACL_CUBE_ALLOW_FP32_DOWN_PRECISION, 0x1p-4), 1024 + 0x1p-4);
  EXPECT_FALSE(take_overflow());
  EXPECT_EQ(dot("Ascend910A", ACL_CUBE_ALLOW_FP32_DOWN_PRECISION, 0x1p17), 1024 + 65504);
  EXPECT_TRUE(take_overflow());
}

TEST_F(Simulator, ConvolvesInFloat16WithinItsLimits) {
  start("Ascend910A");
  const DeviceTensor image = tensor({1, 1, 1, 3}, {1 + 0x1p-12, 2, 3});
  const DeviceTensor weight = tensor({1, 1, 1, 2}, {1, 10});
  const DeviceTensor out = tensor({1, 1, 1, 2});
  const aclIntArray* zeros = integers({0, 0});
  const aclIntArray* ones = integers({1, 1});
  constexpr int8_t kMath = ACL_CUBE_ALLOW_FP32_DOWN_PRECISION;
  const auto convolve = [&](IntList stride) {
    return RUN(Convolution, image, weight, nullptr, integers(stride), zeros, ones, false, zeros, 1,
               out, kMath);
  };
  EXPECT_OK(convolve({63, 1}));
  EXPECT_EQ(read(out), Numbers({21, 32}));
  EXPECT_REFUSED(convolve({64, 1}), "stride must be in [1, 63]");
  EXPECT_REFUSED(convolve({1, 2}), "output must have sizes [1, 1, 1, 1]");

  constexpr std::array kOnlyTheWeight{false, true, false};
  EXPECT_OK(RUN(ConvolutionBackward, out, image, weight, nullptr, ones, zeros, ones, false, zeros,
                1, owned(aclCreateBoolArray(kOnlyTheWeight.data(), 3), aclDestroyBoolArray), kMath,
                nullptr, weight, nullptr));
  EXPECT_EQ(read(weight), Numbers({21 + 2 * 32, 2 * 21 + 3 * 32}));
}

TEST_F(Simulator, SaturatesAndSaysSo) {
  start("Ascend910A");
  const DeviceTensor x = tensor({4}, {1, -1, 0, -kInfinity});
  EXPECT_OK(RUN(Div, x, tensor({4}, {0, 0, 0, 1}), x));
  EXPECT_EQ(read(x), Numbers({kLargestFloat, -kLargestFloat, 0, -kInfinity}));
  EXPECT_TRUE(take_overflow());
  EXPECT_OK(RUN(Neg, x, x));
  EXPECT_FALSE(take_overflow());

  const DeviceTensor halves = tensor({2}, {}, ACL_FLOAT16);
  EXPECT_OK(RUN(InplaceCopy, halves, tensor({2}, {1e5, 1e4})));
  EXPECT_EQ(read(halves), Numbers({65504, 1e4}));
  EXPECT_TRUE(take_overflow());
  const DeviceTensor sum = tensor({}, {}, ACL_FLOAT16);
  EXPECT_OK(RUN(ReduceSum, halves, integers({0}), false, ACL_FLOAT16, sum));
  EXPECT_EQ(read(sum), Numbers{65504});
  EXPECT_TRUE(take_overflow());
}

TEST_F(Simulator, GivesInfinitiesOnThe910B) {
  start("Ascend910B4");
  const DeviceTensor x = tensor({2}, {0, -1});
  EXPECT_OK(RUN(Log, x, x));
  EXPECT_EQ(read(x)[0], -kInfinity);
  EXPECT_TRUE(std::isnan(read(x)[1]));
  EXPECT_FALSE(take_overflow());
}

TEST_F(Simulator, WorksAlongAnyDim) {
  start("Ascend910B4");
  const DeviceTensor x = tensor({2, 3}, {4, 2, 6, 1, 5, 3});
  const DeviceTensor out = tensor({2, 3});
  const DeviceTensor row = tensor({3});
  const DeviceTensor winners = tensor({3}, {}, ACL_INT64);
  const DeviceTensor order = tensor({2, 3}, {}, ACL_INT64);
  EXPECT_OK(RUN(MaxDim, x, 0, false, row, winners));
  EXPECT_EQ(read(row), Numbers({4, 5, 6}));
  EXPECT_EQ(read(winners), Numbers({0, 1, 0}));
  EXPECT_OK(RUN(Cumsum, x, 0, ACL_FLOAT, out));
  EXPECT_EQ(read(out), Numbers({4, 2, 6, 5, 7, 9}));
  EXPECT_OK(RUN(IndexSelect, x, -1, winners, out));
  EXPECT_EQ(read(out), Numbers({4, 2, 4, 1, 5, 1}));
  EXPECT_OK(RUN(Sort, x, true, 0, false, out, order));
  EXPECT_EQ(read(out), Numbers({1, 2, 3, 4, 5, 6}));
  EXPECT_OK(RUN(InplaceScatter, x, 0, order, out, 1));
  EXPECT_EQ(read(x), Numbers({8, 4, 12, 2, 10, 6}));
}

TEST_F(Simulator, FaultsLateOnABadIndexButNotOnADivisionByZero) {
  start("Ascend910B4");
  const DeviceTensor two = tensor({1}, {2}, ACL_INT64);
  const DeviceTensor zero = tensor({1}, {0}, ACL_INT64);
  EXPECT_OK(RUN(FloorDivide, two, zero, zero));
  EXPECT_OK(aclrtSynchronizeStream(stream_));
  EXPECT_OK(RUN(IndexSelect, tensor({2}), 0, two, tensor({1})));
  EXPECT_FAILS(aclrtSynchronizeStream(stream_), kCoreFault, "aclnnIndexSelect");
}

TEST_F(Simulator, CatchesAnEarlyOrRepeatedFree) {
  start("Ascend910B4");
  void* data = nullptr;
  EXPECT_OK(aclrtMalloc(&data, 4, ACL_MEM_MALLOC_HUGE_FIRST));
  aclTensor* x = owned(describe(data, {1}), aclDestroyTensor);
  EXPECT_OK(RUN(Neg, x, x));
  EXPECT_FAILS(aclrtFree(data), kInvalidParameter, "queued work still uses");
  EXPECT_FAILS(aclrtDestroyStream(stream_), kInvalidParameter, "queued work");
  EXPECT_OK(aclrtSynchronizeStream(stream_));
  EXPECT_OK(aclrtFree(data));
  EXPECT_FAILS(aclrtFree(data), kInvalidParameter, "not allocated");
  EXPECT_FAILS(RUN(Neg, x, x), kInvalidParameter, "not allocated");
  EXPECT_NE(errors().find("misuse of aclrtFree: queued work"), std::string::npos);
}

TEST_F(Simulator, CatchesOtherMisuse) {
  start("Ascend910B4");
  const DeviceTensor x = tensor({2});
  aclTensor* too_long = owned(describe(x.data, {3}), aclDestroyTensor);
  EXPECT_FAILS(RUN(Neg, too_long, too_long), kInvalidParameter, "overrun");

  uint64_t bytes = 0;
  aclOpExecutor* executor = nullptr;
  EXPECT_OK(aclnnNegGetWorkspaceSize(x, x, &bytes, &executor));
  EXPECT_OK(aclnnNeg(nullptr, bytes, executor, stream_));
  EXPECT_FAILS(aclnnNeg(nullptr, bytes, executor, stream_), kInvalidParameter, "destroyed");
  EXPECT_OK(aclnnCumsumGetWorkspaceSize(x, 0, ACL_FLOAT, tensor({2}), &bytes, &executor));
  EXPECT_FAILS(aclnnCumsum(nullptr, 0, executor, stream_), kInvalidParameter, "workspace");

  const aclTensor* member = describe(x.data, {2});
  EXPECT_OK(aclDestroyTensorList(aclCreateTensorList(&member, 1)));
  EXPECT_FAILS(aclDestroyTensor(member), kInvalidParameter, "destroyed");

  std::thread([&] { EXPECT_EQ(aclrtSynchronizeStream(stream_), kNoContext); }).join();
}

TEST_F(Simulator, CatchesLeaksAndCallsAfterTheEnd) {
  start("Ascend910B4");
  void* data = nullptr;
  EXPECT_OK(aclrtMalloc(&data, 4, ACL_MEM_MALLOC_HUGE_FIRST));
  const aclTensor* x = describe(data, {1});
  release_all();
  EXPECT_FAILS(aclFinalize(), kInternalError, "never released: allocation (1), tensor (1)");
  EXPECT_FAILS(aclrtFree(data), kUninitialized, "after aclFinalize");
  EXPECT_FAILS(aclDestroyTensor(x), kUninitialized, "after aclFinalize");
  EXPECT_FAILS(aclInit(nullptr), kUninitialized, "after aclFinalize");
  EXPECT_EQ(aclFinalize(), kRepeatedFinalize);
  EXPECT_NE(errors().find("misuse of aclrtFree: called after aclFinalize"), std::string::npos);
}

}  // namespace
}  // namespace trivet::ascend::simulator
