#include "autograd/tape.h"

#include <algorithm>

#include "autograd/variable.h"
#include "tensor/no_autocast.h"

namespace trivet {

Tensor Backward::operator[](Saved saved) const {
  return saved.slot < 0 ? Tensor() : node_.saved[saved.slot].unpack(node_);
}

std::string OpNode::name() const { return std::string(op) + "Backward0"; }

Gradients OpNode::backward(Gradients& output_gradients, List<bool> needed) {
  if (std::ranges::none_of(output_gradients, &Tensor::defined)) return {};
  const OpScope scope("backward");
  const NoAutocast in_the_precision_of_the_forward_pass;
  return gradient(Backward(*this, output_gradients, needed));
}

void OpNode::release_saved() { std::ranges::for_each(saved, &SavedTensor::release); }

void Tape::connect(TensorList inputs) {
  const auto needs_gradient = [](const Tensor& input) {
    return input.defined() && input.requires_grad();
  };
  if (std::ranges::none_of(inputs, needs_gradient)) return;
  edges_.reserve(inputs.size());
  for (const Tensor& input : inputs) edges_.push_back(gradient_edge(input));
}

Saved Tape::save(const Tensor& tensor) {
  if (!*this || !tensor.defined()) return {};
  to_save_.push_back(tensor);
  return {static_cast<int>(to_save_.size()) - 1};
}

void Tape::attach(const Ref<OpNode>& node, TensorList outputs, bool in_place) {
  if (!*this) return;
  node->op = op_;
  node->inputs = std::move(edges_);
  // Saving can throw, so it comes before any tensor points at the node.
  for (const Tensor& tensor : to_save_) {
    const auto* output = std::ranges::find(outputs, tensor.impl(), &Tensor::impl);
    if (output == outputs.end()) {
      node->saved.emplace_back(tensor);
    } else {
      node->saved.emplace_back(tensor, static_cast<uint32_t>(output - outputs.begin()));
    }
  }
  for (const Tensor& output : outputs) {
    if (!output.defined() || !is_inexact(output.dtype())) {
      node->outputs.emplace_back();
    } else if (in_place) {
      rewrite_history(output, node);
    } else {
      set_history(output, node);
    }
  }
}

InPlaceTape::InPlaceTape(const char* op, TensorList inputs) : Tape(op, inputs) {
  check_writable(inputs[0], *this && is_inexact(inputs[0].dtype()));
  bump_version(inputs[0]);
}

}  // namespace trivet
