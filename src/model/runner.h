#pragma once

// Runs a model in graph mode. Gradients flow as they would through its ops.
//
//   const model::Runner net(model::load_model("net.mindir"));
//   const Tensor logits = net({images}).front();

#include "model/model.h"

namespace trivet::model {

class Runner {
 public:
  explicit Runner(Model model);

  const Model& model() const { return model_; }
  // Throws unless the dtypes, the ranks and the static sizes are those that the model declares.
  // With weights in another precision, an input may have theirs.
  void check(TensorList inputs, TensorList weights = {}) const;
  // Checks only the number of inputs. `weights` is empty, or stands for each of the model's.
  std::vector<Tensor> run(TensorList inputs, TensorList weights = {}) const;

  std::vector<Tensor> operator()(TensorList inputs) const {
    check(inputs);
    return run(inputs);
  }

 private:
  struct Step {
    std::vector<ValueId> last_uses;
    // Ops read sizes back as arguments, which would end a recording if they waited in it.
    bool runs_at_once = false;
  };

  void check_count(TensorList inputs) const;
  void run_node(const Node& node, DeviceId device, std::vector<Tensor>& values) const;

  Model model_;
  std::vector<Step> steps_;
};

}  // namespace trivet::model
