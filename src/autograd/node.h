#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/origin.h"
#include "tensor/tensor.h"

namespace trivet {

class Node;

// An undefined gradient stands for zeros.
using Gradients = SmallVector<Tensor, 4>;

// Where a tensor's gradient goes: to one output of the node that made it.
struct Edge {
  Ref<Node> node;
  uint32_t output = 0;
};

// What a gradient must look like.
struct TensorSpec {
  Shape sizes;
  DType dtype;
  DeviceId device;

  static TensorSpec of(const Tensor& tensor) {
    return {tensor.sizes(), tensor.dtype(), tensor.device()};
  }
};

// Sees a gradient, and returns a replacement or an undefined tensor.
class Hook : public RefCounted {
 public:
  virtual Tensor call(const Tensor& gradient) = 0;

  // Set by the handle that the user holds. The hook is skipped from then on.
  bool removed = false;
};

// Runs after a node, and may replace the gradients that it computed.
class NodeHook : public RefCounted {
 public:
  virtual void call(Gradients& input_gradients, const Gradients& output_gradients) = 0;

  bool removed = false;
};

// One op on the tape.
class Node : public RefCounted {
 public:
  struct Output {
    TensorSpec spec;
    std::vector<Ref<Hook>> hooks;
    TensorImpl* retains_grad = nullptr;  // cleared when that tensor dies
  };

  Node();

  // Such as "MulBackward0".
  virtual std::string name() const = 0;
  // Turns the outputs' gradients into one for each input; `needed` tells which are wanted.
  // The engine sums a result over broadcast dims and converts its dtype.
  virtual Gradients backward(Gradients& output_gradients, List<bool> needed) = 0;
  // Called after `backward` unless the graph is retained.
  virtual void release_saved() {}

  SmallVector<Edge, 3> inputs;  // no node where the input needs no gradient
  SmallVector<Output, 1> outputs;
  std::vector<Ref<NodeHook>> after;
  Origin origin;      // of the forward op; in anomaly mode, with the line's callers
  uint64_t sequence;  // later nodes run first
  bool was_recorded;  // made in graph mode, so that its backward pass is recorded too

 protected:
  // Queues the nodes that die with this one, so that freeing a long tape does not recurse.
  void destroy() noexcept override;
};

}  // namespace trivet
