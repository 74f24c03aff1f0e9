// The optimizers' updates. Each takes one gradient and one of each state for every parameter, and
// writes parameters and states in place, off the tape. States start at zero unless a comment says
// otherwise, and `steps` are one-element tensors on the CPU that count the updates so far.

#include "ops/optimizer.inc"

#include <algorithm>
#include <cmath>

#include "ops/arithmetic.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/statistics.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/support/parameter_update.h"
#include "ops/support/pointwise.h"
#include "ops/view.h"

namespace trivet {
namespace {

WeightDecay decay_of(double strength, bool decoupled, double lr) {
  return {strength, decoupled ? std::optional(lr) : std::nullopt};
}

// What is missing from a moving average that started at zero.
double bias_correction(double beta, double step) { return 1 - std::pow(beta, step); }

// `take` is 1 - `keep`, but rounded only after the subtraction, as 0.999 in float32 is far off.
Value average_in(Value& average, Value sample, Value keep, Value take) {
  return average = fn::mul_add(take, sample, keep * average);
}

void move(UpdatedElement& x, Value direction, Value distance) {
  x.parameter = fn::mul_add(distance, direction, x.parameter);
}

void sgd_rule(UpdatedElement& x, Value distance) { move(x, x.gradient, distance); }

template <bool kNesterov>
void momentum_rule(UpdatedElement& x, Value distance, Value momentum, Value undamped) {
  const Value velocity = average_in(x.state[0], x.gradient, momentum, undamped);
  move(x, kNesterov ? fn::mul_add(momentum, velocity, x.gradient) : velocity, distance);
}

// The states are the mean, the mean square and, for AMSGrad, the latter's peak.
void adam_rule(UpdatedElement& x, Value distance, Value keep1, Value take1, Value keep2,
               Value take2, Value eps) {
  const Value mean = average_in(x.state[0], x.gradient, keep1, take1);
  Value square = average_in(x.state[1], fn::square(x.gradient), keep2, take2);
  if (x.state.size() == 3) square = x.state[2] = fn::max(x.state[2], square);
  move(x, mean / (fn::sqrt(square) + eps), distance);
}

void nadam_rule(UpdatedElement& x, Value gradient_distance, Value mean_distance, Value keep1,
                Value take1, Value keep2, Value take2, Value eps) {
  const Value mean = average_in(x.state[0], x.gradient, keep1, take1);
  const Value square = average_in(x.state[1], fn::square(x.gradient), keep2, take2);
  const Value ahead = fn::mul_add(gradient_distance, x.gradient, mean_distance * mean);
  x.parameter = x.parameter + ahead / (fn::sqrt(square) + eps);
}

// RAdam's first steps, in which the mean square is too noisy to divide by.
void warm_up_rule(UpdatedElement& x, Value distance, Value keep1, Value take1, Value keep2,
                  Value take2) {
  average_in(x.state[1], fn::square(x.gradient), keep2, take2);
  move(x, average_in(x.state[0], x.gradient, keep1, take1), distance);
}

void adamax_rule(UpdatedElement& x, Value distance, Value keep1, Value take1, Value keep2,
                 Value eps) {
  const Value mean = average_in(x.state[0], x.gradient, keep1, take1);
  const Value peak = x.state[1] = fn::max(keep2 * x.state[1], fn::abs(x.gradient) + eps);
  move(x, mean / peak, distance);
}

void adagrad_rule(UpdatedElement& x, Value distance, Value eps) {
  const Value sum = x.state[0] = fn::mul_add(x.gradient, x.gradient, x.state[0]);
  move(x, x.gradient / (fn::sqrt(sum) + eps), distance);
}

void adadelta_rule(UpdatedElement& x, Value distance, Value keep, Value take, Value eps) {
  const Value square = average_in(x.state[0], fn::square(x.gradient), keep, take);
  const Value delta = fn::sqrt(x.state[1] + eps) / fn::sqrt(square + eps) * x.gradient;
  average_in(x.state[1], fn::square(delta), keep, take);
  move(x, delta, distance);
}

// The states are the mean square, the mean if centered, and the velocity if there is one.
template <bool kCentered>
void rmsprop_rule(UpdatedElement& x, Value distance, Value keep, Value take, Value eps,
                  Value momentum) {
  Value spread = average_in(x.state[0], fn::square(x.gradient), keep, take);
  if (kCentered) spread = spread - fn::square(average_in(x.state[1], x.gradient, keep, take));
  Value direction = x.gradient / (fn::sqrt(spread) + eps);
  if (x.state.size() > 1 + kCentered) {
    direction = x.state.back() = fn::mul_add(momentum, x.state.back(), direction);
  }
  move(x, direction, distance);
}

void asgd_rule(UpdatedElement& x, Value distance, Value shrink, Value keep, Value take) {
  x.parameter = x.parameter * shrink;
  move(x, x.gradient, distance);
  average_in(x.state[0], x.parameter, keep, take);
}

// The states are the previous gradient and the step size.
void rprop_rule(UpdatedElement& x, Value shrink, Value growth, Value smallest, Value largest) {
  const Value agreement = x.gradient * x.state[0];
  const Value factor = fn::select(agreement > 0, growth, fn::select(agreement < 0, shrink, 1));
  x.state[0] = fn::select(agreement < 0, 0, x.gradient);
  x.state[1] = fn::clamp(x.state[1] * factor, smallest, largest);
  move(x, fn::sign(x.state[0]), -x.state[1]);
}

void sparse_adam_rule(UpdatedElement& x, Value is_touched, Value distance, Value keep1, Value take1,
                      Value keep2, Value take2, Value eps) {
  UpdatedElement moved = x;
  adam_rule(moved, distance, keep1, take1, keep2, take2, eps);
  x.parameter = fn::select(is_touched, moved.parameter, x.parameter);
  for (size_t k = 0; k < x.state.size(); ++k) {
    x.state[k] = fn::select(is_touched, moved.state[k], x.state[k]);
  }
}

// The mean square is the product of two factors, which is never stored.
Value adafactor_direction(Value gradient, Value row_factor, Value column_factor, Value eps) {
  return gradient / fn::max(fn::sqrt(row_factor * column_factor), eps);
}

void adafactor_rule(UpdatedElement& x, Value distance, Value row_factor, Value column_factor,
                    Value eps) {
  move(x, adafactor_direction(x.gradient, row_factor, column_factor, eps), distance);
}

// Moves `average` toward the mean square of the gradient over the dims that it broadcasts along.
void average_squares_in(const Tensor& average, const Tensor& gradient, double take) {
  TRIVET_CHECK(average.dim() == gradient.dim() && broadcasts_to(average.sizes(), gradient.sizes()),
               "a mean square of sizes {} does not fit a gradient of sizes {}", average.sizes(),
               gradient.sizes());
  const double count = static_cast<double>(gradient.numel()) / static_cast<double>(average.numel());
  const auto squares = [](Value x) { return fn::square(x); };
  lerp_(average,
        pointwise("Square", kFloatingOnly, squares, gradient).evaluate_sum(average.sizes(), count),
        take);
}

void muon_rule(UpdatedElement& x, Value distance, Value orthogonal, Value keep, Value take) {
  average_in(x.state[0], x.gradient, keep, take);
  move(x, orthogonal, distance);
}

// Newton-Schulz steps push every singular value s toward 1, by s <- a s + b s^3 + c s^5. The result
// is rough by design, so each product is kept to bfloat16's digits, as PyTorch's is. The terms
// nearly cancel, so they are summed in float32 first.
Tensor orthogonalized(const Tensor& matrix, List<double> coefficients, int64_t steps, double eps) {
  if (matrix.size(0) > matrix.size(1)) {
    return t(orthogonalized(t(matrix), coefficients, steps, eps));
  }
  const auto rounded = [](const Tensor& exact) {
    return to_dtype(to_bfloat16(exact), DType::kFloat32);
  };
  Tensor x = rounded(matrix);
  x = rounded(x / clamp_min(rounded(vector_norm(x)), eps));
  for (int64_t step = 0; step < steps; ++step) {
    const Tensor gram = rounded(mm(x, t(x)));
    const Tensor factor = rounded(addmm(gram, gram, gram, coefficients[1], coefficients[2]));
    x = rounded(addmm(x, factor, x, coefficients[0]));
  }
  return x;
}

// RAdam's factor on the adaptive step, if the mean square's variance is tractable yet.
std::optional<double> rectification(double beta2, double step) {
  const double limit = 2 / (1 - beta2) - 1;
  const double length = limit - 2 * step * std::pow(beta2, step) / bias_correction(beta2, step);
  if (length <= 5) return std::nullopt;
  return std::sqrt((length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length));
}

}  // namespace

// Without momentum, `momentum_buffers` is empty. A buffer's first step takes no dampening.
TRIVET_OP(sgd_step,
          "sgd_step(Tensor[] params, Tensor[] grads, Tensor[] momentum_buffers, float lr, "
          "float momentum=0, float dampening=0, float weight_decay=0, bool nesterov=False, "
          "bool maximize=False) -> ()",
          internal) {
  const ParameterUpdate update(params, grads,
                               {{"momentum_buffer", momentum_buffers, momentum == 0}}, {},
                               {weight_decay}, maximize);
  for (size_t i = 0; i < params.size(); ++i) {
    if (momentum_buffers.empty()) {
      update.apply<sgd_rule>(i, -lr);
    } else if (nesterov) {
      update.apply<momentum_rule<true>>(i, -lr, momentum, 1 - dampening);
    } else {
      update.apply<momentum_rule<false>>(i, -lr, momentum, 1 - dampening);
    }
  }
}

// `max_exp_avg_sqs` is empty unless this is AMSGrad. Decoupled weight decay makes it AdamW.
TRIVET_OP(adam_step,
          "adam_step(Tensor[] params, Tensor[] grads, Tensor[] steps, Tensor[] exp_avgs, "
          "Tensor[] exp_avg_sqs, Tensor[] max_exp_avg_sqs, float lr, float beta1=0.9, "
          "float beta2=0.999, float eps=1e-8, float weight_decay=0, bool decoupled=False, "
          "bool maximize=False) -> ()",
          internal) {
  const ParameterUpdate update(params, grads,
                               {{"exp_avg", exp_avgs},
                                {"exp_avg_sq", exp_avg_sqs},
                                {"max_exp_avg_sq", max_exp_avg_sqs, true}},
                               {{"step", steps}}, decay_of(weight_decay, decoupled, lr), maximize);
  for (size_t i = 0; i < params.size(); ++i) {
    const double step = advance(steps[i]);
    // Scaling the distance and `eps` corrects the mean square without a division for each element.
    const double root = std::sqrt(bias_correction(beta2, step));
    const double distance = -lr * root / bias_correction(beta1, step);
    update.apply<adam_rule>(i, distance, beta1, 1 - beta1, beta2, 1 - beta2, eps * root);
  }
}

// `mu_products` are counters like `steps`, and start at one.
TRIVET_OP(nadam_step,
          "nadam_step(Tensor[] params, Tensor[] grads, Tensor[] steps, Tensor[] mu_products, "
          "Tensor[] exp_avgs, Tensor[] exp_avg_sqs, float lr, float beta1=0.9, float beta2=0.999, "
          "float eps=1e-8, float momentum_decay=0.004, float weight_decay=0, "
          "bool decoupled=False, bool maximize=False) -> ()",
          internal) {
  const ParameterUpdate update(params, grads, {{"exp_avg", exp_avgs}, {"exp_avg_sq", exp_avg_sqs}},
                               {{"step", steps}, {"mu_product", mu_products}},
                               decay_of(weight_decay, decoupled, lr), maximize);
  const auto mu = [&](double step) {
    return beta1 * (1 - std::pow(0.96, step * momentum_decay) / 2);
  };
  for (size_t i = 0; i < params.size(); ++i) {
    const double step = advance(steps[i]);
    const double now = mu(step);
    const double next = mu(step + 1);
    const double so_far = read_counter(mu_products[i]) * now;
    write_counter(mu_products[i], so_far);
    const double root = std::sqrt(bias_correction(beta2, step));
    update.apply<nadam_rule>(i, -lr * root * (1 - now) / (1 - so_far),
                             -lr * root * next / (1 - so_far * next), beta1, 1 - beta1, beta2,
                             1 - beta2, eps * root);
  }
}

TRIVET_OP(radam_step,
          "radam_step(Tensor[] params, Tensor[] grads, Tensor[] steps, Tensor[] exp_avgs, "
          "Tensor[] exp_avg_sqs, float lr, float beta1=0.9, float beta2=0.999, float eps=1e-8, "
          "float weight_decay=0, bool decoupled=False, bool maximize=False) -> ()",
          internal) {
  const ParameterUpdate update(params, grads, {{"exp_avg", exp_avgs}, {"exp_avg_sq", exp_avg_sqs}},
                               {{"step", steps}}, decay_of(weight_decay, decoupled, lr), maximize);
  for (size_t i = 0; i < params.size(); ++i) {
    const double step = advance(steps[i]);
    const double distance = -lr / bias_correction(beta1, step);
    if (const std::optional<double> factor = rectification(beta2, step)) {
      const double scale = *factor * std::sqrt(bias_correction(beta2, step));
      update.apply<adam_rule>(i, distance * scale, beta1, 1 - beta1, beta2, 1 - beta2, eps);
    } else {
      update.apply<warm_up_rule>(i, distance, beta1, 1 - beta1, beta2, 1 - beta2);
    }
  }
}

TRIVET_OP(adamax_step,
          "adamax_step(Tensor[] params, Tensor[] grads, Tensor[] steps, Tensor[] exp_avgs, "
          "Tensor[] exp_infs, float lr, float beta1=0.9, float beta2=0.999, float eps=1e-8, "
          "float weight_decay=0, bool maximize=False) -> ()",
          internal) {
  const ParameterUpdate update(params, grads, {{"exp_avg", exp_avgs}, {"exp_inf", exp_infs}},
                               {{"step", steps}}, {weight_decay}, maximize);
  for (size_t i = 0; i < params.size(); ++i) {
    const double distance = -lr / bias_correction(beta1, advance(steps[i]));
    update.apply<adamax_rule>(i, distance, beta1, 1 - beta1, beta2, eps);
  }
}

TRIVET_OP(adagrad_step,
          "adagrad_step(Tensor[] params, Tensor[] grads, Tensor[] steps, Tensor[] sums, float lr, "
          "float lr_decay=0, float eps=1e-10, float weight_decay=0, bool maximize=False) -> ()",
          internal) {
  const ParameterUpdate update(params, grads, {{"sum", sums}}, {{"step", steps}}, {weight_decay},
                               maximize);
  for (size_t i = 0; i < params.size(); ++i) {
    update.apply<adagrad_rule>(i, -lr / (1 + (advance(steps[i]) - 1) * lr_decay), eps);
  }
}

TRIVET_OP(adadelta_step,
          "adadelta_step(Tensor[] params, Tensor[] grads, Tensor[] steps, Tensor[] square_avgs, "
          "Tensor[] acc_deltas, float lr, float rho=0.9, float eps=1e-6, float weight_decay=0, "
          "bool maximize=False) -> ()",
          internal) {
  const ParameterUpdate update(params, grads,
                               {{"square_avg", square_avgs}, {"acc_delta", acc_deltas}},
                               {{"step", steps}}, {weight_decay}, maximize);
  for (size_t i = 0; i < params.size(); ++i) {
    advance(steps[i]);
    update.apply<adadelta_rule>(i, -lr, rho, 1 - rho, eps);
  }
}

// `grad_avgs` is empty unless it is centered, and `momentum_buffers` without momentum.
TRIVET_OP(rmsprop_step,
          "rmsprop_step(Tensor[] params, Tensor[] grads, Tensor[] steps, Tensor[] square_avgs, "
          "Tensor[] grad_avgs, Tensor[] momentum_buffers, float lr, float alpha=0.99, "
          "float eps=1e-8, float momentum=0, float weight_decay=0, bool maximize=False) -> ()",
          internal) {
  const ParameterUpdate update(params, grads,
                               {{"square_avg", square_avgs},
                                {"grad_avg", grad_avgs, true},
                                {"momentum_buffer", momentum_buffers, momentum == 0}},
                               {{"step", steps}}, {weight_decay}, maximize);
  for (size_t i = 0; i < params.size(); ++i) {
    advance(steps[i]);
    if (grad_avgs.empty()) {
      update.apply<rmsprop_rule<false>>(i, -lr, alpha, 1 - alpha, eps, momentum);
    } else {
      update.apply<rmsprop_rule<true>>(i, -lr, alpha, 1 - alpha, eps, momentum);
    }
  }
}

// `etas` and `mus` are counters like `steps`, and start at `lr` and at one.
TRIVET_OP(asgd_step,
          "asgd_step(Tensor[] params, Tensor[] grads, Tensor[] steps, Tensor[] etas, Tensor[] mus, "
          "Tensor[] axs, float lr, float lambd=1e-4, float alpha=0.75, float t0=1e6, "
          "float weight_decay=0, bool maximize=False) -> ()",
          internal) {
  const ParameterUpdate update(params, grads, {{"ax", axs}},
                               {{"step", steps}, {"eta", etas}, {"mu", mus}}, {weight_decay},
                               maximize);
  for (size_t i = 0; i < params.size(); ++i) {
    const double step = advance(steps[i]);
    const double eta = read_counter(etas[i]);
    const double mu = read_counter(mus[i]);
    update.apply<asgd_rule>(i, -eta, 1 - lambd * eta, 1 - mu, mu);
    write_counter(etas[i], lr / std::pow(1 + lambd * lr * step, alpha));
    write_counter(mus[i], 1 / std::max(1.0, step - t0));
  }
}

// `step_sizes` start at the learning rate.
TRIVET_OP(rprop_step,
          "rprop_step(Tensor[] params, Tensor[] grads, Tensor[] steps, Tensor[] prevs, "
          "Tensor[] step_sizes, float eta_minus=0.5, float eta_plus=1.2, float min_step=1e-6, "
          "float max_step=50, bool maximize=False) -> ()",
          internal) {
  const ParameterUpdate update(params, grads, {{"prev", prevs}, {"step_size", step_sizes}},
                               {{"step", steps}}, {}, maximize);
  for (size_t i = 0; i < params.size(); ++i) {
    advance(steps[i]);
    update.apply<rprop_rule>(i, eta_minus, eta_plus, min_step, max_step);
  }
}

// Adam on those rows of each parameter whose gradient is not all zero.
TRIVET_OP(sparse_adam_step,
          "sparse_adam_step(Tensor[] params, Tensor[] grads, Tensor[] steps, Tensor[] exp_avgs, "
          "Tensor[] exp_avg_sqs, float lr, float beta1=0.9, float beta2=0.999, float eps=1e-8, "
          "bool maximize=False) -> ()",
          internal) {
  const NoGrad no_grad;
  const ParameterUpdate update(params, grads, {{"exp_avg", exp_avgs}, {"exp_avg_sq", exp_avg_sqs}},
                               {{"step", steps}}, {}, maximize);
  for (const Tensor& param : params) check_floating(param, "a parameter");
  for (size_t i = 0; i < params.size(); ++i) {
    Tensor is_touched = grads[i] != 0;
    for (int64_t dim = grads[i].dim() - 1; dim > 0; --dim) {
      is_touched = any(is_touched, IntList{dim}, true);
    }
    const double step = advance(steps[i]);
    const double distance =
        -lr * std::sqrt(bias_correction(beta2, step)) / bias_correction(beta1, step);
    update.apply<sparse_adam_rule>(i, is_touched.operand(), distance, beta1, 1 - beta1, beta2,
                                   1 - beta2, eps);
  }
}

// One parameter. A matrix has the mean squares of its rows and of its columns, and a vector only
// `row_var`, with one for each element.
TRIVET_OP(adafactor_step,
          "adafactor_step(Tensor param, Tensor grad, Tensor step, Tensor row_var, Tensor? col_var, "
          "float lr, float beta2_decay, float eps1, float eps2, float d, float weight_decay=0, "
          "bool maximize=False) -> ()",
          internal) {
  const NoGrad no_grad;
  const ParameterUpdate update(TensorList(&param, 1), TensorList(&grad, 1), {},
                               {{"step", TensorList(&step, 1)}}, decay_of(weight_decay, true, lr),
                               maximize);
  check_floating(param, "a parameter");
  const double count = advance(step);
  if (param.numel() == 0) return;

  const double take = std::pow(count, beta2_decay);
  average_squares_in(row_var, grad, take);
  if (col_var.defined()) average_squares_in(col_var, grad, take);
  const Tensor rows =
      col_var.defined() ? row_var / clamp_min(mean(row_var, IntList{-2}, true), eps1) : row_var;
  const Tensor columns = col_var.defined() ? col_var : new_ones(row_var, {});

  const auto size = static_cast<double>(param.numel());
  const auto squares = [](Value gradient, Value row, Value column, Value eps) {
    return fn::square(adafactor_direction(gradient, row, column, eps));
  };
  const Tensor direction_square =
      pointwise("Square", kFloatingOnly, squares, grad, rows, columns, eps1).evaluate_sum({}, size);
  const auto clipped = [](Value rate, Value scale, Value least, Value square, Value most) {
    return -rate * fn::max(scale, least) / fn::max(fn::sqrt(square) / most, 1);
  };
  const Tensor distance =
      pointwise("Distance", kFloatingOnly, clipped, std::min(lr, 1 / std::sqrt(count)),
                vector_norm(param) / std::sqrt(size), eps2, direction_square, d)
          .evaluate();
  update.apply<adafactor_rule>(0, distance.operand(), rows.operand(), columns.operand(), eps1);
}

// `lr_scales` has a factor on the learning rate for each parameter, which spares the weight decay.
TRIVET_OP(muon_step,
          "muon_step(Tensor[] params, Tensor[] grads, Tensor[] momentum_buffers, float lr, "
          "float[] lr_scales, float momentum, bool nesterov, float[] ns_coefficients, "
          "int ns_steps, float eps, float weight_decay=0) -> ()",
          internal) {
  const NoGrad no_grad;
  const ParameterUpdate update(params, grads, {{"momentum_buffer", momentum_buffers}}, {},
                               decay_of(weight_decay, true, lr), false);
  TRIVET_CHECK_VALUE(ns_coefficients.size() == 3 && lr_scales.size() == params.size(),
                     "expected 3 coefficients and {} scales, got {} and {}", params.size(),
                     ns_coefficients.size(), lr_scales.size());
  for (const Tensor& param : params) {
    check_floating(param, "a parameter");
    check_rank(param, "a parameter", 2);
  }
  for (size_t i = 0; i < params.size(); ++i) {
    // The buffer after this step, or for Nesterov's form after the same gradient once more.
    const Tensor heading =
        lerp(grads[i], momentum_buffers[i], nesterov ? momentum * momentum : momentum);
    const Tensor orthogonal = orthogonalized(heading, ns_coefficients, ns_steps, eps);
    update.apply<muon_rule>(i, -lr * lr_scales[i], orthogonal.operand(), momentum, 1 - momentum);
  }
}

}  // namespace trivet
