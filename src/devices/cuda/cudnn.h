#pragma once

// cuDNN's graph API: a graph of operations is described, planned once, and then run.

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "devices/cuda/context.h"

namespace trivet::cuda {

// What a graph works on, and all else that decides which plan it gets.
struct Problem {
  enum Kind : uint8_t {
    kConvolution,
    kAttention,
    kAttentionGradient,
    kBatchNorm,
    kBatchNormGradient
  };

  Shape attributes;                  // the first is its Kind
  SmallVector<Operand, 4> operands;  // aligned to kAlignment
  SmallVector<float, 3> numbers;
  bool allows_tensor_cores = true;
  bool is_deterministic = false;

  static constexpr int64_t kAlignment = 16;
};

// One of cuDNN's objects.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return owned_->handle; }
  // Keeps alive what cuDNN may go on referring to.
  Descriptor& keep(const Descriptor& part);

  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
                  const void* values);
  template <class Value>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, Value value) {
    return set(name, type, 1, &value);
  }
  Descriptor& set(cudnnBackendAttributeName_t name, IntList values);
  Descriptor& set(cudnnBackendAttributeName_t name, const Descriptor& part);
  Descriptor& finalize();

  // Returns how many values there are, and stores up to `most`.
  int64_t read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t most,
               void* values) const;

 private:
  struct Owned {
    ~Owned();

    cudnnBackendDescriptor_t handle = nullptr;
    std::vector<Descriptor> parts;
  };

  std::shared_ptr<Owned> owned_;
};

cudnnDataType_t cudnn_type_of(DType dtype);

// The operations of one problem.
class Graph {
 public:
  struct Tensor {
    Descriptor descriptor;
    Shape sizes;
    Shape strides;
  };

  explicit Graph(const Problem& problem) : problem_(problem) {}

  // The problem's, by their positions. Each is asked for once. With `is_tiled` it is scratch memory
  // in an order of cuDNN's own.
  Tensor operand(int64_t position, bool is_tiled = false) const;
  Tensor number(int64_t position) const;
  // One that never reaches memory. Its strides are contiguous by default.
  Tensor intermediate(IntList sizes, cudnnDataType_t type = CUDNN_DATA_FLOAT, IntList strides = {});

  void add(Descriptor& operation) { operations_.push_back(operation.finalize()); }
  // These return `result`, which by default is an intermediate of floats.
  Tensor pointwise(cudnnPointwiseMode_t mode, const std::vector<Tensor>& inputs,
                   std::optional<Tensor> result = {}, cudnnDataType_t math = CUDNN_DATA_FLOAT,
                   int64_t axis = -1);
  Tensor reduce_rows(cudnnReduceTensorOp_t reducer, const Tensor& input);
  Tensor matmul(const Tensor& a, const Tensor& b, std::optional<Tensor> result = {});
  Tensor transposed(const Tensor& input, cudnnDataType_t type);

  const std::vector<Descriptor>& operations() const { return operations_; }

 private:
  const Problem& problem_;
  int64_t intermediates_ = 0;
  std::vector<Descriptor> operations_;
};

class Cudnn {
 public:
  explicit Cudnn(Context& context) : context_(context) {}

  // `describe` is called for a new kind of problem only. It refuses one that no engine takes.
  std::optional<Refusal> run(const Problem& problem, FunctionRef<void(Graph&)> describe);
  void shut_down() noexcept;

 private:
  // The engines for a problem, and the plan of the one in use.
  struct Engines {
    std::optional<Descriptor> graph;  // absent if cuDNN has refused even that
    size_t heuristics_asked = 0;
    std::vector<Descriptor> untried;  // the most promising last
    std::optional<Descriptor> plan;
    int64_t workspace_bytes = 0;
    bool has_run = false;
    std::string refusal = "cuDNN has no engine for it";
  };

  using EnginesByKey = std::map<std::vector<int64_t>, Engines>;

  void start();
  void note_failure(Engines& engines, const Error& error);
  EnginesByKey::iterator engines_for(const Problem& problem, FunctionRef<void(Graph&)> describe);
  bool has_untried(Engines& engines, const Problem& problem);
  void plan_next(Engines& engines);
  void execute(const Problem& problem, const Engines& engines);

  Context& context_;
  cudnnHandle_t handle_ = nullptr;
  std::optional<Refusal> failure_to_start_;
  EnginesByKey engines_;
};

}  // namespace trivet::cuda
