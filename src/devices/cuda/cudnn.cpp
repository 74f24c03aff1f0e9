#include "devices/cuda/cudnn.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <numeric>

namespace trivet::cuda {
namespace {

// A problem's operands have the first ids, its numbers the next, and intermediates these.
constexpr int64_t kFirstIntermediate = 100;
// A program whose sizes keep changing would otherwise collect plans without end.
constexpr size_t kMostProblems = 4096;
// The second is asked only when no engine of the first works.
constexpr std::array kHeuristics{CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};

Descriptor describe_tensor(int64_t id, cudnnDataType_t type, IntList sizes, IntList strides) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {Problem::kAlignment});
}

std::vector<int64_t> key_of(const Problem& problem) {
  std::vector<int64_t> key{problem.allows_tensor_cores, problem.is_deterministic};
  const auto add = [&](IntList values) {
    key.push_back(std::ssize(values));
    key.insert(key.end(), values.begin(), values.end());
  };
  add(problem.attributes);
  for (const Operand& operand : problem.operands) {
    key.push_back(static_cast<int64_t>(operand.dtype));
    add(operand.sizes);
    add(operand.strides);
  }
  return key;
}

// Whether an engine loses no more precision than the problem allows.
bool is_acceptable(const Descriptor& configuration, const Problem& problem) {
  const Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t handle = engine.get();
  configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &handle);
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
  const int64_t count = engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                    notes.size(), notes.data());
  return std::ranges::all_of(std::span(notes).first(std::min(count, std::ssize(notes))),
                             [&](auto note) {
                               switch (note) {
                                 case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:
                                   return problem.allows_tensor_cores;
                                 case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
                                   return !problem.is_deterministic;
                                 case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
                                 case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
                                 case CUDNN_NUMERICAL_NOTE_FFT:
                                 case CUDNN_NUMERICAL_NOTE_WINOGRAD: return false;
                                 default: return true;
                               }
                             });
}

// The most promising first.
std::vector<Descriptor> suggested_engines(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
      .finalize();
  const auto read = [&](std::vector<cudnnBackendDescriptor_t>& handles) {
    return heuristics.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                           std::ssize(handles), handles.data());
  };
  std::vector<cudnnBackendDescriptor_t> handles;
  std::vector<Descriptor> configurations;
  for (int64_t count = read(handles); count > 0; --count) {
    handles.push_back(
        configurations.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).keep(heuristics).get());
  }
  if (handles.empty()) return {};
  configurations.erase(configurations.begin() + std::min(read(handles), std::ssize(handles)),
                       configurations.end());
  return configurations;
}

}  // namespace

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t handle = nullptr;
  TRIVET_CUDA_CHECK(cudnnBackendCreateDescriptor, type, &handle);
  owned_ = std::make_shared<Owned>();
  owned_->handle = handle;
}

Descriptor::Owned::~Owned() { TRIVET_CUDA(cudnnBackendDestroyDescriptor)(handle); }

Descriptor& Descriptor::keep(const Descriptor& part) {
  owned_->parts.push_back(part);
  return *this;
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                            int64_t count, const void* values) {
  TRIVET_CUDA_CHECK(cudnnBackendSetAttribute, get(), name, type, count, values);
  return *this;
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, IntList values) {
  return set(name, CUDNN_TYPE_INT64, std::ssize(values), values.data());
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, const Descriptor& part) {
  return keep(part).set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.get());
}

Descriptor& Descriptor::finalize() {
  TRIVET_CUDA_CHECK(cudnnBackendFinalize, get());
  return *this;
}

int64_t Descriptor::read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                         int64_t most, void* values) const {
  int64_t count = 0;
  TRIVET_CUDA_CHECK(cudnnBackendGetAttribute, get(), name, type, most, &count, values);
  return count;
}

