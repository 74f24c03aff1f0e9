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

// Room for every tap's term of `output`, one whole copy after another.
Operand empty_terms(int64_t taps, const Operand& output) {
  return Operand::empty(join({{taps}, output.sizes}), join({{output.numel()}, output.strides}),
                        output.dtype, output.device());
}

// A table of the filter, repeated along the other dims of `terms`.
Operand spread(const Operand& table, int64_t dim, const Operand& terms) {
  Shape strides(terms.sizes.size(), 0);
  strides[0] = table.strides[0];
  strides[1 + dim] = table.strides[1];
  return table.restrided(terms.sizes, strides);
}

// `input` as a gather or a scatter sees it: the indexed dim, and then the dims of `terms`.
Operand indexed(const Operand& input, int64_t dim, const Operand& terms) {
  Shape strides = join({{input.strides[dim], 0}, input.strides});
  strides[2 + dim] = 0;
  return input.restrided(join({{input.sizes[dim]}, terms.sizes}), strides);
}

void sum_weighted(const Operand& terms, const Operand& weights, const Operand& output) {
  if (terms.sizes[0] == 2) {  // one pass, where a reduction would revisit the output
    const Formula blend =
        formula_of([](Value a, Value u, Value b, Value v) { return a * u + b * v; });
    run_map(blend, output.dtype,
            {terms.select(0, 0), weights.select(0, 0), terms.select(0, 1), weights.select(0, 1)},
            {output});
    return;
  }
  run_reduce(formula_of([](Value term, Value weight) { return term * weight; }), output.dtype,
             terms.sizes, {terms, weights}, {{output.unsqueeze(0)}});
}

}  // namespace

Tensor AxisFilter::apply(const Tensor& input) const {
  Tensor result = resized(input, dim, sources.sizes[1], format);
  const Operand output = real_elements(result);
  const Operand terms =
      weights.defined() ? empty_terms(sources.sizes[0], output) : output.unsqueeze(0);
  submit(GatherCall{
      indexed(real_elements(input), dim, terms), {spread(sources, dim, terms)}, {}, terms});
  if (weights.defined()) sum_weighted(terms, spread(weights, dim, terms), output);
  if (Tape tape{"AxisFilter", {input}}) {
    tape.record(result,
                [*this](const Backward& pass) { return Gradients{apply_adjoint(pass.grad())}; });
  }
  return result;
}

Tensor AxisFilter::apply_adjoint(const Tensor& output) const {
  Tensor result = resized(output, dim, input_size, format);
  const Operand input = real_elements(result);
  Operand terms = real_elements(output).unsqueeze(0);
  if (weights.defined()) {
    const Shape strides = strides_for_format(output.sizes(), format);
    const Operand weighted =
        empty_terms(sources.sizes[0], output.operand().restrided(output.sizes(), strides));
    run_map(formula_of([](Value term, Value weight) { return term * weight; }), input.dtype,
            {terms, spread(weights, dim, weighted)}, {weighted});
    terms = weighted;
  }
  run_fill(0, input);
  submit(ScatterCall{
      terms, {spread(sources, dim, terms)}, {}, Reducer::kSum, indexed(input, dim, terms)});
  if (Tape tape{"AxisFilterAdjoint", {output}}) {
    tape.record(result, [*this](const Backward& pass) { return Gradients{apply(pass.grad())}; });
  }
  return result;
}

}  // namespace trivet
