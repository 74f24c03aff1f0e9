#include "autograd/accumulate.h"

#include <algorithm>

#include "autograd/engine_ops.h"
#include "autograd/variable.h"
#include "base/long_call.h"
#include "tensor/modes.h"

namespace trivet {
namespace {

// A taped pass keeps its sums out of place, which makes simpler tapes.
bool is_sole_owner(const Tensor& tensor) { return !GradMode::is_taping() && can_overwrite(tensor); }

Tensor first_gradient(const Tensor& tensor, const Tensor& gradient) {
  const bool is_dense = tensor.operand().is_dense();
  const Shape strides = is_dense ? tensor.strides() : contiguous_strides(tensor.sizes());
  if (is_sole_owner(gradient)) {
    Operand taken = gradient.operand().restrided(tensor.sizes(), strides);
    if (taken.same_layout(gradient.operand())) return Tensor(std::move(taken));
  }
  Tensor copy(Operand::empty(tensor.sizes(), strides, tensor.dtype(), tensor.device()));
  kEngineOps.copy(copy, gradient);
  return copy;
}

}  // namespace

Accumulator::Accumulator(Tensor leaf) : leaf_(std::move(leaf)) {
  outputs.push_back({TensorSpec::of(leaf_)});
  sequence = UINT64_MAX;  // runs as soon as it can, which frees the gradient early
}

Accumulator::~Accumulator() {
  AutogradMeta& meta = meta_of(leaf_);
  if (meta.accumulator == this) meta.accumulator = nullptr;
}

Gradients Accumulator::backward(Gradients& output_gradients, List<bool> /*needed*/) {
  if (!output_gradients[0].defined() || !leaf_.requires_grad()) return {};
  {
    const auto lock = lock_patiently(mutex_);
    accumulate_into_grad(leaf_, output_gradients[0]);
  }
  for (const Ref<Hook>& hook : std::vector(meta_of(leaf_).after_accumulate)) {
    if (!hook->removed) hook->call(leaf_);
  }
  return {};
}

void accumulate_into_grad(const Tensor& tensor, const Tensor& gradient) {
  TRIVET_CHECK(
      gradient.sizes() == tensor.sizes() && gradient.dtype() == tensor.dtype(),
      "a tensor changed between the forward and the backward pass, from {} of {} to {} of {}",
      gradient.sizes(), gradient.dtype(), tensor.sizes(), tensor.dtype());
  const Tensor total = meta_of(tensor).grad;
  if (!total.defined()) {
    meta_of(tensor).grad = first_gradient(tensor, gradient);
  } else if (GradMode::is_taping()) {
    meta_of(tensor).grad = kEngineOps.add(total, gradient);
  } else {
    kEngineOps.add_in_place(total, gradient);
  }
}

bool can_overwrite(const Tensor& gradient) {
  if (gradient.impl()->use_count() != 1) return false;
  const AutogradMeta* meta = find_meta(gradient);
  const bool is_view = meta != nullptr && meta->base.defined();
  // The tape refuses some writes to these.
  if (GradMode::is_taping() && (is_view || (meta != nullptr && meta->leaf_requires_grad))) {
    return false;
  }
  const bool through_base =
      is_view && meta->base.impl()->use_count() == 1 && meta->base.storage() == gradient.storage();
  const Storage& storage = *gradient.storage();
  return storage.outside_references() == (through_base ? 2 : 1) && !storage.is_exposed() &&
         gradient.operand().covers_storage();
}

void add_gradient(Tensor& total, Tensor term) {
  if (!total.defined()) {
    total = std::move(term);
  } else if (is_sole_owner(total)) {
    kEngineOps.add_in_place(total, term);
  } else if (is_sole_owner(term)) {
    kEngineOps.add_in_place(term, total);
    total = std::move(term);
  } else {
    total = kEngineOps.add(total, term);
  }
}

}  // namespace trivet
