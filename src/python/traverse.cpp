// Shows Python's cycle collector the references that pass through tensors and tapes.
//
// A wrapper reports all that its object holds. A reference is followed only if it is the sole one:
// whatever is shared stays unreported, which the collector takes for a reference from outside.

#include "autograd/tape.h"
#include "autograd/variable.h"
#include "python/custom_function.h"
#include "python/hooks.h"
#include "python/wrapper.h"

namespace trivet::python {
namespace {

class Traversal {
 public:
  Traversal(visitproc visit, void* argument) : visit_(visit), argument_(argument) {}

  template <class Object>
  int run(const Object& object) {
    contents(object);
    return status_;
  }

 private:
  // Bounds the stack, and the time that each collection spends on a long tape.
  static constexpr int kDeepest = 24;

  void report(nb::handle object) {
    if (status_ == 0) status_ = visit_(object.ptr(), argument_);
  }

  template <class Object>
  void follow(const Object* object) {
    if (object == nullptr) return;
    if (object->wrapper() != nullptr) {
      if (object->use_count() == 2) report(static_cast<PyObject*>(object->wrapper()));
    } else if (object->use_count() == 1 && depth_ < kDeepest) {
      ++depth_;
      contents(*object);
      --depth_;
    }
  }

  void follow_all(const std::vector<Ref<Hook>>& hooks) {
    for (const Ref<Hook>& hook : hooks) follow(hook.get());
  }

  void follow_all(List<SavedTensor> tensors) {
    for (const SavedTensor& saved : tensors) {
      follow(saved.leaf().impl());
      follow(saved.edge().node.get());
      follow(saved.packed().get());
    }
  }

  void contents(const TensorImpl& tensor) {
    const auto* meta = static_cast<const AutogradMeta*>(tensor.autograd.get());
    if (meta == nullptr) return;
    follow(meta->grad.impl());
    follow(meta->base.impl());
    follow(meta->history.node.get());
    follow_all(meta->hooks);
    follow_all(meta->after_accumulate);
  }

  void contents(const Node& node) {
    for (const Edge& edge : node.inputs) follow(edge.node.get());
    for (const Node::Output& output : node.outputs) follow_all(output.hooks);
    for (const Ref<NodeHook>& hook : node.after) follow(hook.get());
    if (const auto* op = dynamic_cast<const OpNode*>(&node)) return follow_all(op->saved);
    if (const auto* function = dynamic_cast<const FunctionNode*>(&node)) {
      return follow_all(function->saved);
    }
    const TensorImpl* leaf = accumulated_leaf(node).impl();  // counted only for this line
    follow(leaf);
  }

  void contents(const Hook& hook) {
    if (const auto* dict = dynamic_cast<const HookDict*>(&hook)) report(dict->hooks.get());
  }

  void contents(const NodeHook& hook) {
    if (const auto* dict = dynamic_cast<const NodeHookDict*>(&hook)) report(dict->hooks.get());
  }

  void contents(const SavedTensorHooks::Packed& packed) {
    if (const auto* object = dynamic_cast<const PackedObject*>(&packed)) {
      report(object->value.get());
      report(object->unpack_hook.get());
    }
  }

  visitproc visit_;
  void* argument_;
  int status_ = 0;
  int depth_ = 0;
};

}  // namespace

int traverse_contents(const Tensor& tensor, visitproc visit, void* argument) {
  return Traversal(visit, argument).run(*tensor.impl());
}

int traverse_contents(const Ref<Node>& node, visitproc visit, void* argument) {
  return Traversal(visit, argument).run(*node);
}

}  // namespace trivet::python
