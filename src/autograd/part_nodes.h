#pragma once

// The nodes of ops that read a part of a tensor. Such a gradient is zero elsewhere, so the engine
// adds it straight to that part of the tensor's sum, and a loop over rows stays linear.

#include <optional>

#include "autograd/tape.h"

namespace trivet {

class PartNode : public OpNode {
 public:
  Shape input_sizes;
};

class ViewNode : public PartNode {
 public:
  // The same view of other elements of the input's sizes, if their strides allow it.
  virtual std::optional<Operand> same_view_of(const Operand& elements) const = 0;
};

// Of a read through indices.
class GatherNode : public PartNode {
 public:
  // Adds the input's gradient to a tensor of the input's sizes.
  virtual void add_gradient_to(const Tensor& total, const Backward& pass) const = 0;

 private:
  Gradients gradient(const Backward& pass) const final;
};

class PartTape : public Tape {
 public:
  PartTape(const char* op, const Tensor& input) : Tape(op, {input}), input_(input) {}

  // `pick` is ViewNode::same_view_of. `base_gradient` takes the view's gradient and the node.
  template <class Pick, class BaseGradient>
  void record_view(const Tensor& view, Pick pick, BaseGradient base_gradient) {
    struct Recorded final : ViewNode {
      Recorded(Pick given_pick, BaseGradient given_gradient)
          : pick(std::move(given_pick)), base_gradient(std::move(given_gradient)) {}
      std::optional<Operand> same_view_of(const Operand& elements) const override {
        return pick(elements);
      }
      Gradients gradient(const Backward& pass) const override {
        return {base_gradient(pass.grad(), *this)};
      }
      Pick pick;
      BaseGradient base_gradient;
    };
    attach_to(view, Ref<Recorded>::make(std::move(pick), std::move(base_gradient)));
  }

  // `add` is GatherNode::add_gradient_to.
  template <class Add>
  void record_gather(const Tensor& output, Add add) {
    struct Recorded final : GatherNode {
      explicit Recorded(Add given) : add(std::move(given)) {}
      void add_gradient_to(const Tensor& total, const Backward& pass) const override {
        add(total, pass);
      }
      Add add;
    };
    attach_to(output, Ref<Recorded>::make(std::move(add)));
  }

 private:
  void attach_to(const Tensor& output, Ref<PartNode> node);

  const Tensor& input_;
};

// Adds the gradient of `part` to `total`, which may be undefined. `views` lead from the part's
// input back to the tensor of `whole`, whose sum `total` is. Returns false, with nothing added,
// where strides cannot reach the part.
bool add_gradient_of_part(PartNode& part, Gradients& output_gradients, List<const ViewNode*> views,
                          const TensorSpec& whole, Tensor& total);

}  // namespace trivet
