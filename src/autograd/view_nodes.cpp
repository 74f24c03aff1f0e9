#include "autograd/view_nodes.h"

#include "autograd/engine_ops.h"
#include "autograd/variable.h"

namespace trivet {
namespace {

class ViewNode final : public Node {
 public:
  ViewNode(const Tensor& base, const Tensor& view)
      : geometry_(ViewGeometry::of(base.operand(), view.operand())) {
    inputs.push_back(gradient_edge(base));
  }

  std::string name() const override { return "AsStridedBackward0"; }
  Gradients backward(Gradients& output_gradients, List<bool> /*needed*/) override {
    if (!output_gradients[0].defined()) return {};
    return {kEngineOps.gradient_of_base(output_gradients[0], geometry_)};
  }

 private:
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
    const auto [whole, part] = kEngineOps.copy_and_view(output_gradients[0], geometry_);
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
  return Ref<ViewNode>::make(base, view);
}

Ref<Node> make_write_through_view_node(const Tensor& base, const Tensor& view, Ref<Node> write) {
  return Ref<WriteThroughViewNode>::make(base, view, std::move(write));
}

}  // namespace trivet
