#include "autograd/saved.h"

#include "autograd/variable.h"
#include "tensor/modes.h"

namespace trivet {
namespace {

// A plain pointer, so that no destructor runs host code when a thread exits.
struct HookFrame {
  Ref<SavedTensorHooks> hooks;
  HookFrame* outer;
};
thread_local HookFrame* innermost = nullptr;

}  // namespace

void push_saved_tensor_hooks(Ref<SavedTensorHooks> hooks) {
  innermost = new HookFrame{std::move(hooks), innermost};
}

void pop_saved_tensor_hooks() {
  TRIVET_CHECK(innermost != nullptr, "there are no saved-tensor hooks to remove");
  delete std::exchange(innermost, innermost->outer);
}

SavedTensor::SavedTensor(const Tensor& tensor) {
  if (!tensor.defined()) return;
  state_ = State::kInput;
  if (innermost == nullptr && is_leaf(tensor)) {
    leaf_ = tensor;
  } else {
    edge_ = gradient_edge(tensor);
  }
  keep_elements(tensor);
}

SavedTensor::SavedTensor(const Tensor& tensor, uint32_t output)
    : state_(State::kOutput), edge_{nullptr, output} {
  keep_elements(tensor);
}

void SavedTensor::keep_elements(const Tensor& tensor) {
  TRIVET_CHECK(!tensor.is_inference(),
               "Inference tensors cannot be saved for backward. Clone the tensor outside "
               "inference mode, or make it under no_grad instead");
  counter_ = tensor.impl()->version();
  version_ = counter_->value;
  if (innermost != nullptr) {
    const OpScope user_code(nullptr);
    const NoGrad no_grad;
    packed_ = Ref(innermost->hooks)->pack(tensor.alias(tensor.operand()));
  } else if (!leaf_.defined()) {
    elements_ = tensor.operand();
  }
}

Tensor SavedTensor::unpack(Node& owner) const {
  if (state_ == State::kUndefined) return {};
  TRIVET_CHECK(state_ != State::kReleased,
               "Trying to backward through the graph a second time: the first pass freed its saved "
               "tensors. Pass retain_graph=True to the first, or detach what is carried over");
  const Operand& elements = leaf_.defined() ? leaf_.operand() : elements_;
  TRIVET_CHECK(packed_ || counter_->value == version_,
               "a tensor that {} needs has been modified by an inplace operation: the {} tensor of "
               "sizes {} is at version {}; expected version {}",
               owner.name(), elements.dtype, elements.sizes, counter_->value, version_);
  if (leaf_.defined()) return leaf_;

  const OpScope user_code(nullptr);
  Tensor tensor(packed_ ? packed_->unpack().operand() : elements);
  tensor.impl()->version_counter = counter_;
  const Ref<Node> source = state_ == State::kOutput ? Ref<Node>(&owner) : edge_.node;
  if (source && is_inexact(tensor.dtype())) meta_of(tensor).history = {source, edge_.output};
  return tensor;
}

void SavedTensor::release() {
  if (state_ == State::kUndefined) return;
  *this = SavedTensor();
  state_ = State::kReleased;
}

}  // namespace trivet
