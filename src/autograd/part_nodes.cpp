#include "autograd/part_nodes.h"

#include "autograd/accumulate.h"
#include "autograd/engine_ops.h"
#include "tensor/no_autocast.h"

namespace trivet {
namespace {

void make_overwritable(Tensor& total, const TensorSpec& spec) {
  if (!total.defined()) {
    total = kEngineOps.full(spec, 0);
  } else if (!can_overwrite(total)) {
    const Tensor shared = std::exchange(total, total.similar());
    kEngineOps.copy(total, shared);
  }
}

}  // namespace

Gradients GatherNode::gradient(const Backward& pass) const {
  const Tensor total = kEngineOps.full({input_sizes, pass.grad().dtype(), pass.grad().device()}, 0);
  add_gradient_to(total, pass);
  return {total};
}

void PartTape::attach_to(const Tensor& output, Ref<PartNode> node) {
  node->input_sizes = input_.sizes();
  attach(std::move(node), TensorList(&output, 1), /*in_place=*/false);
}

bool add_gradient_of_part(PartNode& part, Gradients& output_gradients, List<const ViewNode*> views,
                          const TensorSpec& whole, Tensor& total) {
  const Tensor& gradient = output_gradients[0];
  const auto* view = dynamic_cast<const ViewNode*>(&part);
  const bool views_all = view != nullptr && gradient.numel() >= product(view->input_sizes);
  if (views_all || gradient.dtype() != whole.dtype || gradient.device() != whole.device) {
    return false;
  }
  const OpScope scope("backward");
  const NoAutocast in_the_precision_of_the_forward_pass;
  make_overwritable(total, whole);

  // Sizes differ only where the program has assigned to `.data`, which the usual path reports.
  std::optional<Operand> elements = total.operand();
  const auto fits = [&](const PartNode& node) {
    return elements && elements->sizes == node.input_sizes;
  };
  for (size_t i = views.size(); i-- > 0;) {
    elements = fits(*views[i]) ? views[i]->same_view_of(*elements) : std::nullopt;
  }
  if (!fits(part)) return false;
  if (view != nullptr) elements = view->same_view_of(*elements);
  if (!elements) return false;
  const Tensor place = elements->same_elements(total.operand())
                           ? total
                           : kEngineOps.writable_view(total, std::move(*elements));
  if (!place.defined()) return false;

  if (view != nullptr) {
    kEngineOps.add_in_place(place, gradient);
  } else {
    static_cast<const GatherNode&>(part).add_gradient_to(place, {part, output_gradients, {true}});
  }
  return true;
}

}  // namespace trivet
