#pragma once

// How an op states its gradient:
//
//   if (Tape tape{"Mm", {a, b}}) {
//     tape.record(result, [a = tape.save_for(1, a), b = tape.save_for(0, b)](const Backward& pass)
//     {
//       return Gradients{pass.needs(0) ? mm(pass.grad(), t(pass[b])) : Tensor(),
//                        pass.needs(1) ? mm(t(pass[a]), pass.grad()) : Tensor()};
//     });
//   }
//
// A gradient is written in ops, so it can be differentiated again. It captures Saved handles and
// plain values (a Shape, never an IntList), and no Tensor.

#include <utility>

#include "autograd/saved.h"
#include "tensor/modes.h"

namespace trivet {

struct Saved {
  int slot = -1;  // -1 unpacks to an undefined tensor
};

class OpNode;

// What a gradient function sees. It runs only if some output has a gradient.
class Backward {
 public:
  Backward(OpNode& node, Gradients& output_gradients, List<bool> needed)
      : node_(node), output_gradients_(output_gradients), needed_(needed) {}

  // Undefined for an output, of several, that was not used.
  const Tensor& grad(size_t output = 0) const { return output_gradients_[output]; }
  bool needs(size_t input) const { return needed_[input]; }
  Tensor operator[](Saved saved) const;
  // Under `create_graph`. Only otherwise may a gradient use a kernel that has no gradient itself.
  static bool is_differentiable() { return GradMode::is_taping(); }

 private:
  OpNode& node_;
  Gradients& output_gradients_;
  List<bool> needed_;
};

class OpNode : public Node {
 public:
  std::string name() const override;
  Gradients backward(Gradients& output_gradients, List<bool> needed) override;
  void release_saved() override;

  const char* op = nullptr;
  SmallVector<SavedTensor, 2> saved;

 private:
  virtual Gradients gradient(const Backward& pass) const = 0;
};

class Tape {
 public:
  // `op` is in CamelCase, and PyTorch's name for the node where it has one. Inputs may be
  // undefined.
  Tape(const char* op, TensorList inputs) : op_(op) {
    if (GradMode::is_taping()) connect(inputs);
  }

  // Whether there is anything to record.
  explicit operator bool() const { return !edges_.empty(); }
  bool needs(size_t input) const { return *this && edges_[input].node; }

  // Keeps an input, an output or an intermediate, as it is when `record` is called.
  Saved save(const Tensor& tensor);
  // Keeps it only if that input needs a gradient.
  Saved save_for(size_t input, const Tensor& tensor) {
    return needs(input) ? save(tensor) : Saved();
  }

  // Outputs must be new tensors. Those of integer dtypes get no history, but keep their number.
  template <class Gradient>
  void record(TensorList outputs, Gradient gradient) {
    attach(make_node(std::move(gradient)), outputs, /*in_place=*/false);
  }
  template <class Gradient>
  void record(const Tensor& output, Gradient gradient) {
    record(TensorList(&output, 1), std::move(gradient));
  }

 protected:
  template <class Gradient>
  static Ref<OpNode> make_node(Gradient gradient) {
    struct GradientNode final : OpNode {
      explicit GradientNode(Gradient given) : function(std::move(given)) {}
      Gradients gradient(const Backward& pass) const override { return function(pass); }
      Gradient function;
    };
    return Ref<GradientNode>::make(std::move(gradient));
  }
  void attach(const Ref<OpNode>& node, TensorList outputs, bool in_place);

 private:
  void connect(TensorList inputs);

  const char* op_;
  SmallVector<Edge, 3> edges_;
  SmallVector<Tensor, 4> to_save_;
};

// The tape of an op that overwrites its first input. Make it before the write, whether or not
// anything needs a gradient: it checks that the write is allowed and bumps the version.
// Saving the first input saves the new values; a gradient that needs the old ones saves a clone.
class InPlaceTape : private Tape {
 public:
  InPlaceTape(const char* op, TensorList inputs);

  using Tape::needs;
  using Tape::save;
  using Tape::save_for;
  using Tape::operator bool;

  template <class Gradient>
  void record(const Tensor& written, Gradient gradient) {
    attach(make_node(std::move(gradient)), TensorList(&written, 1), /*in_place=*/true);
  }
};

}  // namespace trivet