cudnnDataType_t cudnn_type_of(DType dtype) {
  if (is_half(dtype)) return dtype == DType::kFloat16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  return dtype == DType::kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

Graph::Tensor Graph::operand(int64_t position, bool is_tiled) const {
  const Operand& operand = problem_.operands[position];
  Descriptor tensor =
      describe_tensor(1 + position, cudnn_type_of(operand.dtype), operand.sizes, operand.strides);
  if (is_tiled) {
    tensor.set(CUDNN_ATTR_TENSOR_REORDERING_MODE, CUDNN_TYPE_TENSOR_REORDERING_MODE,
               CUDNN_TENSOR_REORDERING_F16x16);
  }
  return {tensor.finalize(), operand.sizes, operand.strides};
}

Graph::Tensor Graph::number(int64_t position) const {
  const Shape ones(4, 1);
  return {
      describe_tensor(1 + std::ssize(problem_.operands) + position, CUDNN_DATA_FLOAT, ones, ones)
          .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true)
          .finalize(),
      ones, ones};
}

Graph::Tensor Graph::intermediate(IntList sizes, cudnnDataType_t type, IntList strides) {
  const Shape steps = strides.empty() ? contiguous_strides(sizes) : Shape(strides);
  return {describe_tensor(kFirstIntermediate + intermediates_++, type, sizes, steps)
              .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, true)
              .finalize(),
          sizes, steps};
}

Graph::Tensor Graph::pointwise(cudnnPointwiseMode_t mode, const std::vector<Tensor>& inputs,
                               std::optional<Tensor> result, cudnnDataType_t math, int64_t axis) {
  static constexpr std::array kInputs{CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                      CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                      CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  if (!result) result = intermediate(inputs[0].sizes);
  Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, math);
  if (axis >= 0) function.set(CUDNN_ATTR_POINTWISE_AXIS, {axis});
  Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  for (size_t i = 0; i < inputs.size(); ++i) operation.set(kInputs[i], inputs[i].descriptor);
  add(operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
          .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result->descriptor));
  return *result;
}

Graph::Tensor Graph::reduce_rows(cudnnReduceTensorOp_t reducer, const Tensor& input) {
  Tensor result = intermediate(join({IntList(input.sizes).drop_last(1), {1}}));
  add(Descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
               Descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                   .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, reducer)
                   .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                   .finalize())
          .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, input.descriptor)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result.descriptor));
  return result;
}

Graph::Tensor Graph::matmul(const Tensor& a, const Tensor& b, std::optional<Tensor> result) {
  if (!result) result = intermediate(join({IntList(a.sizes).drop_last(1), {b.sizes.back()}}));
  add(Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_MATMUL_DESC,
               Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                   .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                   .finalize())
          .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, result->descriptor));
  return *result;
}

Graph::Tensor Graph::transposed(const Tensor& input, cudnnDataType_t type) {
  const Shape order{0, 1, 3, 2};
  Tensor result = intermediate(permuted(input.sizes, order), type, permuted(input.strides, order));
  add(Descriptor(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, input.descriptor)
          .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, result.descriptor));
  return result;
}

std::optional<Refusal> Cudnn::run(const Problem& problem, FunctionRef<void(Graph&)> describe) {
  if (handle_ == nullptr && !failure_to_start_) start();
  if (failure_to_start_) return failure_to_start_;
  const auto entry = engines_for(problem, describe);
  Engines& engines = entry->second;
  std::optional<Error> lack_of_memory;
  while (engines.plan || has_untried(engines, problem)) {
    // An engine may decline as late as its first run, so that one is not held back.
    if (!engines.has_run) context_.queue().caught_up();
    try {
      if (!engines.plan) plan_next(engines);
      execute(problem, engines);
      engines.has_run = true;
      return std::nullopt;
    } catch (const Error& error) {
      note_failure(engines, error);
      if (error.kind() == ErrorKind::kOutOfMemory) lack_of_memory = error;
      engines.plan.reset();
      engines.has_run = false;
    }
  }
  if (!lack_of_memory) return Refusal{Limit::kAttribute, engines.refusal};
  engines_.erase(entry);  // there may be room another time
  throw Error(*lack_of_memory);
}

void Cudnn::shut_down() noexcept {
  engines_.clear();
  if (handle_ != nullptr) TRIVET_CUDA(cudnnDestroy)(handle_);
}

