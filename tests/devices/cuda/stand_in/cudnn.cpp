// The real cuDNN checks every descriptor, chooses engines and makes plans, which it can do for a
// GPU that is only described to it. In place of running a plan, this interprets its graph.

#include <cudnn.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <deque>
#include <map>
#include <memory>

#include "devices/cuda/stand_in/stand_in.h"

#define CUDNN(name) REAL(REAL_CUDNN, name)

namespace stand_in {
namespace {

using Numbers = std::vector<int64_t>;
using Name = cudnnBackendAttributeName_t;

// All that a descriptor has been told.
struct Record {
  int64_t number(Name name) const { return numbers.contains(name) ? numbers.at(name)[0] : 0; }
  const Record& part(Name name) const { return *parts.at(name)[0]; }

  cudnnBackendDescriptorType_t type;
  std::map<Name, Numbers> numbers;
  std::map<Name, std::vector<std::shared_ptr<Record>>> parts;
  bool uses_tensor_cores = false;  // these two are of a plan
  bool is_unloaded = false;
};
auto& records = *new std::map<void*, std::shared_ptr<Record>>;

cudnnBackendDescriptor_t described_gpu() {
  static void* const kGpu = [] {
    dlopen(DRIVER_STUB, RTLD_LAZY);  // an engine that compiles its kernel wants some driver
    const int capability = setting("STAND_IN_CAPABILITY", 80);
    const std::string version = std::to_string(10 * capability);
    const std::string json =
        R"({"deviceName": "Stand-in", "deviceVer": )" + version + R"(, "oldDeviceVer": )" +
        version + R"(, "maxSharedMemoryPerBlockOptin": )" +
        (capability >= 90 ? "232448" : "166912") + R"(, "driverVer": 13000, "cudaDeviceId": 0,
        "totalGlobalMem": 42949672960, "maxGridSize": [2147483647, 65535, 65535],
        "maxBlockSize": [1024, 1024, 64], "regsPerBlock": 65536, "multiProcessorCount": 108,
        "warpSize": 32, "maxSharedMemoryPerBlock": 49152, "reservedSharedMemoryPerBlock": 1024,
        "maxRegistersPerSM": 65536, "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024,
        "maxThreadsPerSM": 2048, "pciDeviceId": 0, "isTccDriver": 0, "supportCoopLaunch": 1,
        "smClockRateKHz": 1410000, "memClockRateKHz": 1215000, "l2CacheSize": 41943040})";
    void* gpu = nullptr;
    CUDNN(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &gpu);
    CUDNN(cudnnBackendSetAttribute)(gpu, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                    std::ssize(json), json.c_str());
    require(CUDNN(cudnnBackendFinalize)(gpu) == CUDNN_STATUS_SUCCESS, "cuDNN must take the GPU");
    return gpu;
  }();
  return kGpu;
}

size_t size_of(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN) return 1;
  const bool is_wide =
      type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE || type == CUDNN_TYPE_VOID_PTR;
  return is_wide ? 8 : 4;
}

void for_each_index(const Numbers& sizes, const std::function<void(const Numbers&)>& visit) {
  Numbers index(sizes.size());
  for (size_t dim = 0; dim < sizes.size();) {
    visit(index);
    for (dim = 0; dim < sizes.size() && ++index[dim] == sizes[dim]; ++dim) index[dim] = 0;
  }
}

struct Tensor {
  // It broadcasts.
  int64_t offset(const Numbers& index) const {
    int64_t sum = 0;
    for (size_t dim = 0; dim < sizes.size(); ++dim) sum += index[dim] % sizes[dim] * strides[dim];
    return sum;
  }
  int64_t span() const {
    Numbers last = sizes;
    for (int64_t& size : last) --size;
    return offset(last) + 1;
  }
  double per_channel() const { return static_cast<double>(sizes[0] * sizes[2] * sizes[3]); }
  double operator()(const Numbers& index) const { return load(data, offset(index), type); }
  void fill(const std::function<double(const Numbers&)>& value_at) const {
    for_each_index(sizes, [&](const Numbers& at) { store(value_at(at), data, offset(at), type); });
  }

