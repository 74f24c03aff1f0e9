// A step is one matrix product and one map, in both passes. The sequence is a single node on the
// tape, so that the weight's gradient is one large product, not a sum of thin ones.

#include "ops/support/recurrence.h"

#include <algorithm>

#include "autograd/engine.h"
#include "autograd/tape.h"
#include "base/long_call.h"
#include "kernel/submit.h"
#include "ops/concat.h"
#include "ops/matmul.h"
#include "ops/split.h"
#include "ops/support/pointwise.h"
#include "ops/view.h"

namespace trivet {
namespace {

// ---- Step by step in ops, for higher derivatives and for projections ----

Tensor apply(Formula formula, TensorList gates, const Tensor& memory) {
  Pointwise bound("RecurrentCell", kFloatingOnly, formula);
  for (const Tensor& gate : gates) bound.add(gate);
  bound.add(memory);
  return bound.evaluate();
}

std::vector<Tensor> gates_of_step(const RecurrentCell& cell, const RecurrenceInputs& inputs,
                                  const Tensor& input_share, const Tensor& hidden) {
  const Tensor all = cell.separates_gates
                         ? cat({input_share, linear(hidden, inputs.weight, inputs.bias)}, 1)
                         : linear(hidden, inputs.weight, input_share);
  return split(all, inputs.memory.size(1), 1);
}

Tensor with_leading_rows(const Tensor& state, const Tensor& rows) {
  const int64_t rest = state.size(0) - rows.size(0);
  return rest == 0 ? rows : cat({rows, narrow(state, 0, rows.size(0), rest)}, 0);
}

RecurrenceOutputs composite_recurrence(const RecurrentCell& cell, const Schedule& schedule,
                                       const RecurrenceInputs& inputs) {
  Shape batch_sizes;
  for (const Schedule::Step& step : schedule.steps) batch_sizes.push_back(step.batch);
  if (schedule.reversed) std::ranges::reverse(batch_sizes);
  // Each piece is replaced by its step's output.
  std::vector<Tensor> pieces = split_with_sizes(inputs.gates, batch_sizes, 0);

  Tensor hidden = inputs.hidden;
  Tensor memory = inputs.memory;
  for (size_t i = 0; i < pieces.size(); ++i) {
    stop_if_interrupted();
    Tensor& piece = pieces[schedule.reversed ? pieces.size() - 1 - i : i];
    const int64_t batch = piece.size(0);
    const std::vector<Tensor> gates =
        gates_of_step(cell, inputs, piece, narrow(hidden, 0, 0, batch));
    const Tensor previous = narrow(memory, 0, 0, batch);
    piece = apply(cell.hidden, gates, previous);
    if (inputs.projection.defined()) piece = linear(piece, inputs.projection);
    hidden = with_leading_rows(hidden, piece);
    memory = with_leading_rows(memory, apply(cell.memory, gates, previous));
  }
  return {cat(pieces, 0), hidden, memory};
}

// `saved` holds the first five of RecurrenceInputs, in order.
Gradients composite_gradients(const RecurrentCell& cell, const Schedule& schedule,
                              std::array<Tensor, 5> saved, const Backward& pass) {
  // Differentiating with respect to fresh views leaves out the paths from one input to another,
  // which the running pass will follow itself.
  std::vector<Tensor> wanted;
  for (size_t i = 0; i < saved.size(); ++i) {
    if (!pass.needs(i)) continue;
    saved[i] = view(saved[i], saved[i].sizes());
    wanted.push_back(saved[i]);
  }
  const auto [sequence, hidden, memory] =
      composite_recurrence(cell, schedule, {saved[0], saved[1], saved[2], saved[3], saved[4]});
  std::vector<Tensor> roots;
  std::vector<Tensor> seeds;
  for (size_t i = 0; const Tensor& output : {sequence, hidden, memory}) {
    const Tensor& seed = pass.grad(i++);
    if (!seed.defined() || !output.requires_grad()) continue;
    roots.push_back(output);
    seeds.push_back(seed);
  }
  Gradients gradients(saved.size());
  if (roots.empty()) return gradients;
  const std::vector<Tensor> found =
      grad(roots, wanted, seeds, {.retain_graph = true, .create_graph = true});
  for (size_t i = 0, next = 0; i < saved.size(); ++i) {
    if (pass.needs(i)) gradients[i] = found[next++];
  }
  return gradients;
}

// ---- In calls ----

// From this many steps, transposing the weight once costs less than reading it transposed.
constexpr size_t kStepsToTranspose = 16;

Operand rows_of(const Operand& sequence, const Schedule::Step& step) {
  return sequence.narrow(0, step.first_row, step.batch);
}
Operand active_rows(const Tensor& state, const Schedule::Step& step) {
  return state.operand().narrow(0, 0, step.batch);
}

// Appends each run of `size` columns as an operand of a map.
template <class Operands>
void append_columns(Operands& operands, const Operand& matrix, int64_t size) {
  for (int64_t first = 0; first < matrix.sizes[1]; first += size) {
    operands.push_back(matrix.narrow(1, first, size));
  }
}

// A state for a loop to update in place: a copy of `initial`, or zeros if that is undefined.
Tensor running_state(const Tensor& initial, IntList sizes, const Tensor& like) {
  Tensor state = like.new_empty(sizes);
  if (initial.defined())
    run_copy(initial.operand(), state.operand());
  else
    run_fill(0, state.operand());
  return state;
}

// What the forward pass leaves for the gradient, with a row for each row of the sequence.
struct Trace {
  Tensor kept;
  Tensor previous_hidden;
};

// Fills `trace` if its tensors are defined.
RecurrenceOutputs run_forward(const RecurrentCell& cell, const Schedule& schedule,
                              const RecurrenceInputs& inputs, const Trace& trace) {
  const Shape& state_sizes = inputs.hidden.sizes();
  const int64_t size = state_sizes[1];
  RecurrenceOutputs outputs{inputs.gates.new_empty({inputs.gates.size(0), size}),
                            running_state(inputs.hidden, state_sizes, inputs.gates),
                            running_state(inputs.memory, state_sizes, inputs.gates)};
  const Tensor products = inputs.gates.new_empty({state_sizes[0], inputs.gates.size(1)});
  Operand weight = inputs.weight.operand().transpose(0, 1);
  if (schedule.steps.size() >= kStepsToTranspose) weight = contiguous_copy(weight, weight.dtype);
  const bool keeps = trace.kept.defined();

  for (const Schedule::Step& step : schedule.steps) {
    stop_if_interrupted();
    const Operand hidden = active_rows(outputs.hidden, step);
    const Operand memory = active_rows(outputs.memory, step);
    const Operand gates = active_rows(products, step);
    const Operand input_share = rows_of(inputs.gates.operand(), step);
    const Operand bias = cell.separates_gates ? inputs.bias.optional_operand() : input_share;
    submit(MatmulCall{hidden, weight, bias.defined() ? bias.expand(gates.sizes) : bias, gates});

    MapInputs read;
    if (cell.separates_gates) append_columns(read, input_share, size);
    append_columns(read, gates, size);
    read.push_back(memory);
    SmallVector<Operand, 1> written{hidden, memory, rows_of(outputs.sequence.operand(), step)};
    if (keeps) {
      run_copy(hidden, rows_of(trace.previous_hidden.operand(), step));
      append_columns(written, rows_of(trace.kept.operand(), step), size);
    }
    run_map(keeps ? cell.keeping_step : cell.step, hidden.dtype, std::move(read),
            std::move(written));
  }
  return outputs;
}

Gradients run_backward(const RecurrentCell& cell, const Schedule& schedule, const Tensor& weight,
                       const Trace& trace, IntList state_sizes, const Backward& pass) {
  const int64_t size = state_sizes[1];
  const Tensor hidden_gradient = running_state(pass.grad(1), state_sizes, weight);
  const Tensor memory_gradient = running_state(pass.grad(2), state_sizes, weight);
  const Tensor input_share = weight.new_empty({trace.kept.size(0), weight.size(0)});
  const Tensor hidden_share = cell.separates_gates ? input_share.similar() : input_share;

  for (size_t i = schedule.steps.size(); i-- > 0;) {
    stop_if_interrupted();
    const Schedule::Step& step = schedule.steps[i];
    const Operand hidden = active_rows(hidden_gradient, step);
    const Operand memory = active_rows(memory_gradient, step);
    const Operand gates = rows_of(hidden_share.operand(), step);

    MapInputs read;
    append_columns(read, rows_of(trace.kept.operand(), step), size);
    read.push_back(hidden);
    read.push_back(memory);
    read.push_back(pass.grad().defined() ? MapInput(rows_of(pass.grad().operand(), step)) : 0);
    SmallVector<Operand, 1> written;
    if (cell.separates_gates) append_columns(written, rows_of(input_share.operand(), step), size);
    append_columns(written, gates, size);
    written.push_back(memory);
    run_map(cell.step_gradient, hidden.dtype, std::move(read), std::move(written));
    if (i > 0 || pass.needs(3))
      submit(MatmulCall{.a = gates, .b = weight.operand(), .output = hidden});
  }
  return {input_share, pass.needs(1) ? mm(t(hidden_share), trace.previous_hidden) : Tensor(),
          pass.needs(2) ? hidden_share : Tensor(), pass.needs(3) ? hidden_gradient : Tensor(),
          memory_gradient};
}

}  // namespace

Schedule::Schedule(IntList batch_sizes, bool backwards) : reversed(backwards) {
  int64_t first_row = 0;
  for (const int64_t batch : batch_sizes) {
    steps.push_back({first_row, batch});
    first_row += batch;
  }
  if (reversed) std::ranges::reverse(steps);
}

RecurrenceOutputs run_recurrence(const RecurrentCell& cell, const Schedule& schedule,
                                 const RecurrenceInputs& inputs) {
  if (inputs.projection.defined()) return composite_recurrence(cell, schedule, inputs);
  const std::array given{inputs.gates, inputs.weight, inputs.bias, inputs.hidden, inputs.memory};
  Tape tape{"Recurrence", given};
  if (!tape) return run_forward(cell, schedule, inputs, {});

  const int64_t rows = inputs.gates.size(0);
  const int64_t size = inputs.hidden.size(1);
  const Trace trace{inputs.gates.new_empty({rows, cell.kept_count * size}),
                    inputs.gates.new_empty({rows, size})};
  RecurrenceOutputs outputs = run_forward(cell, schedule, inputs, trace);
  std::array<Saved, 5> saved;
  std::ranges::transform(given, saved.begin(), [&](const Tensor& x) { return tape.save(x); });
  tape.record({outputs.sequence, outputs.hidden, outputs.memory},
              [&cell, schedule, saved, kept = tape.save(trace.kept),
               previous = tape.save(trace.previous_hidden),
               state_sizes = inputs.hidden.sizes()](const Backward& pass) {
                if (!Backward::is_differentiable()) {
                  return run_backward(cell, schedule, pass[saved[1]], {pass[kept], pass[previous]},
                                      state_sizes, pass);
                }
                std::array<Tensor, 5> tensors;
                std::ranges::transform(saved, tensors.begin(), [&](Saved x) { return pass[x]; });
                return composite_gradients(cell, schedule, tensors, pass);
              });
  return outputs;
}

}  // namespace trivet
