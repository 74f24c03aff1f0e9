#pragma once

// Finds each value's type by running the model on `meta` tensors, for several sizes of each dynamic
// dim: a size that differs between the runs is dynamic. So no op needs a rule for symbolic sizes.
// Small values that do not depend on the inputs' elements, such as sizes, are really computed.

#include "model/model.h"
#include "ops/support/intercept.h"
#include "tensor/modes.h"

namespace trivet::model {

// Hides the ops in its scope from autograd, autocast, graph mode, the tracer and the profiler.
class Unobserved {
 public:
  Unobserved();
  Unobserved(const Unobserved&) = delete;
  Unobserved& operator=(const Unobserved&) = delete;
  ~Unobserved();

 private:
  InterceptorScope profiler_{Stage::kProfiler, nullptr};
  InterceptorScope autocast_{Stage::kAutocast, nullptr};
  InterceptorScope tracer_{Stage::kTracer, nullptr};
  NoGrad no_grad_;
  bool was_recording_;
};

// One run.
struct Probe {
  std::map<std::string, int64_t> dims;
  // A dynamic dim is 1 or 0 here, for which an op's body may take a path of its own.
  bool is_degenerate = false;
  // Ops such as `nonzero` are given made-up elements, and in one probe different ones.
  bool has_other_data = false;
  std::vector<Tensor> values;  // on the CPU if the elements are known
};

class Probes {
 public:
  // Runs the model's nodes, fills in their defaults and types their results.
  // Throws the op's error if there are no sizes for which the model works.
  explicit Probes(Model& model);

  // Does the same for a further node, whose results it adds to the model if it has none.
  void run(Node& node);

  // The elements of a small value that depends on no input; otherwise undefined.
  Tensor constant(ValueId value);
  bool depends_on_inputs(ValueId value) const { return origin(value) == Origin::kInputs; }
  bool depends_on_weights(ValueId value) const { return origin(value) != Origin::kConstants; }
  // The dims that were to be dynamic, but for which only one size works, with the reason.
  const std::map<std::string, std::string>& stuck_dims() const { return stuck_dims_; }

  std::vector<Probe>& all() { return probes_; }
  Tensor tensor(Probe& probe, ValueId value) const;
  // On the CPU, made up if need be.
  Tensor elements(Probe& probe, ValueId value);

 private:
  enum class Origin : uint8_t { kConstants, kWeights, kInputs };
  using Dims = std::vector<std::string>;

  Origin origin(ValueId value) const;
  Origin origin_of_results(const Node& node) const;
  void settle_results(const Node& node);

  void run_in(Probe& probe, Node& node);
  std::vector<Tensor> results_in(Probe& probe, Node& node);
  // Runs the whole model. Failure is kept in `last_error_`.
  bool works(Probe& probe);

  void find_first_probe();
  void vary(const std::string& dim, std::set<std::string>& varied);
  std::vector<Dims> companies_of(const std::string& dim) const;
  // Adds a probe in which the dims have moved together, the first to the first size that works.
  bool try_sizes(const Dims& dims, IntList sizes);
  void add_other_data();

  Model& model_;
  std::vector<Probe> probes_;  // the others vary the first
  std::map<ValueId, Origin> origins_;
  std::map<std::string, std::string> stuck_dims_;
  std::optional<Error> last_error_;
  bool made_up_data_ = false;
};

}  // namespace trivet::model
