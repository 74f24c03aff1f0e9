// MindSpore's optimizers. Their rates and counters are parameters of the network, so these updates
// take them as tensors without dims, and never wait for a device.
//
// Each uses `(grad + decay * param) * unscale` as the gradient, unless a comment says otherwise.

#include "ops/mindspore_optimizer.inc"

#include "ops/math.h"
#include "ops/support/operators.h"
#include "ops/support/parameter_update.h"

namespace trivet {
namespace {

Operand setting(const Tensor& tensor, const char* name, TensorList params) {
  TRIVET_CHECK(tensor.dim() == 0 && is_floating(tensor.dtype()),
               "{} must be one floating number without dims, got sizes {} of {}", name,
               tensor.sizes(), tensor.dtype());
  for (const Tensor& param : params) {
    TRIVET_CHECK(tensor.device() == param.device(),
                 "{} must be on the parameters' device {}, got {}", name, param.device(),
                 tensor.device());
  }
  return tensor.operand();
}

// Every rule's first settings are the rate, the decay and `unscale`.
class Update {
 public:
  Update(TensorList params, TensorList grads, List<ParameterUpdate::State> states, const Tensor& lr,
         const Tensor& decay, double unscale)
      : update_(params, grads, states, {}, {}, false),
        count_(params.size()),
        lr_(setting(lr, "lr", params)),
        decay_(setting(decay, "decay", params)),
        unscale_(unscale) {}

  template <auto kRule, class... Settings>
  void apply(const Settings&... settings) const {
    for (size_t i = 0; i < count_; ++i) update_.apply<kRule>(i, lr_, decay_, unscale_, settings...);
  }

