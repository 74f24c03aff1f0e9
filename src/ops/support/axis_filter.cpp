#include "ops/support/axis_filter.h"

#include "autograd/tape.h"
#include "kernel/submit.h"

namespace trivet {
namespace {

Tensor resized(const Tensor& tensor, int64_t dim, int64_t size, MemoryFormat format) {
  Shape sizes = tensor.sizes();
  sizes[dim] = size;
  return Tensor::empty(sizes, tensor.dtype(), tensor.device(), format);
}

Operand real_elements(const Tensor& tensor) {
  return is_complex(tensor.dtype()) ? tensor.operand().as_real() : tensor.operand();
}

// One tap's row of a table, repeated along the other dims of `output`.
Operand spread(const Operand& table, int64_t tap, int64_t dim, const Operand& output) {
  Shape strides(output.sizes.size(), 0);
  strides[dim] = table.strides[1];
  return table.select(0, tap).restrided(output.sizes, strides);
}

// `input` as a gather or a scatter sees it: the indexed dim, and then the dims of `output`.
Operand indexed(const Operand& input, int64_t dim, const Operand& output) {
  Shape strides = join({{input.strides[dim]}, input.strides});
  strides[1 + dim] = 0;
  return input.restrided(join({{input.sizes[dim]}, output.sizes}), strides);
}

}  // namespace

Tensor AxisFilter::apply(const Tensor& input) const {
  static const Formula kBlend([](Value a, Value u, Value b, Value v) { return a * u + b * v; });
  Tensor result = resized(input, dim, sources.sizes[1], format);
  const Operand output = real_elements(result);
  const Operand source = indexed(real_elements(input), dim, output);
  submit(GatherCall{source, {spread(sources, 0, dim, output)}, {}, output});
  if (weights.defined()) {
    const Operand term = result.similar().operand();
    for (int64_t tap = 1; tap < sources.sizes[0]; ++tap) {
      submit(GatherCall{source, {spread(sources, tap, dim, output)}, {}, term});
      // The first tap is weighted along with the second, which saves a pass.
      const MapInput earlier = tap == 1 ? MapInput(spread(weights, 0, dim, output)) : MapInput(1);
      run_map(kBlend, output.dtype, {output, earlier, term, spread(weights, tap, dim, output)},
              {output});
    }
  }
  if (Tape tape{"AxisFilter", {input}}) {
    tape.record(result,
                [*this](const Backward& pass) { return Gradients{apply_adjoint(pass.grad())}; });
  }
  return result;
}

Tensor AxisFilter::apply_adjoint(const Tensor& output) const {
  Tensor result = resized(output, dim, input_size, format);
  const Operand input = real_elements(result);
  const Operand term = real_elements(weights.defined() ? output.similar() : output);
  run_fill(0, input);
  for (int64_t tap = 0; tap < sources.sizes[0]; ++tap) {
    if (weights.defined()) {
      run_map(formula_of([](Value x, Value weight) { return x * weight; }), term.dtype,
              {output.operand(), spread(weights, tap, dim, term)}, {term});
    }
    submit(ScatterCall{
        term, {spread(sources, tap, dim, term)}, {}, Reducer::kSum, indexed(input, dim, term)});
  }
  if (Tape tape{"AxisFilterAdjoint", {output}}) {
    tape.record(result, [*this](const Backward& pass) { return Gradients{apply(pass.grad())}; });
  }
  return result;
}

}  // namespace trivet
