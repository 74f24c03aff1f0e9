// With the input's windows as columns, output = weight @ columns for each group, and the other two
// targets are that product's gradients.

#include "kernel/lowering/lowering.h"
#include "kernel/lowering/multiplied.h"
#include "kernel/lowering/windows.h"
#include "kernel/submit.h"

namespace trivet {
namespace {

void write_with_bias(const Operand& values, const Operand& bias, const Operand& target) {
  if (!bias.defined()) return run_copy(values, target);
  Operand per_channel = bias;
  while (per_channel.rank() < target.rank() - 1) per_channel = per_channel.unsqueeze(1);
  run_map(formula_of([](Value x, Value shift) { return x + shift; }), target.dtype,
          {values, per_channel}, {target});
}

class ColumnConvolution {
 public:
  explicit ColumnConvolution(const ConvolutionCall& call)
      : call_(call),
        positions_(IntList(call.output.sizes).drop_first(2)),
        filters_(call.weight.sizes[0] / call.groups),
        depth_(product(IntList(call.weight.sizes).drop_first(1))),
        places_(call.output.sizes[0] * product(positions_)) {}

  void write_output() const {
    const Operand values =
        reshaped(multiplied(weight(), columns()), call_.output.transpose(0, 1).sizes);
    write_with_bias(values.transpose(0, 1), call_.bias, call_.output);
  }

  void write_input() const {
    const Shape& sizes = call_.input.sizes;
    const Operand entries = reshaped(multiplied(weight().transpose(1, 2), output()),
                                     join({{sizes[1]}, call_.window.size, {sizes[0]}, positions_}));
    const Operand windows = entries.permute(inverse_permutation(column_order()));
    write_with_bias(summed_windows(windows, call_.window, sizes), call_.bias, call_.input);
  }

  void write_weight() const {
    const Operand values = multiplied(output(), columns().transpose(1, 2));
    run_copy(reshaped(values, call_.weight.sizes), call_.weight);
  }

 private:
  // From [n, c, positions..., taps...] to [c, taps..., n, positions...].
  Shape column_order() const {
    const size_t rank = positions_.size();
    const Shape all = all_dims(2 + 2 * std::ssize(positions_));
    const IntList dims = all;
    return join({{1}, dims.last(rank), {0}, dims.drop_last(rank).last(rank)});
  }

  Operand columns() const {
    const Operand windows =
        padded_windows(call_.input, call_.window, positions_, call_.input.dtype, 0);
    return reshaped(windows.permute(column_order()), {call_.groups, depth_, places_});
  }
  Operand weight() const { return reshaped(call_.weight, {call_.groups, filters_, depth_}); }
  Operand output() const {
    return reshaped(call_.output.transpose(0, 1), {call_.groups, filters_, places_});
  }

  const ConvolutionCall& call_;
  Shape positions_;
  int64_t filters_;  // in a group
  int64_t depth_;    // the elements of a filter
  int64_t places_;   // where a filter is applied, over the whole batch
};

}  // namespace

void lower(const ConvolutionCall& call) {
  const ColumnConvolution convolution(call);
  switch (call.target) {
    case ConvolutionCall::Target::kOutput: return convolution.write_output();
    case ConvolutionCall::Target::kInput: return convolution.write_input();
    case ConvolutionCall::Target::kWeight: return convolution.write_weight();
  }
}

}  // namespace trivet
