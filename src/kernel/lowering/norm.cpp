#include "kernel/lowering/lowering.h"
#include "kernel/submit.h"

namespace trivet {
namespace {

MapInput center_of_rows(const Operand& mean) {
  return mean.defined() ? MapInput(mean.unsqueeze(1)) : MapInput(0);
}

ReduceCall::Output row_average(const Operand& column, const Operand& rows) {
  return {column, Reducer::kSum, static_cast<double>(rows.sizes[1])};
}

void write_input_gradient(const NormGradientCall& call) {
  static const Formula kTerms([](Value g, Value x, Value weight, Value mean, Value inverse_std) {
    return Values{g * weight, g * weight * ((x - mean) * inverse_std)};
  });
  static const Formula kGradient([](Value g, Value x, Value weight, Value mean, Value inverse_std,
                                    Value along_mean, Value along_std) {
    return inverse_std * (g * weight - along_mean - (x - mean) * inverse_std * along_std);
  });
  const Operand& x = call.input;
  MapInputs inputs{call.output_gradient, x, or_constant(call.weight, 1), center_of_rows(call.mean),
                   call.inverse_std.unsqueeze(1)};
  const Operand along_mean = Operand::empty({x.sizes[0], 1}, compute_dtype(x.dtype), x.device());
  const Operand along_std = Operand::empty({x.sizes[0], 1}, compute_dtype(x.dtype), x.device());
  run_reduce(kTerms, x.dtype, x.sizes, inputs,
             {row_average(along_mean, x), row_average(along_std, x)});
  inputs.push_back(call.mean.defined() ? MapInput(along_mean) : MapInput(0));
  inputs.push_back(along_std);
  run_map(kGradient, x.dtype, std::move(inputs), {call.input_gradient});
}

}  // namespace

void lower(const NormCall& call) {
  static const Formula kSquare([](Value x, Value mean) { return fn::square(x - mean); });
  static const Formula kInverse(
      [](Value variance, Value eps) { return fn::rsqrt(variance + eps); });
  static const Formula kResult(
      [](Value x, Value mean, Value inverse_std, Value weight, Value bias) {
        return fn::mul_add((x - mean) * inverse_std, weight, bias);
      });
  const Operand& x = call.input;
  const Operand inverse_std = call.inverse_std.unsqueeze(1);
  const MapInput mean = center_of_rows(call.mean);
  if (call.mean.defined()) run_reduce(x, row_average(mean.operand, x));
  run_reduce(kSquare, x.dtype, x.sizes, {x, mean}, {row_average(inverse_std, x)});
  run_map(kInverse, x.dtype, {inverse_std, call.epsilon}, {inverse_std});
  run_map(kResult, x.dtype,
          {x, mean, inverse_std, or_constant(call.weight, 1), or_constant(call.bias, 0)},
          {call.output});
}

void lower(const NormGradientCall& call) {
  static const Formula kWeightTerm([](Value g, Value x, Value mean, Value inverse_std) {
    return g * ((x - mean) * inverse_std);
  });
  const Operand& x = call.input;
  if (call.input_gradient.defined()) write_input_gradient(call);
  if (call.weight_gradient.defined()) {
    run_reduce(kWeightTerm, x.dtype, x.sizes,
               {call.output_gradient, x, center_of_rows(call.mean), call.inverse_std.unsqueeze(1)},
               {{call.weight_gradient.unsqueeze(0)}});
  }
  if (call.bias_gradient.defined()) {
    run_reduce(call.output_gradient, {call.bias_gradient.unsqueeze(0)});
  }
}

}  // namespace trivet
