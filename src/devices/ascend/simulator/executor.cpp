#include "devices/ascend/simulator/executor.h"

#include <cstring>

using namespace trivet;
using namespace trivet::ascend::simulator;

struct aclTensor final : Handle {
  static constexpr const char* kKind = "tensor";

  aclDataType dtype;
  aclFormat format;
  Shape sizes;
  Shape strides;
  int64_t offset;
  int64_t capacity;  // of the storage, in elements
  void* data;
};

struct aclTensorList final : Handle {
  static constexpr const char* kKind = "tensor list";

  std::vector<const aclTensor*> tensors;
};

struct aclScalar final : Handle {
  static constexpr const char* kKind = "scalar";

  Scalar value;
};

struct aclIntArray final : Handle {
  static constexpr const char* kKind = "array of integers";

  Shape values;
};

struct aclBoolArray final : Handle {
  static constexpr const char* kKind = "array of bools";

  std::vector<bool> values;
};

struct aclOpExecutor final : Handle {
  static constexpr const char* kKind = "executor";

  std::string_view name;
  Card& card = current_card();
  uint64_t workspace_bytes;
  std::vector<Ref<Block>> blocks;
  Work work;
};

namespace trivet::ascend::simulator {
namespace {

// No kernel here needs a workspace. Some ask for one and spoil it, so that a caller's handling of
// it is put to the test.
constexpr uint64_t kWorkspaceBytes = 256;
constexpr int kSpoiled = 0xFF;

template <class Descriptor, class Fill>
Descriptor* describe(const char* function, const Fill& fill) {
  Descriptor* created = nullptr;
  enter(function, [&] {
    auto descriptor = std::make_unique<Descriptor>();
    fill(*descriptor);
    created = create(std::move(descriptor));
  });
  return created;
}

template <class Descriptor>
aclError destroy(const char* function, const Descriptor* descriptor) {
  return enter(function, [&] { destroy_handle(descriptor, Descriptor::kKind); });
}

}  // namespace

DType Arguments::dtype(aclDataType dtype) {
  switch (dtype) {
    case ACL_BOOL: return DType::kBool;
    case ACL_UINT8: return DType::kUInt8;
    case ACL_INT8: return DType::kInt8;
    case ACL_INT16: return DType::kInt16;
    case ACL_INT32: return DType::kInt32;
    case ACL_INT64: return DType::kInt64;
    case ACL_FLOAT16: return DType::kFloat16;
    case ACL_FLOAT: return DType::kFloat32;
    case ACL_DOUBLE: return DType::kFloat64;
    case ACL_BF16:
      TRIVET_CHECK(chip().has_bfloat16, "the {} has no bfloat16", chip().name);
      return DType::kBFloat16;
    default:
      fail(ErrorKind::kType, "the {} has no data type {}", chip().name, static_cast<int>(dtype));
  }
}

Operand Arguments::input(const aclTensor* handle) {
  const auto& tensor = find<aclTensor>(handle);
  Operand operand{nullptr, dtype(tensor.dtype), 0, tensor.sizes, tensor.strides};
  TRIVET_CHECK(operand.rank() <= kHighestRank, "a tensor has at most {} dims, got {}", kHighestRank,
               operand.sizes);
  const int64_t count = checked_product(operand.sizes);
  TRIVET_CHECK(count <= kMostElements, "a tensor has at most {} elements, got {}", kMostElements,
               operand.sizes);
  const int64_t span = checked_span(operand.sizes, operand.strides);
  if (count == 0) {
    TRIVET_CHECK(takes_empty_tensors, "a tensor must not be empty, got {}", operand.sizes);
    return operand;
  }

  TRIVET_REQUIRE(tensor.offset >= 0 && span <= tensor.capacity - tensor.offset, kInvalidParameter,
                 "sizes {} with strides {} and offset {} overrun a storage of {} elements",
                 operand.sizes, operand.strides, tensor.offset, tensor.capacity);
  const int64_t element_size = size_of(operand.dtype);
  const int64_t bytes = checked_product({tensor.capacity, element_size});
  const Location location = locate(tensor.data, bytes);
  TRIVET_REQUIRE(location.offset % element_size == 0, kInvalidParameter, "{} is not aligned for {}",
                 tensor.data, operand.dtype);
  operand.storage = Ref<Storage>::make(location.contents(), bytes, location.block);
  operand.offset = tensor.offset;
  blocks.push_back(location.block);
  return operand;
}

Operand Arguments::output(const aclTensor* tensor) {
  Operand operand = input(tensor);
  TRIVET_CHECK(operand.numel() == 0 || !operand.repeats_elements(),
               "an output must not repeat elements, got sizes {} with strides {}", operand.sizes,
               operand.strides);
  return operand;
}

std::vector<Operand> Arguments::inputs(const aclTensorList* list) {
  const std::vector<const aclTensor*>& tensors = find<aclTensorList>(list).tensors;
  TRIVET_CHECK(!tensors.empty() && std::ssize(tensors) <= kMostPieces,
               "the number of tensors must be in [1, {}], got {}", kMostPieces, tensors.size());
  std::vector<Operand> operands;
  operands.reserve(tensors.size());
  for (const aclTensor* tensor : tensors) operands.push_back(input(tensor));
  return operands;
}

aclFormat Arguments::format(const aclTensor* tensor) { return find<aclTensor>(tensor).format; }
Scalar Arguments::scalar(const aclScalar* scalar) { return find<aclScalar>(scalar).value; }
Shape Arguments::integers(const aclIntArray* array) { return find<aclIntArray>(array).values; }
std::vector<bool> Arguments::flags(const aclBoolArray* array) {
  return find<aclBoolArray>(array).values;
}

aclError first_phase(const char* name, uint64_t* workspace_bytes, aclOpExecutor** handle,
                     FunctionRef<Work(Arguments&)> prepare) {
  return enter(name, [&] {
    require_operators();
    auto executor = std::make_unique<aclOpExecutor>();
    Arguments arguments;
    executor->name = name;
    executor->work = prepare(arguments);
    executor->blocks = std::move(arguments.blocks);
    *workspace_bytes = executor->workspace_bytes = arguments.needs_workspace ? kWorkspaceBytes : 0;
    *handle = create(std::move(executor));
  });
}

aclError second_phase(const char* name, void* workspace, uint64_t workspace_bytes,
                      aclOpExecutor* handle, aclrtStream stream_handle) {
  return enter(name, [&] {
    require_operators();
    aclOpExecutor executor = std::move(find<aclOpExecutor>(handle));
    destroy_handle(handle, aclOpExecutor::kKind);  // it serves one call, even one that fails
    Stream& stream = stream_of(stream_handle);
    TRIVET_REQUIRE(executor.name == name, kInvalidParameter, "the executor is for {}",
                   executor.name);
    TRIVET_REQUIRE(&executor.card == &current_card(), kWrongContext,
                   "the executor belongs to another context");
    for (const Ref<Block>& block : executor.blocks) {
      TRIVET_REQUIRE(!block->is_freed, kInvalidParameter, "an operand's memory has been freed");
    }
    TRIVET_REQUIRE(workspace_bytes >= executor.workspace_bytes, kInvalidParameter,
                   "the workspace needs {} bytes, got {}", executor.workspace_bytes,
                   workspace_bytes);
    std::byte* scratch = nullptr;
    if (executor.workspace_bytes > 0) {
      const Location location = locate(workspace, workspace_bytes);
      scratch = location.contents();
      executor.blocks.push_back(location.block);
    }
    auto run = [work = std::move(executor.work), scratch,
                arithmetic = Arithmetic(chip().saturates, executor.card.has_overflowed)] {
      if (scratch != nullptr) std::memset(scratch, kSpoiled, kWorkspaceBytes);
      work(arithmetic);
    };
    stream.enqueue({name, std::move(run), std::move(executor.blocks)});
  });
}

}  // namespace trivet::ascend::simulator

aclTensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType dtype,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storage_sizes, uint64_t storage_rank, void* data) {
  return describe<aclTensor>(__func__, [&](aclTensor& tensor) {
    tensor.dtype = dtype;
    tensor.format = format;
    tensor.sizes = IntList(sizes, rank);
    tensor.strides = IntList(strides, rank);
    tensor.offset = offset;
    tensor.capacity = checked_product(IntList(storage_sizes, storage_rank));
    tensor.data = data;
  });
}

aclScalar* aclCreateScalar(void* value, aclDataType dtype) {
  return describe<aclScalar>(__func__, [&](aclScalar& scalar) {
    scalar.value = Scalar::load(value, Arguments::dtype(dtype));
  });
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count) {
  return describe<aclIntArray>(__func__,
                               [&](aclIntArray& array) { array.values = IntList(values, count); });
}

aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count) {
  return describe<aclBoolArray>(
      __func__, [&](aclBoolArray& array) { array.values.assign(values, values + count); });
}

aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count) {
  return describe<aclTensorList>(
      __func__, [&](aclTensorList& list) { list.tensors.assign(tensors, tensors + count); });
}

aclError aclDestroyTensor(const aclTensor* tensor) { return destroy(__func__, tensor); }
aclError aclDestroyScalar(const aclScalar* scalar) { return destroy(__func__, scalar); }
aclError aclDestroyIntArray(const aclIntArray* array) { return destroy(__func__, array); }
aclError aclDestroyBoolArray(const aclBoolArray* array) { return destroy(__func__, array); }

aclError aclDestroyTensorList(const aclTensorList* list) {
  return enter(__func__, [&] {
    const auto tensors = std::move(find<aclTensorList>(list).tensors);
    destroy_handle(list, aclTensorList::kKind);
    for (const aclTensor* tensor : tensors) destroy_handle(tensor, aclTensor::kKind);
  });
}
