#pragma once

#include <string>
#include <vector>

#include "autograd/saved.h"
#include "python/interpreter.h"

namespace trivet::python {

// One call of an `autograd.Function`. Its wrapper is the `ctx` that the user's code sees.
class FunctionNode final : public Node {
 public:
  std::string name() const override { return class_name; }
  Gradients backward(Gradients& output_gradients, List<bool> needed) override;
  void release_saved() override;

  std::string class_name;
  // Tensor arguments have an entry in `inputs`; every result has one in `outputs`.
  std::vector<bool> argument_is_tensor;
  std::vector<bool> result_is_tensor;
  std::vector<SavedTensor> saved;
  bool materializes_gradients = true;
};

}  // namespace trivet::python
