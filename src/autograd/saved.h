#pragma once

#include "autograd/node.h"

namespace trivet {

// Replaces saved tensors by something that can bring them back: how checkpointing drops them.
class SavedTensorHooks : public RefCounted {
 public:
  class Packed : public RefCounted {
   public:
    virtual Tensor unpack() = 0;
  };
  virtual Ref<Packed> pack(const Tensor& tensor) = 0;
};
// Each thread has a stack of them, and the top one applies.
void push_saved_tensor_hooks(Ref<SavedTensorHooks> hooks);
void pop_saved_tensor_hooks();

// A tensor that a node keeps for its backward pass. It holds no handle to a tensor with history,
// because that history may come to include the node, which would be a cycle.
class SavedTensor {
 public:
  SavedTensor() = default;
  explicit SavedTensor(const Tensor& tensor);
  // For one of the node's own outputs.
  SavedTensor(const Tensor& tensor, uint32_t output);

  // Throws if the tensor was released or has been written since. `owner` is the saving node.
  Tensor unpack(Node& owner) const;
  void release();

  // What this keeps alive, for a host language's cycle collector.
  const Tensor& leaf() const { return leaf_; }
  const Edge& edge() const { return edge_; }
  const Ref<SavedTensorHooks::Packed>& packed() const { return packed_; }

 private:
  enum class State : uint8_t { kUndefined, kInput, kOutput, kReleased };

  void keep_elements(const Tensor& tensor);

  State state_ = State::kUndefined;
  Tensor leaf_;
  Operand elements_;
  Ref<SavedTensorHooks::Packed> packed_;
  Edge edge_;  // without a node for an output
  Ref<VersionCounter> counter_;
  int64_t version_ = 0;
};

}  // namespace trivet
