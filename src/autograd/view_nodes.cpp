#include "autograd/view_nodes.h"

#include "autograd/engine_ops.h"
#include "autograd/part_nodes.h"
#include "autograd/variable.h"

namespace trivet {
namespace {

class StridedNode final : public ViewNode {
 public:
  StridedNode(const Tensor& base, const Tensor& view)
      : geometry_(ViewGeometry::of(base.operand(), view.operand())) {
    op = "AsStrided";
    input_sizes = base.sizes();
    inputs.push_back(gradient_edge(base));
  }

  std::optional<Operand> same_view_of(const Operand& elements) const override {
    auto [base, view] = geometry_;
    const bool is_inside = view.dtype == base.dtype && view.numel() > 0 && base.is_dense() &&
                           view.offset >= base.offset &&
                           view.extent().second <= base.extent().second;
    if (!is_inside || elements.dtype != base.dtype || !elements.same_layout(base)) return {};
    view.storage = elements.storage;
    view.offset += elements.offset - base.offset;
    return view;
  }

 private:
  Gradients gradient(const Backward& pass) const override {
    return {kEngineOps.gradient_of_base(pass.grad(), geometry_)};
  }

  ViewGeometry geometry_;
};

class WriteThroughViewNode final : public Node {
 public:
  WriteThroughViewNode(const Tensor& base, const Tensor& view, Ref<Node> write)
      : geometry_(ViewGeometry::of(base.operand(), view.operand())), write_(std::move(write)) {
    inputs = write_->inputs;
    inputs[0] = gradient_edge(base);
  }

  std::string name() const override { return "CopySlices"; }
  Gradients backward(Gradients& output_gradients, List<bool> needed) override {
    if (!output_gradients[0].defined()) return {};
    const auto [whole, part] = kEngineOps.whole_and_view(output_gradients[0], geometry_);
    // The write may hand its gradient on as it is, so it gets a copy: `part` is overwritten below.
    Gradients written{part.similar()};
    kEngineOps.copy(written[0], part);
    Gradients gradients = write_->backward(written, needed);
    gradients.resize(inputs.size());
    if (needed[0]) {
      const TensorSpec zero{{}, part.dtype(), part.device()};
      kEngineOps.copy(part, gradients[0].defined() ? gradients[0] : kEngineOps.full(zero, 0));
      gradients[0] = whole;
    }
    return gradients;
  }
  void release_saved() override { write_->release_saved(); }

 private:
  ViewGeometry geometry_;
  Ref<Node> write_;
};

}  // namespace

ViewGeometry ViewGeometry::of(const Operand& base, const Operand& view) {
  ViewGeometry geometry{base, view};
  geometry.base.storage = geometry.view.storage = nullptr;
  return geometry;
}

Ref<Node> make_view_node(const Tensor& base, const Tensor& view) {
  return Ref<StridedNode>::make(base, view);
}

Ref<Node> make_write_through_view_node(const Tensor& base, const Tensor& view, Ref<Node> write) {
  return Ref<WriteThroughViewNode>::make(base, view, std::move(write));
}

}  // namespace trivet
