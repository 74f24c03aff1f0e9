// LSTM, GRU and plain recurrent networks: stacks of layers over sequences, and single cells.

#include "ops/recurrent.inc"
//
#include <algorithm>
#include <functional>
#include <numeric>

#include "kernel/host.h"
#include "ops/concat.h"
#include "ops/dropout.h"
#include "ops/matmul.h"
#include "ops/split.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/support/recurrence.h"
#include "ops/view.h"

namespace trivet {
namespace {

// The parameters of one direction of one layer. The last three are optional.
struct Weights {
  Tensor input;
  Tensor hidden;
  Tensor input_bias;
  Tensor hidden_bias;
  Tensor projection;
};

// Only an LSTM has a memory of its own.
struct State {
  const Tensor& memory_or_hidden() const { return memory.defined() ? memory : hidden; }

  Tensor hidden;
  Tensor memory;
};

State lstm_state(TensorList hx) {
  TRIVET_CHECK(hx.size() == 2, "hx must hold a hidden and a cell state, got {} tensors", hx.size());
  return {hx[0], hx[1]};
}

void check_layer(const RecurrentCell& cell, const Tensor& rows, int64_t batch, const State& state,
                 const Weights& weights) {
  check_floating(rows, "input");
  check_rank(weights.hidden, "w_hh", 2);
  const int64_t size = weights.hidden.size(0) / cell.gate_count;
  const int64_t gates = size * cell.gate_count;
  TRIVET_CHECK(size > 0, "w_hh needs a row for each of {} gates, got {}", cell.gate_count,
               weights.hidden.sizes());
  const int64_t emitted = weights.projection.defined() ? weights.projection.size(0) : size;
  const auto check = [&](const Tensor& tensor, const char* name, IntList sizes) {
    check_sizes(tensor, name, sizes);
    check_same_dtype(rows, "input", tensor, name);
    TRIVET_CHECK(!tensor.defined() || tensor.device() == rows.device(),
                 "{} must be on the input's device {}, got {}", name, rows.device(),
                 tensor.device());
  };
  check(weights.input, "w_ih", {gates, rows.size(1)});
  check(weights.hidden, "w_hh", {gates, emitted});
  check(weights.input_bias, "b_ih", {gates});
  check(weights.hidden_bias, "b_hh", {gates});
  check(weights.projection, "w_hr", {emitted, size});
  check(state.hidden, "the hidden state", {batch, emitted});
  check(state.memory, "the cell state", {batch, size});
}

RecurrenceOutputs run_direction(const RecurrentCell& cell, const Tensor& rows, IntList batch_sizes,
                                bool reversed, const State& state, Weights weights) {
  check_layer(cell, rows, batch_sizes.front(), state, weights);
  if (!cell.separates_gates && weights.hidden_bias.defined()) {
    const Tensor bias = std::exchange(weights.hidden_bias, {});
    weights.input_bias = weights.input_bias.defined() ? weights.input_bias + bias : bias;
  }
  return run_recurrence(
      cell, {batch_sizes, reversed},
      {linear(rows, weights.input, weights.input_bias), weights.hidden, weights.hidden_bias,
       state.hidden, state.memory_or_hidden(), weights.projection});
}

RecurrenceOutputs run_cell(const RecurrentCell& cell, const Tensor& input, const State& state,
                           const Weights& weights) {
  check_rank(input, "input", 2);
  return run_direction(cell, input, {input.size(0)}, false, state, weights);
}

// A stack of layers, as the ops describe it.
struct Network {
  RecurrenceOutputs run_padded(const Tensor& input, const State& state, bool batch_first) const {
    check_rank(input, "input", 3);
    const Tensor steps = batch_first ? transpose(input, 0, 1) : input;
    TRIVET_CHECK(steps.size(0) > 0, "the sequence must not be empty, got {}", input.sizes());
    // Each step costs memory even without elements, and a model's file can declare any length.
    constexpr int64_t kMostMetaSteps = 1 << 20;
    TRIVET_CHECK(!input.device().is_meta() || steps.size(0) <= kMostMetaSteps,
                 "a declared sequence has at most {} steps, got {}", kMostMetaSteps, steps.size(0));
    RecurrenceOutputs result =
        run(flatten(steps, 0, 1), Shape(steps.size(0), steps.size(1)), state);
    result.sequence = unflatten(result.sequence, 0, {steps.size(0), steps.size(1)});
    if (batch_first) result.sequence = transpose(result.sequence, 0, 1);
    return result;
  }

