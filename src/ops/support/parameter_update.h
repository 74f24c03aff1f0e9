#pragma once

// One optimizer step over a list of parameters, as one pass over memory for each.
//
// A rule says what happens to one element. Its settings, numbers or operands, are inputs of the
// map, so that a new learning rate needs no new program:
//
//   void descend(UpdatedElement& x, Value rate) { x.parameter = x.parameter - rate * x.gradient; }
//   ...
//   update.apply<descend>(i, lr);

#include <utility>

#include "kernel/call.h"
#include "kernel/formula.h"
#include "tensor/tensor.h"

namespace trivet {

// A rule assigns to `parameter` and `state`. Maximizing and weight decay are applied already.
struct UpdatedElement {
  Value parameter;
  Value gradient;
  Values state;
};

struct WeightDecay {
  double strength = 0;
  // Given a learning rate, decay shrinks the parameter itself and stays out of the gradient.
  std::optional<double> decoupled_rate;
};

class ParameterUpdate {
 public:
  // One tensor for each parameter. An optional list may be empty, and the rule then lacks it.
  struct State {
    const char* name;
    TensorList tensors;
    bool optional = false;
  };

  // Checks everything, so that a refused step changes nothing. `counters` hold one number each,
  // like `step`. The lists must outlive this object.
  ParameterUpdate(TensorList parameters, TensorList gradients, List<State> states,
                  List<State> counters, WeightDecay decay, bool maximize);

  template <auto kRule, class... Settings>
  void apply(size_t index, const Settings&... settings) const {
    const Rule rule = [](UpdatedElement& element, List<Value> values) {
      [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        kRule(element, values[kIndex]...);
      }(std::index_sequence_for<Settings...>());
    };
    run(index, rule, {MapInput(settings)...});
  }

 private:
  using Rule = void (*)(UpdatedElement& element, List<Value> settings);
  struct Variant;

  void run(size_t index, Rule rule, List<MapInput> settings) const;

  TensorList parameters_;
  TensorList gradients_;
  SmallVector<TensorList, 3> states_;
  WeightDecay decay_;
  bool maximize_;
};

double read_counter(const Tensor& counter);
void write_counter(const Tensor& counter, double value);
// Adds one to `step`, and returns it.
double advance(const Tensor& step);

}  // namespace trivet