 private:
  ParameterUpdate update_;
  size_t count_;
  Operand lr_;
  Operand decay_;
  double unscale_;
};

Value gradient_of(const UpdatedElement& x, Value decay, Value unscale) {
  return fn::mul_add(decay, x.parameter, x.gradient) * unscale;
}

Value blend(Value& average, Value sample, Value take) {
  return average = fn::mul_add(take, sample - average, average);
}

void descend(UpdatedElement& x, Value lr, Value direction) {
  x.parameter = x.parameter - lr * direction;
}

// The states are none, the velocity, or that and a mark of the first step, which is undamped.
template <bool kNesterov>
void momentum_rule(UpdatedElement& x, Value lr, Value decay, Value unscale, Value momentum,
                   Value undamped) {
  const Value gradient = gradient_of(x, decay, unscale);
  Value direction = gradient;
  if (!x.state.empty()) {
    Value velocity = fn::mul_add(momentum, x.state[0], undamped * gradient);
    if (x.state.size() == 2) {
      velocity = fn::select(x.state[1] > 0, gradient, velocity);
      x.state[1] = 0;
    }
    x.state[0] = velocity;
    direction = kNesterov ? fn::mul_add(momentum, velocity, gradient) : velocity;
  }
  descend(x, lr, direction);
}

// The states are the mean, the mean square and, for AMSGrad, the latter's peak.
template <bool kNesterov>
void adam_rule(UpdatedElement& x, Value lr, Value decay, Value unscale, Value take1, Value take2,
               Value eps) {
  const Value gradient = gradient_of(x, decay, unscale);
  Value mean = blend(x.state[0], gradient, take1);
  Value square = blend(x.state[1], fn::square(gradient), take2);
  if (x.state.size() == 3) square = x.state[2] = fn::max(x.state[2], square);
  if (kNesterov) blend(mean, gradient, take1);
  descend(x, lr, mean / (fn::sqrt(square) + eps));
}

void adam_weight_decay_rule(UpdatedElement& x, Value lr, Value decay, Value /*unscale*/,
                            Value take1, Value take2, Value eps) {
  const Value mean = blend(x.state[0], x.gradient, take1);
  const Value square = blend(x.state[1], fn::square(x.gradient), take2);
  descend(x, lr, fn::mul_add(decay, x.parameter, mean / (fn::sqrt(square) + eps)));
}

void adamax_rule(UpdatedElement& x, Value lr, Value decay, Value unscale, Value take1, Value keep2,
                 Value eps) {
  const Value gradient = gradient_of(x, decay, unscale);
  const Value peak = x.state[1] = fn::max(keep2 * x.state[1], fn::abs(gradient));
  descend(x, lr, blend(x.state[0], gradient, take1) / (peak + eps));
}

// The states are the mean square, the velocity and, if centered, the mean.
void rmsprop_rule(UpdatedElement& x, Value lr, Value decay, Value unscale, Value take,
                  Value momentum, Value eps) {
  const Value gradient = gradient_of(x, decay, unscale);
  Value spread = blend(x.state[0], fn::square(gradient), take);
  if (x.state.size() == 3) spread = spread - fn::square(blend(x.state[2], gradient, take));
  x.state[1] = fn::mul_add(momentum, x.state[1], lr * gradient / fn::sqrt(spread + eps));
  x.parameter = x.parameter - x.state[1];
}

void adagrad_rule(UpdatedElement& x, Value lr, Value decay, Value unscale, Value take) {
  const Value gradient = gradient_of(x, decay, unscale);
  x.state[0] = fn::mul_add(take, fn::square(gradient), x.state[0]);
  descend(x, lr, fn::select(x.state[0] > 0, gradient / fn::sqrt(x.state[0]), 0));
}

void adadelta_rule(UpdatedElement& x, Value lr, Value decay, Value unscale, Value take, Value eps) {
  const Value gradient = gradient_of(x, decay, unscale);
  const Value square = blend(x.state[0], fn::square(gradient), take);
  const Value delta = fn::sqrt(x.state[1] + eps) / fn::sqrt(square + eps) * gradient;
  blend(x.state[1], fn::square(delta), take);
  descend(x, lr, delta);
}

}  // namespace

// Both lists of states may be empty. Those in `is_first` start at one.
TRIVET_OP(ms_momentum_step,
          "ms_momentum_step(Tensor[] params, Tensor[] grads, Tensor lr, Tensor decay, "
          "float unscale, Tensor[] velocities, Tensor[] is_first, Tensor momentum, "
          "float dampening, bool nesterov) -> ()",
          internal) {
  const Update update(params, grads,
                      {{"velocity", velocities, is_first.empty()}, {"is_first", is_first, true}},
                      lr, decay, unscale);
  const Operand keep = setting(momentum, "momentum", params);
  if (nesterov) {
    update.apply<momentum_rule<true>>(keep, 1 - dampening);
  } else {
    update.apply<momentum_rule<false>>(keep, 1 - dampening);
  }
}

// The powers include this step. `eps` is added before the mean square's bias is corrected.
TRIVET_OP(ms_adam_step,
          "ms_adam_step(Tensor[] params, Tensor[] grads, Tensor lr, Tensor decay, float unscale, "
          "Tensor[] means, Tensor[] squares, Tensor[] peaks, Tensor beta1_power, "
          "Tensor beta2_power, float beta1, float beta2, float eps, bool nesterov) -> ()",
          internal) {
  const Tensor corrected = lr * sqrt(1 - beta2_power) / (1 - beta1_power);
  const Update update(params, grads, {{"mean", means}, {"square", squares}, {"peak", peaks, true}},
                      corrected, decay, unscale);
  if (nesterov) {
    update.apply<adam_rule<true>>(1 - beta1, 1 - beta2, eps);
  } else {
    update.apply<adam_rule<false>>(1 - beta1, 1 - beta2, eps);
  }
}

// No bias is corrected, nothing is unscaled, and the decay stays out of the averages.
TRIVET_OP(ms_adam_weight_decay_step,
          "ms_adam_weight_decay_step(Tensor[] params, Tensor[] grads, Tensor lr, Tensor decay, "
          "Tensor[] means, Tensor[] squares, float beta1, float beta2, float eps) -> ()",
          internal) {
  Update(params, grads, {{"mean", means}, {"square", squares}}, lr, decay, 1)
      .apply<adam_weight_decay_rule>(1 - beta1, 1 - beta2, eps);
}

TRIVET_OP(ms_adamax_step,
          "ms_adamax_step(Tensor[] params, Tensor[] grads, Tensor lr, Tensor decay, float unscale, "
          "Tensor[] means, Tensor[] peaks, Tensor beta1_power, float beta1, float beta2, "
          "float eps) -> ()",
          internal) {
  Update(params, grads, {{"mean", means}, {"peak", peaks}}, lr / (1 - beta1_power), decay, unscale)
      .apply<adamax_rule>(1 - beta1, beta2, eps);
}

// `squares` start at one, and `means` is empty unless it is centered.
TRIVET_OP(ms_rmsprop_step,
          "ms_rmsprop_step(Tensor[] params, Tensor[] grads, Tensor lr, Tensor decay, "
          "float unscale, Tensor[] squares, Tensor[] velocities, Tensor[] means, float rho, "
          "float momentum, float eps) -> ()",
          internal) {
  Update(params, grads, {{"square", squares}, {"velocity", velocities}, {"mean", means, true}}, lr,
         decay, unscale)
      .apply<rmsprop_rule>(1 - rho, momentum, eps);
}

TRIVET_OP(ms_adagrad_step,
          "ms_adagrad_step(Tensor[] params, Tensor[] grads, Tensor lr, Tensor decay, "
          "float unscale, Tensor[] sums, bool accumulates) -> ()",
          internal) {
  Update(params, grads, {{"sum", sums}}, lr, decay, unscale)
      .apply<adagrad_rule>(accumulates ? 1.0 : 0.0);
}

TRIVET_OP(ms_adadelta_step,
          "ms_adadelta_step(Tensor[] params, Tensor[] grads, Tensor lr, Tensor decay, "
          "float unscale, Tensor[] squares, Tensor[] deltas, float rho, float eps) -> ()",
          internal) {
  Update(params, grads, {{"square", squares}, {"delta", deltas}}, lr, decay, unscale)
      .apply<adadelta_rule>(1 - rho, eps);
}

}  // namespace trivet
