#pragma once

#include <vector>

#include "autograd/node.h"

namespace trivet {

struct BackwardOptions {
  bool retain_graph = false;
  bool create_graph = false;
};

// Both run on the calling thread, and a node may call them again. `gradients` is empty or has an
// entry for each root; an undefined one means 1, and needs a root of one element.

// Adds to the `.grad` of every leaf reached, or only of `inputs` if there are any.
void backward(TensorList roots, TensorList gradients = {}, BackwardOptions options = {},
              TensorList inputs = {});
inline void backward(const Tensor& loss) { backward(TensorList(&loss, 1)); }

// Returns the gradients of `inputs`, undefined for one that the roots do not depend on.
std::vector<Tensor> grad(TensorList roots, TensorList inputs, TensorList gradients = {},
                         BackwardOptions options = {});

// For all threads, as in PyTorch. While it is on, a node keeps the whole stack of its forward op,
// and an error in its backward pass is preceded by a warning that shows it.
struct AnomalyMode {
  bool is_on = false;
  bool checks_nan = true;  // a NaN among the gradients that a node computes is an error
};
extern AnomalyMode anomaly_mode;

// Identifies the innermost backward pass that this thread is in; -1 outside any.
int64_t current_backward_pass();

}  // namespace trivet
