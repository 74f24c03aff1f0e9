#include "kernel/lowering/lowering.h"
#include "kernel/submit.h"

namespace trivet {
namespace {

Operand reduce_rows(Formula formula, const Operand& rows, MapInputs inputs, Reducer reducer) {
  Shape sizes = rows.sizes;
  sizes.back() = 1;
  Operand results = Operand::empty(sizes, compute_dtype(rows.dtype), rows.device());
  run_reduce(formula, rows.dtype, rows.sizes, std::move(inputs), {{results, reducer}});
  return results;
}

Formula identity() {
  return formula_of([](Value x) { return x; });
}

}  // namespace

void lower(const SoftmaxCall& call) {
  static const Formula kWeight([](Value x, Value top) { return fn::exp(x - top); });
  static const Formula kShare([](Value x, Value top, Value sum) { return fn::exp(x - top) / sum; });
  static const Formula kLogShare(
      [](Value x, Value top, Value sum) { return x - top - fn::log(sum); });
  const Operand& x = call.input;
  const Operand top = reduce_rows(identity(), x, {x}, Reducer::kMax);
  const Operand sum = reduce_rows(kWeight, x, {x, top}, Reducer::kSum);
  run_map(call.log ? kLogShare : kShare, x.dtype, {x, top, sum}, {call.output});
}

void lower(const SoftmaxGradientCall& call) {
  static const Formula kProduct([](Value g, Value y) { return g * y; });
  static const Formula kOfShare([](Value g, Value y, Value sum) { return y * (g - sum); });
  static const Formula kOfLog([](Value g, Value y, Value sum) { return g - fn::exp(y) * sum; });
  const Operand& g = call.output_gradient;
  const Operand& y = call.output;
  const Operand sum = call.log ? reduce_rows(identity(), y, {g}, Reducer::kSum)
                               : reduce_rows(kProduct, y, {g, y}, Reducer::kSum);
  run_map(call.log ? kOfLog : kOfShare, y.dtype, {g, y, sum}, {call.input_gradient});
}

}  // namespace trivet