// It fails if, say, it was built for a later release of CUDA than the driver's.
void Cudnn::start() {
  cudnnHandle_t cudnn = nullptr;
  try {
    context_.with_spare_memory("start cuDNN", [&] { TRIVET_CUDA_CHECK(cudnnCreate, &cudnn); });
    TRIVET_CUDA_CHECK(cudnnSetStream, cudnn, context_.queue().stream());
    handle_ = cudnn;
  } catch (const Error& error) {
    if (cudnn != nullptr) TRIVET_CUDA(cudnnDestroy)(cudnn);
    if (error.kind() == ErrorKind::kOutOfMemory) throw;
    context_.queue().synchronize();  // raises a fault, if that is the cause
    std::fprintf(stderr, "trivet: convolutions will be slow without cuDNN: %s\n", error.what());
    failure_to_start_ = Refusal{Limit::kAttribute, error.what()};
  }
}

// cuDNN reports a fault of the device as a failure of its own. Waiting raises that instead.
void Cudnn::note_failure(Engines& engines, const Error& error) {
  context_.queue().synchronize();
  engines.refusal = error.what();
}

Cudnn::EnginesByKey::iterator Cudnn::engines_for(const Problem& problem,
                                                 FunctionRef<void(Graph&)> describe) {
  std::vector<int64_t> key = key_of(problem);
  if (const auto known = engines_.find(key); known != engines_.end()) return known;
  if (engines_.size() >= kMostProblems) {
    context_.queue().synchronize();
    engines_.clear();
  }
  Engines engines;
  try {
    Descriptor described(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    described.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_);
    Graph graph(problem);
    describe(graph);
    std::vector<cudnnBackendDescriptor_t> operations;
    for (const Descriptor& operation : graph.operations()) {
      described.keep(operation);
      operations.push_back(operation.get());
    }
    engines.graph = described
                        .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                             std::ssize(operations), operations.data())
                        .finalize();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kOutOfMemory) throw;
    note_failure(engines, error);
  }
  return engines_.emplace(std::move(key), std::move(engines)).first;
}

bool Cudnn::has_untried(Engines& engines, const Problem& problem) {
  while (engines.untried.empty() && engines.graph &&
         engines.heuristics_asked < kHeuristics.size()) {
    try {
      const cudnnBackendHeurMode_t mode = kHeuristics[engines.heuristics_asked++];
      for (const Descriptor& engine : suggested_engines(*engines.graph, mode)) {
        if (is_acceptable(engine, problem)) engines.untried.push_back(engine);
      }
    } catch (const Error& error) {
      note_failure(engines, error);
    }
    std::ranges::reverse(engines.untried);
  }
  return !engines.untried.empty();
}

// Planning loads the engine's kernels, and may compile them.
void Cudnn::plan_next(Engines& engines) {
  const Descriptor engine = engines.untried.back();
  engines.untried.pop_back();
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_)
      .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine);
  context_.with_spare_memory("load cuDNN's kernels", [&] { plan.finalize(); });
  plan.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
            &engines.workspace_bytes);
  engines.plan = plan;
}

void Cudnn::execute(const Problem& problem, const Engines& engines) {
  const Operand workspace = Operand::empty({engines.workspace_bytes}, DType::kUInt8, context_.id());
  void* scratch = engines.workspace_bytes > 0 ? workspace.data() : nullptr;
  const Descriptor& plan = engines.plan.value();
  std::vector<int64_t> identity{reinterpret_cast<int64_t>(plan.get()),
                                reinterpret_cast<int64_t>(scratch)};
  std::vector<void*> addresses;
  for (const Operand& operand : problem.operands) {
    addresses.push_back(operand.data());
    identity.push_back(reinterpret_cast<int64_t>(addresses.back()));
  }
  for (const float number : problem.numbers) identity.push_back(std::bit_cast<int32_t>(number));

  auto call = [cudnn = handle_, plan, scratch, addresses, numbers = problem.numbers]() mutable {
    std::vector<void*> pointers = addresses;
    for (float& number : numbers) pointers.push_back(&number);
    Shape ids(pointers.size(), 0);
    std::iota(ids.begin(), ids.end(), 1);
    Descriptor arguments(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    arguments.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::ssize(pointers),
             pointers.data())
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, scratch)
        .finalize();
    TRIVET_CUDA_CHECK(cudnnBackendExecute, cudnn, plan.get(), arguments.get());
  };
  engines.has_run ? context_.queue().call_library(identity, std::move(call)) : call();
}

}  // namespace trivet::cuda
