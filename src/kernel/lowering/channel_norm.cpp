#include "kernel/lowering/channel_norm.h"

#include <array>

#include "kernel/lowering/lowering.h"
#include "kernel/submit.h"

namespace trivet {
namespace channel_norm {
namespace {

// The mean of any 1/16 of the data is within four standard deviations of the whole's.
Operand estimate_mean(const Operand& input, const Cells& cells) {
  Operand part = input;
  int64_t shrinkage = 16;
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    if (cells.sizes()[dim] != 1) continue;
    part.sizes[dim] = ceil_div(input.sizes[dim], shrinkage);
    shrinkage = shrinkage * part.sizes[dim] / input.sizes[dim];
  }
  Operand estimate = cells.allocate();
  const int64_t count = part.numel() / estimate.numel();
  run_reduce(part, {estimate, Reducer::kSum, static_cast<double>(count)});
  cells.share_in_groups(estimate);
  return estimate;
}

}  // namespace

Cells::Cells(const Operand& input, bool is_per_sample, int64_t group_size)
    : sizes_(input.rank(), 1),
      is_per_sample_(is_per_sample),
      group_size_(group_size),
      dtype_(compute_dtype(input.dtype)),
      device_(input.device()) {
  sizes_[0] = is_per_sample ? input.sizes[0] : 1;
  sizes_[1] = input.sizes[1];
  elements_per_cell_ = static_cast<double>(input.numel()) / static_cast<double>(product(sizes_));
}

Shape Cells::channel_sizes() const {
  Shape sizes = sizes_;
  sizes[0] = 1;
  return sizes;
}

void Cells::share_in_groups(const Operand& values) const {
  if (group_size_ == 1) return;
  const Operand members = reshaped(values, {values.numel() / group_size_, group_size_});
  const Operand averages = Operand::empty({members.sizes[0], 1}, dtype_, device_);
  run_reduce(members, {averages, Reducer::kSum, static_cast<double>(group_size_)});
  run_copy(averages, members);
}

Operand Cells::over_samples(const Operand& values, IntList sizes, double divisor) const {
  if (sizes_[0] == 1) return reshaped(values, sizes);
  const Operand totals = Operand::empty(channel_sizes(), dtype_, device_);
  run_reduce(values, {totals, Reducer::kSum, divisor});
  return reshaped(totals, sizes);
}

Moments measure(const Operand& input, const Cells& cells) {
  static const Formula kPowers([](Value x, Value pivot) {
    const Value offset = x - pivot;
    return Values{offset, offset * offset};
  });
  const Operand pivot = estimate_mean(input, cells);
  const Operand first = cells.allocate();
  const Operand second = cells.allocate();
  const double count = cells.elements_per_cell();
  run_reduce(kPowers, cells.dtype(), input.sizes, {input, pivot},
             {{first, Reducer::kSum, count}, {second, Reducer::kSum, count}});
  cells.share_in_groups(first);
  cells.share_in_groups(second);
  return {pivot, first, second};
}

Coefficients find_coefficients(const BatchNormCall& call, const Cells& cells,
                               const Moments& moments) {
  static const Formula kCoefficients(
      [](Value pivot, Value first, Value second, Value weight, Value bias, Value epsilon) {
        const Value mean = pivot + first;
        const Value variance = fn::relu(second - first * first);
        const Value inverse_std = fn::rsqrt(variance + epsilon);
        const Value scale = weight * inverse_std;
        return Values{mean, variance, inverse_std, scale, fn::mul_add(-mean, scale, bias)};
      });
  Coefficients found{cells.allocate(), cells.allocate(), cells.allocate()};
  run_map(kCoefficients, cells.dtype(),
          {moments.pivot, moments.first, moments.second, or_constant(call.weight, 1),
           or_constant(call.bias, 0), call.epsilon},
          {call.mean, found.variance, call.inverse_std, found.scale, found.shift});
  return found;
}

void write_output(const BatchNormCall& call, const Coefficients& coefficients) {
  static const Formula kAffine(
      [](Value x, Value scale, Value shift) { return fn::mul_add(x, scale, shift); });
  run_map(kAffine, call.input.dtype, {call.input, coefficients.scale, coefficients.shift},
          {call.output});
}

// The input's gradient is a g + b x + c, where b and c are the paths through the statistics.
void differentiate(const BatchNormGradientCall& call, const Cells& cells, Statistics statistics) {
  static const Formula kTerms(
      [](Value g, Value x, Value mean) { return Values{g, g * (x - mean)}; });
  static const Formula kCoefficients(
      [](Value total, Value moment, Value mean, Value inverse_std, Value weight, Value count) {
        const Value weight_gradient = moment * inverse_std;
        const Value a = weight * inverse_std;
        const Value b = -a * inverse_std * weight_gradient / count;
        return Values{weight_gradient, a, b, -a * total / count - b * mean};
      });
  static const Formula kDirect([](Value g, Value a) { return g * a; });
  static const Formula kComplete([](Value g, Value x, Value a, Value b, Value c) {
    return fn::mul_add(g, a, fn::mul_add(x, b, c));
  });
  const Operand& g = call.output_gradient;
  const Operand& x = call.input;
  // Without the sums, any operand serves in their place: `a` does not depend on them.
  const bool has_sums = statistics != Statistics::kFrozen;
  const Operand& total = has_sums ? call.bias_gradient : call.mean;
  const Operand moment = has_sums ? cells.allocate() : call.mean;
  if (has_sums) run_reduce(kTerms, cells.dtype(), x.sizes, {g, x, call.mean}, {{total}, {moment}});

  const auto [a, b, c] = std::array{cells.allocate(), cells.allocate(), cells.allocate()};
  run_map(kCoefficients, cells.dtype(),
          {total, moment, call.mean, call.inverse_std, or_constant(call.weight, 1),
           cells.elements_per_cell()},
          {call.weight_gradient, a, b, c});
  if (!call.input_gradient.defined()) return;
  if (statistics != Statistics::kMeasured) {
    return run_map(kDirect, x.dtype, {g, a}, {call.input_gradient});
  }
  cells.share_in_groups(b);
  cells.share_in_groups(c);
  run_map(kComplete, x.dtype, {g, x, a, b, c}, {call.input_gradient});
}

}  // namespace channel_norm

void lower(const BatchNormCall& call) {
  using namespace channel_norm;
  const Cells cells = Cells::across_batch(call.input);
  write_output(call, find_coefficients(call, cells, measure(call.input, cells)));
}

void lower(const BatchNormGradientCall& call) {
  using namespace channel_norm;
  differentiate(call, Cells::across_batch(call.input), Statistics::kMeasured);
}

}  // namespace trivet
