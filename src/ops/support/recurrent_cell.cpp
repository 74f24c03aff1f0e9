#include "ops/support/recurrent_cell.h"

namespace trivet {
namespace {

struct Step {
  Value hidden;
  Value memory;
  Values kept;
};

struct Equations {
  int gate_count;
  bool separates_gates;
  int kept_count;
  Step (*forward)(List<Value> gates, Value memory);
  Values (*backward)(List<Value> kept, Value hidden_gradient, Value memory_gradient);
};

// Derivatives in terms of the function's result.
Value sigmoid_slope(Value y) { return y * (1 - y); }
Value tanh_slope(Value y) { return 1 - y * y; }

Step lstm_forward(List<Value> gates, Value previous) {
  const Value admit = fn::sigmoid(gates[0]);
  const Value retain = fn::sigmoid(gates[1]);
  const Value candidate = fn::tanh(gates[2]);
  const Value emit = fn::sigmoid(gates[3]);
  const Value memory = retain * previous + admit * candidate;
  const Value squashed = fn::tanh(memory);
  return {emit * squashed, memory, {admit, retain, candidate, emit, squashed, previous}};
}

Values lstm_backward(List<Value> kept, Value hidden_gradient, Value memory_gradient) {
  const Value admit = kept[0];
  const Value retain = kept[1];
  const Value candidate = kept[2];
  const Value emit = kept[3];
  const Value squashed = kept[4];
  const Value previous = kept[5];
  const Value total = memory_gradient + hidden_gradient * emit * tanh_slope(squashed);
  return {total * candidate * sigmoid_slope(admit), total * previous * sigmoid_slope(retain),
          total * admit * tanh_slope(candidate), hidden_gradient * squashed * sigmoid_slope(emit),
          total * retain};
}

Step gru_forward(List<Value> gates, Value previous) {
  const Value reset = fn::sigmoid(gates[0] + gates[3]);
  const Value retain = fn::sigmoid(gates[1] + gates[4]);
  const Value candidate = fn::tanh(gates[2] + reset * gates[5]);
  const Value surplus = previous - candidate;
  const Value hidden = candidate + retain * surplus;
  return {hidden, hidden, {reset, retain, candidate, surplus, gates[5]}};
}

Values gru_backward(List<Value> kept, Value hidden_gradient, Value memory_gradient) {
  const Value reset = kept[0];
  const Value retain = kept[1];
  const Value candidate = kept[2];
  const Value surplus = kept[3];
  const Value recalled = kept[4];
  const Value total = hidden_gradient + memory_gradient;
  const Value of_candidate = total * (1 - retain) * tanh_slope(candidate);
  const Value of_reset = of_candidate * recalled * sigmoid_slope(reset);
  const Value of_retain = total * surplus * sigmoid_slope(retain);
  return {of_reset,      of_retain, of_candidate, of_reset, of_retain, of_candidate * reset,
          total * retain};
}

template <Value (*kActivation)(Value)>
Step plain_forward(List<Value> gates, Value /*previous*/) {
  const Value hidden = kActivation(gates[0]);
  return {hidden, hidden, {hidden}};
}

Values tanh_backward(List<Value> kept, Value hidden_gradient, Value memory_gradient) {
  return {(hidden_gradient + memory_gradient) * tanh_slope(kept[0]), 0};
}

Values relu_backward(List<Value> kept, Value hidden_gradient, Value memory_gradient) {
  return {fn::select(kept[0] <= 0, 0, hidden_gradient + memory_gradient), 0};
}

RecurrentCell make_cell(const Equations& equations) {
  const int input_count = equations.gate_count * (equations.separates_gates ? 2 : 1) + 1;
  const auto forward = [&](Values (*results)(const Step&)) {
    return Formula(input_count, [&](List<Value> inputs) {
      return results(equations.forward(inputs.drop_last(1), inputs.back()));
    });
  };
  return {
      .gate_count = equations.gate_count,
      .separates_gates = equations.separates_gates,
      .kept_count = equations.kept_count,
      .hidden = forward([](const Step& step) { return Values{step.hidden}; }),
      .memory = forward([](const Step& step) { return Values{step.memory}; }),
      .step =
          forward([](const Step& step) { return Values{step.hidden, step.memory, step.hidden}; }),
      .keeping_step = forward([](const Step& step) {
        Values results{step.hidden, step.memory, step.hidden};
        results.append(step.kept.begin(), step.kept.end());
        return results;
      }),
      .step_gradient = Formula(equations.kept_count + 3,
                               [&](List<Value> inputs) {
                                 const List<Value> gradients = inputs.last(3);
                                 return equations.backward(inputs.drop_last(3),
                                                           gradients[0] + gradients[2],
                                                           gradients[1]);
                               }),
  };
}

}  // namespace

const RecurrentCell& RecurrentCell::lstm() {
  static const RecurrentCell kCell = make_cell({4, false, 6, lstm_forward, lstm_backward});
  return kCell;
}

const RecurrentCell& RecurrentCell::gru() {
  static const RecurrentCell kCell = make_cell({3, true, 5, gru_forward, gru_backward});
  return kCell;
}

const RecurrentCell& RecurrentCell::tanh() {
  static const RecurrentCell kCell =
      make_cell({1, false, 1, plain_forward<fn::tanh>, tanh_backward});
  return kCell;
}

const RecurrentCell& RecurrentCell::relu() {
  static const RecurrentCell kCell =
      make_cell({1, false, 1, plain_forward<fn::relu>, relu_backward});
  return kCell;
}

}  // namespace trivet
