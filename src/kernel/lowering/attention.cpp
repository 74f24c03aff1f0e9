// Attention with its whole matrix of scores in memory.

#include <limits>

#include "kernel/lowering/lowering.h"
#include "kernel/lowering/multiplied.h"
#include "kernel/submit.h"

namespace trivet {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// One value for each row of `matrices`, with a last dim of size 1.
Operand row_values(const Operand& matrices) {
  const Shape sizes = join({IntList(matrices.sizes).first(3), {1}});
  return Operand::empty(sizes, compute_dtype(matrices.dtype), matrices.device());
}

// Scaled, and minus infinity where a query may not see a key.
Operand masked_scores(const Attention& attention) {
  static const Formula kMask(
      [](Value dot, Value scale, Value shift, Value keep, Value causal, Value query, Value key) {
        const Value visible = keep && (!causal || integer(key) <= integer(query));
        return fn::select(visible, dot * scale + shift, -kInfinity);
      });
  Operand scores = multiplied(attention.query, attention.key.transpose(2, 3));
  const Operand& mask = attention.mask;
  const bool adds = mask.defined() && is_floating(mask.dtype);
  const bool selects = mask.defined() && !adds;
  run_map(kMask, scores.dtype,
          {scores, attention.scale, adds ? MapInput(mask) : 0, selects ? MapInput(mask) : 1,
           attention.causal, MapInput::index_along(scores.sizes, 2),
           MapInput::index_along(scores.sizes, 3)},
          {scores});
  return scores;
}

// Zero for a query that sees no key, so that its weights come out as zeros.
void write_log_sum_exp(const Operand& scores, const Operand& result) {
  static const Formula kShifted([](Value x, Value top) { return fn::exp(x - top); });
  static const Formula kLog(
      [](Value sum, Value top) { return fn::select(top == -kInfinity, 0, top + fn::log(sum)); });
  const Operand top = row_values(scores);
  const Operand sum = row_values(scores);
  run_reduce(scores, {top, Reducer::kMax});
  run_reduce(kShifted, scores.dtype, scores.sizes, {scores, top}, {{sum}});
  run_map(kLog, scores.dtype, {sum, top}, {result.unsqueeze(3)});
}

void turn_into_weights(const Operand& scores, const Operand& log_sum_exp) {
  run_map(formula_of([](Value x, Value total) { return fn::exp(x - total); }), scores.dtype,
          {scores, log_sum_exp.unsqueeze(3)}, {scores});
}

}  // namespace

void lower(const AttentionCall& call) {
  const Operand scores = masked_scores(call.attention);
  write_log_sum_exp(scores, call.log_sum_exp);
  // The weights are normalized afresh: beside a huge mask, the logarithm is lost to rounding.
  turn_into_weights(scores, call.log_sum_exp);
  const Operand total = row_values(scores);
  run_reduce(scores, {total});
  run_map(formula_of([](Value x, Value sum) { return fn::select(sum == 0, 0, x / sum); }),
          scores.dtype, {multiplied(scores, call.attention.value), total}, {call.output});
}

void lower(const AttentionGradientCall& call) {
  static const Formula kScoreGradient([](Value gradient, Value weight, Value mean, Value scale) {
    return weight * (gradient - mean) * scale;
  });
  const Attention& attention = call.attention;
  const Operand weights = masked_scores(attention);
  turn_into_weights(weights, call.log_sum_exp);
  run_copy(multiplied(weights.transpose(2, 3), call.output_gradient), call.value_gradient);

  const Operand mean = row_values(weights);
  run_reduce(formula_of([](Value a, Value b) { return a * b; }), mean.dtype, call.output.sizes,
             {call.output, call.output_gradient}, {{mean}});
  const Operand gradient = multiplied(call.output_gradient, attention.value.transpose(2, 3));
  run_map(kScoreGradient, gradient.dtype, {gradient, weights, mean, attention.scale}, {gradient});
  run_copy(multiplied(gradient, attention.key), call.query_gradient);
  run_copy(multiplied(gradient.transpose(2, 3), attention.query), call.key_gradient);
}

}  // namespace trivet
