#pragma once

#include <mutex>

#include "autograd/node.h"

namespace trivet {

// The end of the tape: adds a gradient to a leaf's `.grad`.
class Accumulator final : public Node {
 public:
  explicit Accumulator(Tensor leaf);
  ~Accumulator() override;

  std::string name() const override { return "AccumulateGrad"; }
  Gradients backward(Gradients& output_gradients, List<bool> needed) override;

  const Tensor& leaf() const { return leaf_; }

 private:
  Tensor leaf_;
  std::mutex mutex_;
};

// Adds to a tensor's `.grad`, which is laid out like the tensor and shares memory with nothing.
void accumulate_into_grad(const Tensor& tensor, const Tensor& gradient);

// Whether a backward pass may write to this gradient: the caller's handle is the only way to reach
// its memory, and covers all of it.
bool can_overwrite(const Tensor& gradient);

// Adds a term to a sum of gradients, in place where nobody else can see the memory.
void add_gradient(Tensor& total, Tensor term);

}  // namespace trivet