  RecurrenceOutputs run_packed(const Tensor& data, const Tensor& batch_sizes,
                               const State& state) const {
    check_rank(data, "data", 2);
    TRIVET_CHECK(
        batch_sizes.dim() == 1 && batch_sizes.dtype() == DType::kInt64 && batch_sizes.numel() > 0,
        "batch_sizes must be a vector of int64 and not empty, got {} of {}", batch_sizes.sizes(),
        batch_sizes.dtype());
    Shape sizes(batch_sizes.numel());
    read_elements(batch_sizes.operand(), sizes.data());
    TRIVET_CHECK(std::ranges::is_sorted(sizes, std::greater()) && sizes.back() >= 0 &&
                     sizes.front() <= data.size(0) &&
                     std::reduce(sizes.begin(), sizes.end()) == data.size(0),
                 "batch_sizes must never grow, and add up to the {} rows of data, got {}",
                 data.size(0), sizes);
    return run(data, sizes, state);
  }

  RecurrenceOutputs run(Tensor rows, IntList batch_sizes, const State& state) const {
    check_counts(state);
    const std::vector<Tensor> first_hidden = unbind(state.hidden, 0);
    const std::vector<Tensor> first_memory =
        state.memory.defined() ? unbind(state.memory, 0) : std::vector<Tensor>(first_hidden.size());
    std::vector<Tensor> last_hidden;
    std::vector<Tensor> last_memory;
    for (int64_t layer = 0; layer < layers; ++layer) {
      if (layer > 0) rows = dropout(rows, dropout_p, training);
      std::vector<Tensor> sequences;
      for (int64_t direction = 0; direction < directions(); ++direction) {
        const int64_t i = layer * directions() + direction;
        const RecurrenceOutputs result =
            run_direction(cell, rows, batch_sizes, direction == 1,
                          {first_hidden[i], first_memory[i]}, weights(i, projects(state)));
        sequences.push_back(result.sequence);
        last_hidden.push_back(result.hidden);
        last_memory.push_back(result.memory);
      }
      rows = bidirectional ? cat(sequences, 1) : sequences.front();
    }
    return {rows, stack(last_hidden, 0), state.memory.defined() ? stack(last_memory, 0) : Tensor()};
  }

  int64_t directions() const { return bidirectional ? 2 : 1; }
  static bool projects(const State& state) {
    return state.hidden.size(2) != state.memory_or_hidden().size(2);
  }
  int64_t weight_count(bool projecting) const {
    return (has_biases ? 4 : 2) + (projecting ? 1 : 0);
  }

  Weights weights(int64_t index, bool projecting) const {
    const int64_t count = weight_count(projecting);
    const TensorList own = parameters.drop_first(index * count).first(count);
    return {own[0], own[1], has_biases ? own[2] : Tensor(), has_biases ? own[3] : Tensor(),
            projecting ? own.back() : Tensor()};
  }

  void check_counts(const State& state) const {
    TRIVET_CHECK(layers > 0, "num_layers must be positive, got {}", layers);
    const int64_t count = checked_product({layers, directions()});
    for (const Tensor& initial : {state.hidden, state.memory_or_hidden()}) {
      TRIVET_CHECK(initial.dim() == 3 && initial.size(0) == count,
                   "a state must be [{}, batch, size], got {}", count, initial.sizes());
    }
    const int64_t expected = checked_product({count, weight_count(projects(state))});
    TRIVET_CHECK(std::ssize(parameters) == expected, "expected {} parameters, got {}", expected,
                 parameters.size());
  }

