// Recurrent networks as their cells, step by step, and the cells as their gates.

#include "model/rewrites/rewrites.h"

namespace trivet::model {
namespace {

using A = const Arguments&;

Term sigmoid(const Term& x) { return call("sigmoid", {x}); }
Term tanh(const Term& x) { return call("tanh", {x}); }
Term input_gates(A a) { return call("linear", {a.x, a["w_ih"], a["b_ih"]}); }
Term hidden_gates(A a, const Term& hidden) {
  return call("linear", {hidden, a["w_hh"], a["b_hh"]});
}
Terms parts(const Term& gates, int64_t count) { return call("chunk", {gates, count, -1}).items(); }

Terms lstm_step(const Term& gates, const Term& memory) {
  const Terms gate = parts(gates, 4);
  const Term next = sigmoid(gate[1]) * memory + sigmoid(gate[0]) * tanh(gate[2]);
  return {sigmoid(gate[3]) * tanh(next), next};
}

Term gru_step(const Term& from_input, const Term& from_hidden, const Term& hidden) {
  const Terms x = parts(from_input, 3);
  const Terms h = parts(from_hidden, 3);
  const Term candidate = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
  return candidate + sigmoid(x[1] + h[1]) * (hidden - candidate);
}

// The state is the hidden one and, for an LSTM, the memory.
Terms step(std::string_view op, const Term& from_input, const Term& from_hidden,
           const Terms& state) {
  if (op.starts_with("lstm")) return lstm_step(from_input + from_hidden, state[1]);
  if (op.starts_with("gru")) return {gru_step(from_input, from_hidden, state[0])};
  return {call(op.starts_with("rnn_tanh") ? "tanh" : "relu", {from_input + from_hidden})};
}

Terms first_state(A a) {
  return a.node.name().starts_with("lstm") ? a["hx"].items() : Terms{a["hx"]};
}

Term cell(A a) {
  const Terms state = first_state(a);
  const Terms next = step(a.node.name(), input_gates(a), hidden_gates(a, state[0]), state);
  return next.size() == 1 ? next.front() : next;
}

// One direction of one layer, over [steps, batch, features]. Leaves the last state in `state`.
Term run_direction(A a, const Term& rows, List<Term> weights, bool backwards, Terms& state) {
  const bool has_biases = a["has_biases"].flag();
  const Term gates = call("linear", {rows, weights[0], has_biases ? weights[2] : Term()});
  const Terms steps = call("unbind", {gates, 0}).items();
  Terms outputs(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const size_t time = backwards ? steps.size() - 1 - i : i;
    const Term from_hidden =
        call("linear", {state[0], weights[1], has_biases ? weights[3] : Term()});
    state = step(a.node.name(), steps[time], from_hidden, state);
    if (weights.size() % 2 == 1) state[0] = call("linear", {state[0], weights.back()});
    outputs[time] = state[0];
  }
  return call("stack", {outputs, 0});
}

Term network(A a) {
  if (a.node.takes("batch_sizes")) throw NotFixed("it takes a packed sequence");
  if (a["train"].flag() && !a["dropout"].equals(0))
    throw NotFixed("its dropout draws random numbers");
  const bool is_batch_first = a["batch_first"].flag();
  if (!a.x.size(is_batch_first ? 1 : 0).is_fixed()) {
    throw NotFixed("the length of its sequence is dynamic");
  }
  const int64_t directions = a["bidirectional"].flag() ? 2 : 1;
  const int64_t count = a["num_layers"].integer() * directions;
  const Terms parameters = a["params"].items();
  const size_t each = parameters.size() / count;
  const Terms first = first_state(a);
  std::vector<Terms> last(first.size());
  Term rows = is_batch_first ? call("transpose", {a.x, 0, 1}) : a.x;
  Terms sequences;
  for (int64_t i = 0; i < count; ++i) {
    Terms state;
    for (const Term& all : first) state.push_back(call("select", {all, 0, i}));
    const List<Term> weights = List<Term>(parameters).drop_first(i * each).first(each);
    sequences.push_back(run_direction(a, rows, weights, i % directions == 1, state));
    for (size_t k = 0; k < state.size(); ++k) last[k].push_back(state[k]);
    if (std::ssize(sequences) == directions) rows = call("cat", {std::exchange(sequences, {}), 2});
  }
  Terms results{is_batch_first ? call("transpose", {rows, 0, 1}) : rows};
  for (const Terms& states : last) results.push_back(call("stack", {states, 0}));
  return results;
}

constexpr auto kRewrites = std::to_array<Rewrite>({
    {"lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", cell},
    {"lstm gru rnn_tanh rnn_relu", network},
});

}  // namespace

List<Rewrite> recurrent_rewrites() { return kRewrites; }

}  // namespace trivet::model
