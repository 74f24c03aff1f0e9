#include "autograd/variable.h"

#include <algorithm>

#include "autograd/accumulate.h"
#include "autograd/view_nodes.h"
#include "tensor/modes.h"

namespace trivet {
namespace {

void replace_history(AutogradMeta& meta, Edge history) {
  if (meta.retains_grad) {
    if (meta.history.node) meta.history.node->outputs[meta.history.output].retains_grad = nullptr;
    if (history.node) history.node->outputs[history.output].retains_grad = meta.owner;
  }
  meta.history = std::move(history);
}

const char* origin_of(ViewKind kind) {
  switch (kind) {
    case ViewKind::kOneOfMany: return "is one of several outputs of an op such as split or unbind";
    case ViewKind::kMadeWithoutGrad: return "was made in no_grad or inference mode";
    default: return "is the output of a custom autograd.Function";
  }
}

void refresh_view(const Tensor& view, AutogradMeta& meta) {
  if (meta.view_kind == ViewKind::kMadeWithoutGrad || !meta.base.requires_grad()) return;
  TRIVET_CHECK(meta.view_kind == ViewKind::kPlain,
               "this tensor is a view that {}, and its base has been modified inplace since. "
               "Clone it before the write",
               origin_of(meta.view_kind));
  set_history(view, make_view_node(meta.base, view));
}

void append_hook(std::vector<Ref<Hook>>& hooks, Ref<Hook> hook) {
  std::erase_if(hooks, [](const Ref<Hook>& old) { return old->removed; });
  hooks.push_back(std::move(hook));
}

void replace_elements(const Tensor& tensor, const Operand& elements) {
  // An accumulator remembers what gradients must look like, so new tapes need a new one.
  AutogradMeta* meta = find_meta(tensor);
  const bool same_spec = elements.sizes == tensor.sizes() && elements.dtype == tensor.dtype() &&
                         elements.device() == tensor.device();
  if (meta != nullptr && !same_spec) meta->accumulator = nullptr;
  tensor.impl()->operand = elements;
}

}  // namespace

AutogradMeta::~AutogradMeta() { replace_history(*this, {}); }

bool AutogradMeta::requires_grad() const {
  return leaf_requires_grad || history.node || (base.defined() && base.requires_grad());
}

AutogradMeta& meta_of(const Tensor& tensor) {
  TensorImpl* impl = tensor.impl();
  if (!impl->autograd) impl->autograd = std::make_unique<AutogradMeta>(impl);
  return *find_meta(tensor);
}

Ref<Node> grad_fn(const Tensor& tensor) {
  AutogradMeta* meta = find_meta(tensor);
  if (meta == nullptr) return nullptr;
  if (meta->base.defined() && meta->history_version != tensor.version())
    refresh_view(tensor, *meta);
  return meta->history.node;
}

bool is_leaf(const Tensor& tensor) { return !grad_fn(tensor); }

Edge gradient_edge(const Tensor& tensor) {
  if (!tensor.defined() || !tensor.requires_grad()) return {};
  AutogradMeta& meta = *find_meta(tensor);
  if (Ref<Node> node = grad_fn(tensor)) return {std::move(node), meta.history.output};
  // An accumulator that is queued to be freed has no references left.
  if (meta.accumulator != nullptr && meta.accumulator->use_count() > 0) {
    return {Ref<Node>(meta.accumulator)};
  }
  Ref<Node> accumulator = Ref<Accumulator>::make(tensor);
  meta.accumulator = accumulator.get();
  return {std::move(accumulator)};
}

Tensor accumulated_leaf(const Node& node) {
  const auto* accumulator = dynamic_cast<const Accumulator*>(&node);
  return accumulator != nullptr ? accumulator->leaf() : Tensor();
}

void set_requires_grad(const Tensor& tensor, bool requires_grad) {
  if (!is_leaf(tensor)) {
    TRIVET_CHECK(requires_grad,
                 "you can only change requires_grad flags of leaf variables. Use detach() to get "
                 "this result without its history");
    return;
  }
  if (!requires_grad && find_meta(tensor) == nullptr) return;
  TRIVET_CHECK(!requires_grad || is_inexact(tensor.dtype()),
               "only Tensors of floating point and complex dtype can require gradients, got {}",
               tensor.dtype());
  TRIVET_CHECK(!requires_grad || !tensor.is_inference() || thread_modes.inference,
               "an inference tensor cannot be made to require gradients outside inference mode");
  meta_of(tensor).leaf_requires_grad = requires_grad;
}

Tensor grad_of(const Tensor& tensor) {
  const AutogradMeta* meta = find_meta(tensor);
  return meta != nullptr ? meta->grad : Tensor();
}

void set_grad(const Tensor& tensor, Tensor gradient) {
  if (gradient.defined()) {
    TRIVET_CHECK(!gradient.is(tensor), "a tensor cannot be its own gradient");
    TRIVET_CHECK(gradient.sizes() == tensor.sizes() && gradient.dtype() == tensor.dtype() &&
                     gradient.device() == tensor.device(),
                 "a gradient must have its tensor's sizes, dtype and device ({}, {}, {}), got "
                 "({}, {}, {})",
                 tensor.sizes(), tensor.dtype(), tensor.device(), gradient.sizes(),
                 gradient.dtype(), gradient.device());
  }
  meta_of(tensor).grad = std::move(gradient);
}

void retain_grad(const Tensor& tensor) {
  TRIVET_CHECK(tensor.requires_grad(), "retain_grad needs a tensor that requires gradients");
  if (is_leaf(tensor)) return;
  AutogradMeta& meta = meta_of(tensor);
  meta.retains_grad = true;
  replace_history(meta, meta.history);
}

void add_hook(const Tensor& tensor, Ref<Hook> hook) {
  TRIVET_CHECK(tensor.requires_grad(),
               "cannot register a hook on a tensor that doesn't require gradient");
  const Ref<Node> node = grad_fn(tensor);
  AutogradMeta& meta = meta_of(tensor);
  append_hook(node ? node->outputs[meta.history.output].hooks : meta.hooks, std::move(hook));
}

void add_hook_after_accumulate(const Tensor& leaf, Ref<Hook> hook) {
  TRIVET_CHECK(leaf.requires_grad() && is_leaf(leaf),
               "a post-accumulate hook needs a leaf tensor that requires gradients");
  append_hook(meta_of(leaf).after_accumulate, std::move(hook));
}

Tensor data_of(const Tensor& tensor) {
  Tensor data(tensor.operand());
  data.impl()->is_inference = tensor.is_inference();
  return data;
}

void set_data(const Tensor& tensor, const Tensor& source) {
  TRIVET_CHECK(!tensor.requires_grad() || is_inexact(source.dtype()),
               "a tensor that requires gradients must stay floating point or complex, got {}",
               source.dtype());
  AutogradMeta* meta = find_meta(tensor);
  if (meta != nullptr && meta->base.defined() && source.storage() != tensor.storage()) {
    grad_fn(tensor);  // brings the history up to date before it stops following the base
    meta->base = Tensor();
  }
  replace_elements(tensor, source.operand());
  tensor.impl()->is_inference = source.is_inference();
}

void forget_history(const Tensor& tensor) {
  AutogradMeta* meta = find_meta(tensor);
  if (meta == nullptr) return;
  TRIVET_CHECK(!meta->base.defined(), "Can't detach views in-place. Use detach() instead");
  replace_history(*meta, {});
  meta->leaf_requires_grad = meta->retains_grad = false;
  meta->accumulator = nullptr;  // so that the tapes made before do not lead to the new leaf
}

void set_history(const Tensor& tensor, const Ref<Node>& node) {
  const auto output = static_cast<uint32_t>(node->outputs.size());
  node->outputs.push_back({TensorSpec::of(tensor)});
  AutogradMeta& meta = meta_of(tensor);
  replace_history(meta, {node, output});
  meta.history_version = tensor.version();
}

Tensor make_view(const Tensor& source, Operand elements, ViewKind kind) {
  Tensor view = source.alias(std::move(elements));
  mark_as_view(view, source, kind);
  return view;
}

void mark_as_view(const Tensor& view, const Tensor& source, ViewKind kind) {
  if (source.is_inference()) return;
  const AutogradMeta* parent = find_meta(source);
  // A view that was made a leaf is where gradients stop, so it is the base of its own views.
  const bool is_nested = parent != nullptr && parent->base.defined() && !parent->leaf_requires_grad;
  if (kind == ViewKind::kPlain && is_nested) kind = parent->view_kind;
  AutogradMeta& meta = meta_of(view);
  meta.view_kind = GradMode::is_taping() ? kind : ViewKind::kMadeWithoutGrad;
  meta.base = is_nested ? parent->base : source;
  meta.history_version = view.version();
}

void check_writable(const Tensor& tensor, bool taped) {
  TRIVET_CHECK(!tensor.is_inference() || thread_modes.inference,
               "Inplace update to inference tensor outside InferenceMode is not allowed. Clone it "
               "first");
  const AutogradMeta* meta = find_meta(tensor);
  if (!taped || meta == nullptr) return;
  if (meta->base.defined()) {
    TRIVET_CHECK(meta->view_kind == ViewKind::kPlain,
                 "this tensor is a view that {}, and is being modified inplace with gradients on. "
                 "Clone it first",
                 origin_of(meta->view_kind));
    TRIVET_CHECK(!meta->base.requires_grad() || !is_leaf(meta->base),
                 "a view of a leaf Variable that requires grad is being used in an in-place "
                 "operation. Write to it under no_grad");
  }
  TRIVET_CHECK(
      !tensor.requires_grad() || !is_leaf(tensor),
      "a leaf Variable that requires grad is being used in an in-place operation. Write to "
      "it under no_grad");
}

void bump_version(const Tensor& tensor) {
  if (!tensor.is_inference()) ++tensor.impl()->version()->value;
}

void rewrite_history(const Tensor& tensor, const Ref<Node>& node) {
  const Tensor base = meta_of(tensor).base;
  if (!base.defined()) {
    set_history(tensor, node);
    return;
  }
  node->outputs.push_back({TensorSpec::of(tensor)});
  set_history(base, make_write_through_view_node(base, tensor, node));
  set_history(tensor, make_view_node(base, tensor));
}

void become_view(const Tensor& tensor, const Tensor& view) {
  const bool taped = GradMode::is_taping() && tensor.requires_grad();
  check_writable(tensor, taped);
  Edge history = taped ? gradient_edge(view) : Edge();
  replace_elements(tensor, view.operand());
  bump_version(tensor);
  if (taped) {
    replace_history(meta_of(tensor), std::move(history));
    meta_of(tensor).history_version = tensor.version();
  }
}

}  // namespace trivet