  const RecurrentCell& cell;
  TensorList parameters;
  bool has_biases;
  int64_t layers;
  double dropout_p;
  bool training;
  bool bidirectional;
};

std::array<Tensor, 3> with_memory(const RecurrenceOutputs& result) {
  return {result.sequence, result.hidden, result.memory};
}
std::array<Tensor, 2> without_memory(const RecurrenceOutputs& result) {
  return {result.sequence, result.hidden};
}

}  // namespace

TRIVET_OP(lstm,
          "lstm(Tensor input, Tensor[] hx, Tensor[] params, bool has_biases, int num_layers, "
          "float dropout, bool train, bool bidirectional, bool batch_first) "
          "-> (Tensor, Tensor, Tensor)",
          function, autocast(lower)) {
  const Network network{RecurrentCell::lstm(), params, has_biases, num_layers, dropout, train,
                        bidirectional};
  return with_memory(network.run_padded(input, lstm_state(hx), batch_first));
}

TRIVET_OP(lstm_packed,
          "lstm(Tensor data, Tensor batch_sizes, Tensor[] hx, Tensor[] params, "
          "bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) "
          "-> (Tensor, Tensor, Tensor)",
          function, autocast(widest, lower)) {
  const Network network{RecurrentCell::lstm(), params, has_biases, num_layers, dropout, train,
                        bidirectional};
  return with_memory(network.run_packed(data, batch_sizes, lstm_state(hx)));
}

TRIVET_OP(lstm_cell,
          "lstm_cell(Tensor input, Tensor[] hx, Tensor w_ih, Tensor w_hh, "
          "Tensor? b_ih=None, Tensor? b_hh=None) -> (Tensor, Tensor)",
          function, autocast(widest, lower)) {
  const RecurrenceOutputs result =
      run_cell(RecurrentCell::lstm(), input, lstm_state(hx), {w_ih, w_hh, b_ih, b_hh});
  return {result.hidden, result.memory};
}

TRIVET_OP(gru,
          "gru(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, "
          "float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
          function, autocast(widest, lower)) {
  const Network network{RecurrentCell::gru(), params, has_biases, num_layers, dropout, train,
                        bidirectional};
  return without_memory(network.run_padded(input, {hx}, batch_first));
}

TRIVET_OP(gru_packed,
          "gru(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, "
          "bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) "
          "-> (Tensor, Tensor)",
          function, autocast(widest, lower)) {
  const Network network{RecurrentCell::gru(), params, has_biases, num_layers, dropout, train,
                        bidirectional};
  return without_memory(network.run_packed(data, batch_sizes, {hx}));
}

TRIVET_OP(gru_cell,
          "gru_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, "
          "Tensor? b_ih=None, Tensor? b_hh=None) -> Tensor",
          function, autocast(widest, lower)) {
  return run_cell(RecurrentCell::gru(), input, {hx}, {w_ih, w_hh, b_ih, b_hh}).hidden;
}

TRIVET_OP(rnn_tanh,
          "rnn_tanh(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, "
          "float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
          function, autocast(lower)) {
  const Network network{RecurrentCell::tanh(), params, has_biases, num_layers, dropout, train,
                        bidirectional};
  return without_memory(network.run_padded(input, {hx}, batch_first));
}

TRIVET_OP(rnn_tanh_packed,
          "rnn_tanh(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, "
          "bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) "
          "-> (Tensor, Tensor)",
          function, autocast(lower)) {
  const Network network{RecurrentCell::tanh(), params, has_biases, num_layers, dropout, train,
                        bidirectional};
  return without_memory(network.run_packed(data, batch_sizes, {hx}));
}

TRIVET_OP(rnn_tanh_cell,
          "rnn_tanh_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, "
          "Tensor? b_ih=None, Tensor? b_hh=None) -> Tensor",
          function, autocast(lower)) {
  return run_cell(RecurrentCell::tanh(), input, {hx}, {w_ih, w_hh, b_ih, b_hh}).hidden;
}

TRIVET_OP(rnn_relu,
          "rnn_relu(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, "
          "float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
          function, autocast(lower)) {
  const Network network{RecurrentCell::relu(), params, has_biases, num_layers, dropout, train,
                        bidirectional};
  return without_memory(network.run_padded(input, {hx}, batch_first));
}

TRIVET_OP(rnn_relu_packed,
          "rnn_relu(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, "
          "bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) "
          "-> (Tensor, Tensor)",
          function, autocast(lower)) {
  const Network network{RecurrentCell::relu(), params, has_biases, num_layers, dropout, train,
                        bidirectional};
  return without_memory(network.run_packed(data, batch_sizes, {hx}));
}

TRIVET_OP(rnn_relu_cell,
          "rnn_relu_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, "
          "Tensor? b_ih=None, Tensor? b_hh=None) -> Tensor",
          function, autocast(lower)) {
  return run_cell(RecurrentCell::relu(), input, {hx}, {w_ih, w_hh, b_ih, b_hh}).hidden;
}

}  // namespace trivet
