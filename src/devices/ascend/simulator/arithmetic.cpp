#include "devices/ascend/simulator/arithmetic.h"

#include <algorithm>
#include <limits>

#include "devices/cpu/kernels.h"
#include "tensor/operand_views.h"

namespace trivet::ascend::simulator {
namespace {

Value is_finite(Value x) { return fn::abs(x) < std::numeric_limits<double>::infinity(); }

Operand temporary(IntList sizes, DType dtype) {
  Operand operand = Operand::empty(sizes, dtype, kCpu);
  operand.storage->data();
  return operand;
}

void run_formula(Formula formula, DType dtype, const MapInputs& inputs, const Operand& output) {
  cpu::run(MapCall{&formula.program(dtype), inputs, {output}});
}

// Whether an element is an infinity or a NaN, among those that `mask` picks.
bool has_non_finite(const Operand& operand, const MapInput& mask = true) {
  if (!is_floating(operand.dtype)) return false;
  const Formula test = formula_of([](Value x, Value counts) { return counts && !is_finite(x); });
  const Operand found = temporary(Shape(operand.rank(), 1), DType::kFloat32);
  cpu::run(ReduceCall{
      &test.program(operand.dtype), operand.sizes, {operand, mask}, {{found, Reducer::kMax}}});
  return *found.data<float>() != 0;
}

Operand where_all_are_finite(const MapInputs& inputs, IntList sizes) {
  const Formula narrow = formula_of([](Value mask, Value x) { return mask && is_finite(x); });
  Operand mask = temporary(sizes, DType::kBool);
  cpu::fill(true, mask);
  for (const MapInput& input : inputs) run_formula(narrow, DType::kFloat64, {mask, input}, mask);
  return mask;
}

// Keeps float32's range and float16's 11 bits, by Veltkamp's splitting.
Value to_hf32(Value x) {
  const Value spread = x * (0x1p13 + 1);
  return fn::select(is_finite(spread), spread - (spread - x), x);
}

}  // namespace

void Arithmetic::map(Formula formula, DType dtype, const MapInputs& inputs,
                     const Operand& output) const {
  if (!may_saturate(output)) return run_formula(formula, dtype, inputs, output);
  // The inputs must survive until it is known whether anything overflowed.
  const bool is_in_place = std::ranges::any_of(inputs, [&](const MapInput& input) {
    return input.kind == MapInput::Kind::kMemory && input.operand.may_overlap(output);
  });
  const Operand result = is_in_place ? temporary(output.sizes, output.dtype) : output;
  run_formula(formula, dtype, inputs, result);
  if (has_non_finite(result)) saturate(result, where_all_are_finite(inputs, result.sizes));
  if (is_in_place) cpu::copy(result, output);
}

void Arithmetic::convert(const Operand& source, const Operand& destination) const {
  cpu::copy(source, destination);
  const bool keeps_range =
      source.dtype == destination.dtype || size_of(source.dtype) < size_of(destination.dtype);
  if (keeps_range || !may_saturate(destination) || !has_non_finite(destination)) return;
  saturate(destination, where_all_are_finite({source}, destination.sizes));
}

void Arithmetic::accumulate(List<Operand> inputs, const Operand& output,
                            FunctionRef<void()> kernel) const {
  const auto is_not_finite = [](const Operand& x) { return x.defined() && has_non_finite(x); };
  const bool must_be_finite = may_saturate(output) && std::ranges::none_of(inputs, is_not_finite);
  kernel();
  if (must_be_finite) saturate(output, true);
}

Operand Arithmetic::rounded(const Operand& input, CubeInput precision) const {
  if (precision == CubeInput::kUnchanged || !input.defined()) return input;
  const Operand distinct = without_repeats(input);  // so that a broadcast batch is rounded once
  const Operand result = temporary(distinct.sizes, input.dtype);
  if (precision == CubeInput::kHf32) {
    run_formula(formula_of([](Value x) { return to_hf32(x); }), input.dtype, {distinct}, result);
  } else {
    const Operand halves = temporary(distinct.sizes, DType::kFloat16);
    convert(distinct, halves);
    cpu::copy(halves, result);
  }
  return result.expand(input.sizes);
}

void Arithmetic::saturate(const Operand& result, const MapInput& has_finite_inputs) const {
  if (!has_non_finite(result, has_finite_inputs)) return;
  has_overflowed_ = true;
  const Formula clamp = formula_of([](Value x, Value applies, Value largest) {
    return fn::select(applies, fn::select(fn::is_nan(x), 0, fn::clamp(x, -largest, largest)), x);
  });
  run_formula(clamp, result.dtype, {result, has_finite_inputs, highest_value(result.dtype)},
              result);
}

}  // namespace trivet::ascend::simulator
