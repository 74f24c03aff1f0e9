// Losses that compare element with element.

#include "ops/loss.inc"

#include "kernel/host.h"
#include "kernel/submit.h"
#include "ops/copy.h"
#include "ops/math.h"
#include "ops/reduce.h"
#include "ops/support/checks.h"
#include "ops/support/layer_formulas.h"
#include "ops/support/loss_reduction.h"
#include "ops/support/operators.h"
#include "ops/view.h"

namespace trivet {
namespace {

TensorOrScalar or_one(const Tensor& weight) {
  return weight.defined() ? TensorOrScalar(weight) : 1;
}

Tensor as_floating(const Tensor& tensor) {
  return to_dtype(tensor, floating_result(tensor.dtype()));
}

void warn_if_broadcast(const Tensor& input, const Tensor& target) {
  if (input.sizes() == target.sizes() || input.device().is_meta()) return;
  warn(
      fmt::format("{}: the target size {} is different to the input size {}. They are broadcast "
                  "together, which is likely a mistake.",
                  OpScope::current(), target.sizes(), input.sizes()));
}

void check_input_sizes(const Tensor& tensor, const char* name, const Tensor& input) {
  TRIVET_CHECK_VALUE(!tensor.defined() || tensor.sizes() == input.sizes(),
                     "{} must have the input's sizes {}, got {}", name, input.sizes(),
                     tensor.sizes());
}

void check_broadcasts(const Tensor& tensor, const char* name, const Tensor& input) {
  TRIVET_CHECK(!tensor.defined() || broadcasts_to(tensor.sizes(), input.sizes()),
               "{} must broadcast to the input's sizes {}, got {}", name, input.sizes(),
               tensor.sizes());
}

// Whether a test holds for every element. It waits for the values.
bool holds_everywhere(Formula test, const Tensor& tensor) {
  if (tensor.device().is_meta() || tensor.numel() == 0) return true;
  const Operand verdict = Operand::empty(Shape(tensor.dim(), 1), DType::kFloat32, tensor.device());
  run_reduce(test, tensor.dtype(), tensor.sizes(), {tensor.operand()}, {{verdict, Reducer::kMin}});
  return read_scalar(verdict).to_bool();
}

// Its mean is over the total weight.
Tensor weighted_loss(const Tensor& losses, const Tensor& weight, LossReduction reduction) {
  if (reduction == LossReduction::kMean) return sum(losses * weight) / sum(weight);
  return reduce_losses(losses * weight, reduction);
}

// Quadratic within `radius` of zero, and linear beyond, with a slope of `radius`.
Value huber(Value error, Value radius) {
  const Value size = fn::abs(error);
  const Value loss = fn::select(size < radius, 0.5 * error * error, radius * (size - 0.5 * radius));
  return fn::with_slope(loss, error, fn::clamp(error, -radius, radius));
}

}  // namespace

TRIVET_OP(
    mse_loss,
    "mse_loss(Tensor input, Tensor target, str reduction='mean', Tensor? weight=None) -> Tensor",
    functional, autocast(float32)) {
  static const Formula kLoss([](Value x, Value y) {
    const Value error = x - y;
    return fn::with_slope(error * error, error, error + error);
  });
  const LossReduction kind = parse_reduction(reduction);
  warn_if_broadcast(input, target);
  check_input_sizes(weight, "weight", input);
  if (!weight.defined()) return formula_loss("MseLoss", kLoss, {input, target}, kind);
  return weighted_loss(formula_loss("MseLoss", kLoss, {input, target}, LossReduction::kNone),
                       weight, kind);
}

TRIVET_OP(
    l1_loss,
    "l1_loss(Tensor input, Tensor target, str reduction='mean', Tensor? weight=None) -> Tensor",
    functional, autocast(float32)) {
  static const Formula kLoss([](Value error) { return fn::abs(error); });
  const LossReduction kind = parse_reduction(reduction);
  warn_if_broadcast(input, target);
  check_input_sizes(weight, "weight", input);
  // The gradient keeps the error, so both arguments may be overwritten before it runs.
  const Tensor error = input - target;
  if (weight.defined()) return weighted_loss(abs(error), weight, kind);
  if (!is_floating(error.dtype())) return reduce_losses(abs(error), kind);
  return formula_loss("L1Loss", kLoss, {error}, kind);
}

TRIVET_OP(
    smooth_l1_loss,
    "smooth_l1_loss(Tensor input, Tensor target, str reduction='mean', float beta=1.0) -> Tensor",
    functional, autocast(float32)) {
  static const Formula kLoss(
      [](Value x, Value y, Value beta) { return huber(x - y, beta) / beta; });
  TRIVET_CHECK(beta >= 0, "beta must not be negative, got {}", beta);
  if (beta == 0) return l1_loss(input, target, reduction);
  warn_if_broadcast(input, target);
  return formula_loss("SmoothL1Loss", kLoss, {input, target, beta}, parse_reduction(reduction));
}

TRIVET_OP(huber_loss,
          "huber_loss(Tensor input, Tensor target, str reduction='mean', float delta=1.0, "
          "Tensor? weight=None) -> Tensor",
          functional, autocast(float32)) {
  static const Formula kLoss(
      [](Value x, Value y, Value weight, Value delta) { return weight * huber(x - y, delta); });
  TRIVET_CHECK(delta > 0, "delta must be positive, got {}", delta);
  warn_if_broadcast(input, target);
  check_input_sizes(weight, "weight", input);
  return formula_loss("HuberLoss", kLoss, {input, target, or_one(weight), delta},
                      parse_reduction(reduction));
}

TRIVET_OP(binary_cross_entropy,
          "binary_cross_entropy(Tensor input, Tensor target, Tensor? weight=None, "
          "str reduction='mean') -> Tensor",
          functional, autocast(float32, refused)) {
  // The logarithms and the slope are capped, so that a saturated sigmoid gives finite numbers.
  static const Formula kLoss([](Value x, Value y, Value weight) {
    const Value yes = fn::max(fn::log(x), -100);
    const Value no = fn::max(fn::log1p(-x), -100);
    const Value loss = fn::with_slope((y - 1) * no - y * yes, y, fn::log1p(-x) - fn::log(x));
    return weight * fn::attach(loss, x, (x - y) / fn::max(x * (1 - x), 1e-12F));
  });
  static const Formula kIsProbability([](Value x) { return x >= 0 && x <= 1; });
  const LossReduction kind = parse_reduction(reduction);
  check_input_sizes(target, "target", input);
  check_broadcasts(weight, "weight", input);
  check_floating(input, "input");
  check_same_dtype(input, "input", target, "target");
  TRIVET_CHECK(holds_everywhere(kIsProbability, input),
               "all elements of input must be between 0 and 1");
  TRIVET_CHECK(holds_everywhere(kIsProbability, target),
               "all elements of target must be between 0 and 1");
  return to_dtype(formula_loss("BinaryCrossEntropy", kLoss, {input, target, or_one(weight)}, kind),
                  input.dtype());
}

TRIVET_OP(binary_cross_entropy_with_logits,
          "binary_cross_entropy_with_logits(Tensor input, Tensor target, Tensor? weight=None, "
          "str reduction='mean', Tensor? pos_weight=None) -> Tensor",
          functional, autocast(float32)) {
  static const Formula kLoss([](Value x, Value y, Value weight, Value positive_weight) {
    return weight * ((1 - y) * x + fn::mul_add(positive_weight - 1, y, 1) * fn::softplus(-x));
  });
  const LossReduction kind = parse_reduction(reduction);
  check_input_sizes(target, "target", input);
  check_broadcasts(weight, "weight", input);
  check_broadcasts(pos_weight, "pos_weight", input);
  check_floating(target, "target");
  const Tensor loss = formula_loss("BinaryCrossEntropyWithLogits", kLoss,
                                   {input, target, or_one(weight), or_one(pos_weight)}, kind);
  return to_dtype(loss, target.dtype());
}

TRIVET_OP(soft_margin_loss,
          "soft_margin_loss(Tensor input, Tensor target, str reduction='mean') -> Tensor",
          functional, autocast(float32)) {
  static const Formula kLoss([](Value x, Value y) { return fn::softplus(-x * y); });
  check_broadcasts(target, "target", input);
  return formula_loss("SoftMarginLoss", kLoss, {input, target}, parse_reduction(reduction));
}

TRIVET_OP(multilabel_soft_margin_loss,
          "multilabel_soft_margin_loss(Tensor input, Tensor target, Tensor? weight=None, "
          "str reduction='mean') -> Tensor",
          functional, autocast(none, float32)) {
  static const Formula kLoss(
      [](Value x, Value y, Value weight) { return weight * ((1 - y) * x + fn::softplus(-x)); });
  const Tensor losses = formula_loss("MultilabelSoftMarginLoss", kLoss,
                                     {input, target, or_one(weight)}, LossReduction::kNone);
  return reduce_losses(mean(losses, IntList{-1}), parse_reduction(reduction));
}

TRIVET_OP(
    kl_div,
    "kl_div(Tensor input, Tensor target, str reduction='mean', bool log_target=False) -> Tensor",
    functional, autocast(float32)) {
  static const Formula kOfLog([](Value x, Value y) { return fn::exp(y) * (y - x); });
  static const Formula kOfPlain(
      [](Value x, Value y) { return fn::select(y == 0, 0, y * fn::log(y)) - y * x; });
  check_floating(input, "input");
  check_floating(target, "target");
  const bool per_sample = reduction == "batchmean";
  const Tensor loss = formula_loss("KlDiv", log_target ? kOfLog : kOfPlain, {input, target},
                                   per_sample ? LossReduction::kSum : parse_reduction(reduction));
  return per_sample && input.dim() > 0 ? loss / input.size(0) : loss;
}

TRIVET_OP(poisson_nll_loss,
          "poisson_nll_loss(Tensor input, Tensor target, bool log_input=True, bool full=False, "
          "float eps=1e-08, str reduction='mean') -> Tensor",
          functional, autocast(float32)) {
  static const Formula kLoss([](Value x, Value y, Value is_log, Value full, Value eps) {
    const Value stirling = (y + 0.5) * fn::log(y) - y + kLogSqrtTwoPi;
    return fn::select(is_log, fn::exp(x) - y * x, x - y * fn::log(x + eps)) +
           fn::select(full && y > 1, stirling, 0);
  });
  return formula_loss("PoissonNllLoss", kLoss, {as_floating(input), target, log_input, full, eps},
                      parse_reduction(reduction));
}

TRIVET_OP(gaussian_nll_loss,
          "gaussian_nll_loss(Tensor input, Tensor target, Tensor|Scalar var, bool full=False, "
          "float eps=1e-06, str reduction='mean') -> Tensor",
          functional, autocast(none, float32)) {
  static const Formula kLoss([](Value x, Value y, Value given, Value constant, Value eps) {
    const Value variance = fn::with_slope(fn::max(given, eps), given, 1);
    return 0.5 * (fn::log(variance) + fn::square(x - y) / variance) + constant;
  });
  static const Formula kIsNotNegative([](Value x) { return !(x < 0); });
  Tensor variance = var.tensor();
  TRIVET_CHECK_VALUE(
      var.is_tensor() ? holds_everywhere(kIsNotNegative, variance) : var.scalar().to_double() >= 0,
      "var must not be negative");
  if (var.is_tensor()) {
    if (variance.dim() + 1 == input.dim()) variance = unsqueeze(variance, -1);
    TRIVET_CHECK_VALUE(
        variance.dim() == input.dim() && broadcasts_to(variance.sizes(), input.sizes()),
        "var must have a value for each element or each row of the input {}, got sizes {}",
        input.sizes(), var.tensor().sizes());
  }
  return formula_loss(
      "GaussianNllLoss", kLoss,
      {input, target, var.is_tensor() ? variance : var, full ? kLogSqrtTwoPi : 0, eps},
      parse_reduction(reduction));
}

TRIVET_OP(margin_ranking_loss,
          "margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0.0, "
          "str reduction='mean') -> Tensor",
          functional, autocast(float32)) {
  static const Formula kLoss(
      [](Value lead, Value y, Value margin) { return fn::hinge(margin - y * lead); });
  TRIVET_CHECK(input1.dim() == input2.dim() && input1.dim() == target.dim(),
               "the inputs and the target must have equal ranks, got sizes {}, {} and {}",
               input1.sizes(), input2.sizes(), target.sizes());
  return formula_loss("MarginRankingLoss", kLoss, {as_floating(input1 - input2), target, margin},
                      parse_reduction(reduction));
}

TRIVET_OP(hinge_embedding_loss,
          "hinge_embedding_loss(Tensor input, Tensor target, float margin=1.0, "
          "str reduction='mean') -> Tensor",
          functional, autocast(float32)) {
  static const Formula kLoss([](Value x, Value near, Value far, Value margin) {
    return fn::select(far, 0, x) + fn::select(near, 0, fn::hinge(margin - x));
  });
  // The gradient keeps a copy, so that the input may be overwritten.
  return formula_loss("HingeEmbeddingLoss", kLoss,
                      {clone(input), target == 1, target == -1, margin},
                      parse_reduction(reduction));
}

}  // namespace trivet
