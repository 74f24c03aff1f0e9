#include "autograd/saved.h"

#include "autograd/engine_ops.h"
#include "autograd/tape.h"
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

// An op's gradient hands what it saved straight to kernels, which trust sizes and dtypes. But an
// unpack hook, or an assignment to a leaf's `.data`, can change both without a new version.
Tensor as_it_was_saved(Tensor tensor, const Operand& saved, const Node& owner) {
  const bool has_its_sizes = tensor.sizes() == saved.sizes;
  if (has_its_sizes && tensor.dtype() == saved.dtype) return tensor;
  if (dynamic_cast<const OpNode*>(&owner) == nullptr) return tensor;
  TRIVET_CHECK(has_its_sizes,
               "a tensor that {} needs was saved with sizes {}, and has come back with {}, from an "
               "unpack hook or after an assignment to its .data",
               owner.name(), saved.sizes, tensor.sizes());
  return kEngineOps.conform(tensor, {saved.sizes, saved.dtype, tensor.device()});
}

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
  if (innermost == nullptr && !leaf_.defined()) {
    elements_ = tensor.operand();
    return;
  }
  // The elements are kept elsewhere, and this is what they must come back as.
  elements_.dtype = tensor.dtype();
  elements_.sizes = tensor.sizes();
  if (innermost != nullptr) {
    const OpScope user_code(nullptr);
    const NoGrad no_grad;
    packed_ = Ref(innermost->hooks)->pack(tensor.alias(tensor.operand()));
  }
}

Tensor SavedTensor::unpack(Node& owner) const {
  if (state_ == State::kUndefined) return {};
  TRIVET_CHECK(state_ != State::kReleased,
               "Trying to backward through the graph a second time: the first pass freed its saved "
               "tensors. Pass retain_graph=True to the first, or detach what is carried over");
  TRIVET_CHECK(packed_ || counter_->value == version_,
               "a tensor that {} needs has been modified by an inplace operation: the {} tensor of "
               "sizes {} is at version {}; expected version {}",
               owner.name(), elements_.dtype, elements_.sizes, counter_->value, version_);
  if (leaf_.defined()) return as_it_was_saved(leaf_, elements_, owner);

  const OpScope user_code(nullptr);
  Tensor tensor(packed_ ? as_it_was_saved(packed_->unpack(), elements_, owner).operand()
                        : elements_);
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
