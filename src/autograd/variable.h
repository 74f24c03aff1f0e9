#pragma once

// A tensor's place on the tape: its gradient, its history, and the base that it is a view of.

#include <vector>

#include "autograd/node.h"

namespace trivet {

// Some views cannot follow an in-place write, as in PyTorch.
enum class ViewKind : uint8_t { kPlain, kOneOfMany, kMadeWithoutGrad, kFromCustomFunction };

struct AutogradMeta final : AutogradInterface {
  explicit AutogradMeta(TensorImpl* tensor) : owner(tensor) {}
  ~AutogradMeta() override;
  bool requires_grad() const override;

  TensorImpl* owner;
  bool leaf_requires_grad = false;
  bool retains_grad = false;
  Tensor grad;
  Edge history;  // stale for a view whose base was written: read it through grad_fn()

  Node* accumulator = nullptr;              // of a leaf; cleared when that node dies
  std::vector<Ref<Hook>> hooks;             // of a leaf; other tensors' hooks are on their node
  std::vector<Ref<Hook>> after_accumulate;  // called with the leaf itself

  Tensor base;  // not a view itself, unless it was made a leaf
  ViewKind view_kind = ViewKind::kPlain;
  int64_t history_version = 0;  // the version at which a view's `history` was right
};

// Null if the tensor has none yet.
inline AutogradMeta* find_meta(const Tensor& tensor) {
  return static_cast<AutogradMeta*>(tensor.impl()->autograd.get());
}
AutogradMeta& meta_of(const Tensor& tensor);

// Null for a leaf.
Ref<Node> grad_fn(const Tensor& tensor);
bool is_leaf(const Tensor& tensor);
// To the tensor's history, to a leaf's accumulator, or to nothing.
Edge gradient_edge(const Tensor& tensor);
// The leaf whose `.grad` this node accumulates, or undefined for any other node.
Tensor accumulated_leaf(const Node& node);

void set_requires_grad(const Tensor& tensor, bool requires_grad);
Tensor grad_of(const Tensor& tensor);
// Checks sizes, dtype and device. An undefined gradient clears it.
void set_grad(const Tensor& tensor, Tensor gradient);
void retain_grad(const Tensor& tensor);
void add_hook(const Tensor& tensor, Ref<Hook> hook);
void add_hook_after_accumulate(const Tensor& leaf, Ref<Hook> hook);

// `.data`: the same elements with no history and a version counter of their own.
Tensor data_of(const Tensor& tensor);
// `.data = source`: new elements, of any sizes, dtype and device, under the same identity.
void set_data(const Tensor& tensor, const Tensor& source);
// `detach_()`.
void forget_history(const Tensor& tensor);

// Makes `tensor` the next output of `node`.
void set_history(const Tensor& tensor, const Ref<Node>& node);

// A view of `source`'s storage that follows in-place writes. The op still tapes its gradient.
Tensor make_view(const Tensor& source, Operand elements, ViewKind kind = ViewKind::kPlain);
void mark_as_view(const Tensor& view, const Tensor& source, ViewKind kind);

// Call before writing in place: throws where autograd or inference mode forbid the write.
// `taped` says whether the write goes on the tape.
void check_writable(const Tensor& tensor, bool taped);
void bump_version(const Tensor& tensor);
// Makes `tensor` the next output of `node`, which wrote it in place. If it is a view, the history
// of its base changes too, and the node's first input must be the tensor as it was.
void rewrite_history(const Tensor& tensor, const Ref<Node>& node);
// For `t_()` and the like: `tensor` takes on the layout and history of a view of itself.
void become_view(const Tensor& tensor, const Tensor& view);

}  // namespace trivet