  Numbers sizes;
  Numbers strides;
  cudaDataType type;
  void* data = nullptr;
};

Tensor tensor_of(const Record& record) {
  static const std::map<int64_t, cudaDataType> kTypes{{CUDNN_DATA_HALF, CUDA_R_16F},
                                                      {CUDNN_DATA_BFLOAT16, CUDA_R_16BF},
                                                      {CUDNN_DATA_DOUBLE, CUDA_R_64F}};
  const auto type = kTypes.find(record.number(CUDNN_ATTR_TENSOR_DATA_TYPE));
  return {record.numbers.at(CUDNN_ATTR_TENSOR_DIMENSIONS),
          record.numbers.at(CUDNN_ATTR_TENSOR_STRIDES),
          type != kTypes.end() ? type->second : CUDA_R_32F};
}

// The mean of a term over each channel of an image.
std::vector<double> channel_means(const Tensor& image,
                                  const std::function<double(const Numbers&)>& term) {
  std::vector<double> means(image.sizes[1]);
  for_each_index(image.sizes,
                 [&](const Numbers& at) { means[at[1]] += term(at) / image.per_channel(); });
  return means;
}

// One run of a graph.
class Interpreter {
 public:
  Interpreter(std::map<int64_t, void*> memory, bool uses_tensor_cores)
      : memory_(std::move(memory)), uses_tensor_cores_(uses_tensor_cores) {}

  void run(const Record& operation) {
    operation_ = &operation;
    switch (operation.type) {
      case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return pointwise();
      case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: return reduce();
      case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: return matmul();
      case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR: return view();
      case CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR: return batch_norm();
      case CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR: return batch_norm_gradient();
      case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
        return convolve(
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, 2,
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
             CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y});
      case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
        return convolve(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, 0,
                        {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY});
      default:
        return convolve(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, 1,
                        {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY});
    }
  }

 private:
  Tensor tensor(Name role) {
    const Record& record = operation_->part(role);
    Tensor result = tensor_of(record);
    void*& data = memory_[record.number(CUDNN_ATTR_TENSOR_UNIQUE_ID)];
    if (record.number(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0) {
      if (data == nullptr) data = intermediates_.emplace_back(result.span()).data();
    } else if (record.number(CUDNN_ATTR_TENSOR_IS_BY_VALUE) == 0) {
      require_on_device(data, result.span() * stand_in::size_of(result.type));
      require(
          reinterpret_cast<intptr_t>(data) % record.number(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) == 0,
          "a tensor must be aligned as it was described");
    }
    result.data = data;
    return result;
  }

  void pointwise() {
    const Record& function = operation_->part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const Tensor x = tensor(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    const auto optional = [&](Name role) {
      return operation_->parts.contains(role) ? tensor(role) : x;
    };
    const Tensor b = optional(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    const Tensor condition = optional(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    tensor(CUDNN_ATTR_OPERATION_POINTWISE_YDESC).fill([&](const Numbers& at) -> double {
      switch (function.number(CUDNN_ATTR_POINTWISE_MODE)) {
        case CUDNN_POINTWISE_ADD: return x(at) + b(at);
        case CUDNN_POINTWISE_SUB: return x(at) - b(at);
        case CUDNN_POINTWISE_MUL: return x(at) * b(at);
        case CUDNN_POINTWISE_DIV: return x(at) / b(at);
        case CUDNN_POINTWISE_EXP: return std::exp(x(at));
        case CUDNN_POINTWISE_LOG: return std::log(x(at));
        case CUDNN_POINTWISE_CMP_GE: return x(at) >= b(at) ? 1 : 0;
        case CUDNN_POINTWISE_BINARY_SELECT: return condition(at) != 0 ? x(at) : b(at);
        case CUDNN_POINTWISE_GEN_INDEX:
          return static_cast<double>(at[function.number(CUDNN_ATTR_POINTWISE_AXIS)]);
        case CUDNN_POINTWISE_IDENTITY: return x(at);
        default: return NAN;
      }
    });
  }

  void reduce() {
    const bool adds = operation_->part(CUDNN_ATTR_OPERATION_REDUCTION_DESC)
                          .number(CUDNN_ATTR_REDUCTION_OPERATOR) == CUDNN_REDUCE_TENSOR_ADD;
    const Tensor x = tensor(CUDNN_ATTR_OPERATION_REDUCTION_XDESC);
    tensor(CUDNN_ATTR_OPERATION_REDUCTION_YDESC).fill([&](Numbers at) {
      double total = x(at);
      while (++at[3] < x.sizes[3]) total = adds ? total + x(at) : std::max(total, x(at));
      return total;
    });
  }

  void matmul() {
    const Tensor a = tensor(CUDNN_ATTR_OPERATION_MATMUL_ADESC);
    const Tensor b = tensor(CUDNN_ATTR_OPERATION_MATMUL_BDESC);
    tensor(CUDNN_ATTR_OPERATION_MATMUL_CDESC).fill([&](const Numbers& at) {
      double sum = 0;
      Numbers in_a = at;
      Numbers in_b = at;
      for (in_a[3] = in_b[2] = 0; in_a[3] < a.sizes[3]; in_b[2] = ++in_a[3]) {
        sum += a(in_a) * b(in_b);
      }
      return sum;
    });
  }

  // The same elements under other strides.
  void view() {
    Tensor source = tensor(CUDNN_ATTR_OPERATION_RESHAPE_XDESC);
    const Tensor result = tensor(CUDNN_ATTR_OPERATION_RESHAPE_YDESC);
    source.sizes = result.sizes;
    source.strides = result.strides;
    result.fill(source);
  }

  void batch_norm() {
    require(operation_->number(CUDNN_ATTR_OPERATION_NORM_FWD_MODE) == CUDNN_BATCH_NORM &&
                operation_->number(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE) == CUDNN_NORM_FWD_TRAINING,
            "the only norm is batch norm in training");
    const Tensor x = tensor(CUDNN_ATTR_OPERATION_NORM_FWD_XDESC);
    const Tensor scale = tensor(CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC);
    const Tensor bias = tensor(CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC);
    const Tensor epsilon = tensor(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC);
    const Tensor mean = tensor(CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC);
    const Tensor inverse_std = tensor(CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC);
    const auto means = channel_means(x, x);
    const auto variances =
        channel_means(x, [&](const Numbers& at) { return std::pow(x(at) - means[at[1]], 2); });
    mean.fill([&](const Numbers& at) { return means[at[1]]; });
    inverse_std.fill(
        [&](const Numbers& at) { return 1 / std::sqrt(variances[at[1]] + epsilon(at)); });
    tensor(CUDNN_ATTR_OPERATION_NORM_FWD_YDESC).fill([&](const Numbers& at) {
      return (x(at) - mean(at)) * inverse_std(at) * scale(at) + bias(at);
    });
  }

  void batch_norm_gradient() {
    require(operation_->number(CUDNN_ATTR_OPERATION_NORM_BWD_MODE) == CUDNN_BATCH_NORM,
            "the only norm is batch norm");
    const Tensor x = tensor(CUDNN_ATTR_OPERATION_NORM_BWD_XDESC);
    const Tensor g = tensor(CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC);
    const Tensor scale = tensor(CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC);
    const Tensor mean = tensor(CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC);
    const Tensor inverse_std = tensor(CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC);
    const auto standard = [&](const Numbers& at) { return (x(at) - mean(at)) * inverse_std(at); };
    const auto of_bias = channel_means(x, g);
    const auto of_scale = channel_means(x, [&](const Numbers& at) { return g(at) * standard(at); });
    tensor(CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC).fill([&](const Numbers& at) {
      return of_bias[at[1]] * x.per_channel();
    });
    tensor(CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC).fill([&](const Numbers& at) {
      return of_scale[at[1]] * x.per_channel();
    });
    tensor(CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC).fill([&](const Numbers& at) {
      return scale(at) * inverse_std(at) *
             (g(at) - of_bias[at[1]] - standard(at) * of_scale[at[1]]);
    });
  }

  // Each product of an input's, a weight's and an output's element goes to the target among them.
  void convolve(Name window_role, int target, const std::array<Name, 3>& roles) {
    const auto& window = operation_->part(window_role).numbers;
    const std::array tensors{tensor(roles[0]), tensor(roles[1]), tensor(roles[2])};
    const auto& [x, w, y] = tensors;
    const bool rounds = uses_tensor_cores_ && x.type == CUDA_R_32F;
    const int64_t filters = w.sizes[0] / (x.sizes[1] / w.sizes[1]);
    const Numbers& strides = window.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
    const Numbers& dilations = window.at(CUDNN_ATTR_CONVOLUTION_DILATIONS);
    const Numbers& paddings = window.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
    std::vector<double> sums(tensors[target].span());
    Numbers taps = w.sizes;
    taps[0] = 1;
    for_each_index(y.sizes, [&](const Numbers& in_y) {
      std::array<Numbers, 3> at{in_y, in_y, in_y};
      for_each_index(taps, [&](const Numbers& tap) {
        at[1] = tap;
        at[1][0] = in_y[1];
        at[0][1] = in_y[1] / filters * w.sizes[1] + tap[1];
        for (size_t i = 2; i < tap.size(); ++i) {
          at[0][i] = in_y[i] * strides[i - 2] + tap[i] * dilations[i - 2] - paddings[i - 2];
          if (at[0][i] < 0 || at[0][i] >= x.sizes[i]) return;
        }
        double term = 1;
        for (int i = 0; i < 3; ++i) {
          if (i != target) term *= rounds ? as_tf32(tensors[i](at[i])) : tensors[i](at[i]);
        }
        sums[tensors[target].offset(at[target])] += term;
      });
    });
    tensors[target].fill([&](const Numbers& at) { return sums[tensors[target].offset(at)]; });
  }

  std::map<int64_t, void*> memory_;
  bool uses_tensor_cores_;
  std::deque<std::vector<double>> intermediates_;
  const Record* operation_ = nullptr;
};

bool uses_tensor_cores(cudnnBackendDescriptor_t configuration) {
  void* engine = nullptr;
  int64_t count = 0;
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
  CUDNN(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
  CUDNN(cudnnBackendGetAttribute)(configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
                                  CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine);
  CUDNN(cudnnBackendGetAttribute)(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                  CUDNN_TYPE_NUMERICAL_NOTE, notes.size(), &count, notes.data());
  CUDNN(cudnnBackendDestroyDescriptor)(engine);
  return std::count(notes.begin(), notes.begin() + count, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

struct cudnnContext {
  CUstream stream = nullptr;
};

extern "C" {

size_t cudnnGetVersion() { return CUDNN(cudnnGetVersion)(); }
const char* cudnnGetErrorString(cudnnStatus_t status) { return CUDNN(cudnnGetErrorString)(status); }
void cudnnGetLastErrorString(char* text, size_t size) {
  CUDNN(cudnnGetLastErrorString)(text, size);
}

cudnnStatus_t cudnnGetProperty(libraryPropertyType property, int* value) {
  return CUDNN(cudnnGetProperty)(property, value);
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  NOTE_CALL(cudnnStatus_t);
  if (is_full()) return CUDNN_STATUS_INTERNAL_ERROR;
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, CUstream stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, void** descriptor) {
  const cudnnStatus_t status = CUDNN(cudnnBackendCreateDescriptor)(type, descriptor);
  records[*descriptor] = std::make_shared<Record>(type);
  return status;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(void* descriptor) {
  require(records.erase(descriptor) == 1, "a descriptor must be destroyed once");
  return CUDNN(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t cudnnBackendSetAttribute(void* descriptor, Name name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  if (type == CUDNN_TYPE_HANDLE) return CUDNN_STATUS_SUCCESS;
  Record& record = *records.at(descriptor);
  for (int64_t i = 0; i < count; ++i) {
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      void* part = static_cast<void* const*>(values)[i];
      record.parts[name].push_back(records.at(part));
      if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
        record.uses_tensor_cores = uses_tensor_cores(part);
      }
    } else {
      std::memcpy(&record.numbers[name].emplace_back(),
                  static_cast<const char*>(values) + i * size_of(type), size_of(type));
    }
  }
  return CUDNN(cudnnBackendSetAttribute)(descriptor, name, type, count, values);
}

cudnnStatus_t cudnnBackendFinalize(void* descriptor) {
  static const std::map<cudnnBackendDescriptorType_t, Name> kTakeAGpu{
      {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP},
      {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP}};
  NOTE_CALL(cudnnStatus_t);
  if (setting("STAND_IN_NO_HEURISTICS", 0) != 0 &&
      records.at(descriptor)->number(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_A) {
    return CUDNN_STATUS_NOT_SUPPORTED;
  }
  if (const auto found = kTakeAGpu.find(records.at(descriptor)->type); found != kTakeAGpu.end()) {
    void* gpu = described_gpu();
    CUDNN(cudnnBackendSetAttribute)(descriptor, found->second, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                    &gpu);
  }
  const cudnnStatus_t status = CUDNN(cudnnBackendFinalize)(descriptor);
  // Such an engine has compiled its kernel, and could only not load it.
  records.at(descriptor)->is_unloaded = status == CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER;
  return records.at(descriptor)->is_unloaded ? CUDNN_STATUS_SUCCESS : status;
}

cudnnStatus_t cudnnBackendGetAttribute(void* descriptor, Name name,
                                       cudnnBackendAttributeType_t type, int64_t most,
                                       int64_t* count, void* values) {
  if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE && records.at(descriptor)->is_unloaded) {
    *static_cast<int64_t*>(values) = 0;
    return CUDNN_STATUS_SUCCESS;
  }
  for (int64_t i = 0; name == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < most; ++i) {
    records.at(static_cast<void**>(values)[i])->parts = records.at(descriptor)->parts;
  }
  return CUDNN(cudnnBackendGetAttribute)(descriptor, name, type, most, count, values);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, void* plan, void* arguments) {
  NOTE_CALL(cudnnStatus_t);
  if (has_faulted()) return CUDNN_STATUS_EXECUTION_FAILED;
  const Record& pack = *records.at(arguments);
  int64_t bytes = 0;
  int64_t count = 0;
  cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                           &count, &bytes);
  if (bytes > 0) {
    require_on_device(reinterpret_cast<void*>(pack.number(CUDNN_ATTR_VARIANT_PACK_WORKSPACE)),
                      bytes);
  }
  const Record& graph = records.at(plan)
                            ->part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)
                            .part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  const auto& operations = graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  std::map<int64_t, void*> memory;
  const Numbers& ids = pack.numbers.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  for (size_t i = 0; i < ids.size(); ++i) {
    memory[ids[i]] =
        reinterpret_cast<void*>(pack.numbers.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)[i]);
  }
  std::map<int64_t, float> by_value;  // read now, and not when the work runs
  for (const auto& operation : operations) {
    for (const auto& [role, parts] : operation->parts) {
      const int64_t id = parts[0]->number(CUDNN_ATTR_TENSOR_UNIQUE_ID);
      if (parts[0]->number(CUDNN_ATTR_TENSOR_IS_BY_VALUE) == 0) continue;
      by_value[id] = *static_cast<float*>(memory.at(id));
    }
  }
  if (setting("STAND_IN_IDLE", 0) != 0) return CUDNN_STATUS_SUCCESS;
  enqueue(handle->stream, [=, rounds = records.at(plan)->uses_tensor_cores]() mutable {
    for (auto& [id, value] : by_value) memory[id] = &value;
    Interpreter interpreter(memory, rounds);
    for (const auto& operation : operations) interpreter.run(*operation);
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // extern "C"
