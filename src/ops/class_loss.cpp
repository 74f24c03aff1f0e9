// Losses over scores [batch, classes, ...] or [classes].

#include "ops/class_loss.inc"

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/activation.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/indexing.h"
#include "ops/reduce.h"
#include "ops/scan.h"
#include "ops/scatter.h"
#include "ops/softmax.h"
#include "ops/support/checks.h"
#include "ops/support/loss_reduction.h"
#include "ops/support/operators.h"
#include "ops/support/pointwise.h"
#include "ops/view.h"

namespace trivet {
namespace {

int64_t class_dim_of(IntList sizes) { return sizes.size() > 1 ? 1 : 0; }

// Sizes that lay a vector along the class dim.
Shape along_classes(IntList sizes) {
  Shape result(sizes.size(), 1);
  result[class_dim_of(sizes)] = sizes[class_dim_of(sizes)];
  return result;
}

Shape without_classes(Shape sizes) {
  sizes.erase(sizes.begin() + class_dim_of(sizes));
  return sizes;
}

void check_class_weight(const Tensor& weight, const Tensor& scores) {
  check_sizes(weight, "weight", {scores.size(class_dim_of(scores.sizes()))});
}

void check_labels(const Tensor& scores, const Tensor& target, const Tensor& weight) {
  TRIVET_CHECK_VALUE(scores.dim() > 0, "input must have a dim of classes");
  const bool is_batched = scores.dim() > 1;
  TRIVET_CHECK_VALUE(is_batched ? target.dim() > 0 && target.size(0) == scores.size(0)
                                : target.dim() > 1 || target.numel() == 1,
                     "target must have the input's batch size, got sizes {} for input {}",
                     target.sizes(), scores.sizes());
  if (is_batched || target.dim() > 1)
    check_sizes(target, "target", without_classes(scores.sizes()));
  TRIVET_CHECK(target.dtype() == DType::kInt64 || target.dtype() == DType::kUInt8,
               "class labels must be int64 or uint8, got {}", target.dtype());
  check_floating(scores, "input");
  if (!weight.defined()) return;
  check_class_weight(weight, scores);
  check_same_dtype(scores, "input", weight, "weight");
  TRIVET_CHECK(!GradMode::is_taping() || !weight.requires_grad(),
               "weight must not require a gradient");
}

// The class and the weight of each sample, in the scores' sizes with 1 for the class dim. An
// ignored sample has class 0 and weight 0.
class Labels {
 public:
  Labels(const Tensor& scores, const Tensor& target, const Tensor& weight, int64_t ignore_index)
      : dim_(class_dim_of(scores.sizes())) {
    static const Formula kIgnore([](Value label, Value ignored) {
      const Value counts = integer(label) != integer(ignored);
      return Values{integer(label) * counts, counts};
    });
    Shape sizes = scores.sizes();
    sizes[dim_] = 1;
    classes_ = scores.new_empty(sizes, DType::kInt64);
    weights_ = scores.new_empty(sizes, compute_dtype(scores.dtype()));
    run_map(kIgnore, DType::kInt64, {reshaped(target.operand(), sizes), ignore_index},
            {classes_.operand(), weights_.operand()});
    if (!weight.defined()) return;
    weights_ = weights_ * Tensor(pick(reshaped(weight.operand(), along_classes(scores.sizes()))));
  }

  const Tensor& classes() const { return classes_; }
  const Tensor& weights() const { return weights_; }

  // The value at each sample's class. This is what refuses a label out of range.
  Operand pick(const Operand& values) const {
    const Shape strides = broadcast_strides(values.sizes, values.strides, values.rank());
    const Operand source = values.restrided(join({{values.sizes[dim_]}, classes_.sizes()}),
                                            join({{strides[dim_]}, strides}));
    Operand picked = Operand::empty(classes_.sizes(), values.dtype, values.device());
    submit(GatherCall{source, {classes_.operand()}, {.dims = {dim_}}, picked});
    return picked;
  }

 private:
  int64_t dim_;
  Tensor classes_;
  Tensor weights_;
};

// An ignored sample adds nothing, even if its value is not finite.
Value weighted(Value value, Value weight) { return fn::select(weight == 0, 0, value * weight); }

// The negative log-likelihood, and for a mean the total weight that it was divided by.
std::array<Tensor, 2> likelihood_loss(const Tensor& log_probabilities, const Labels& labels,
                                      LossReduction reduction) {
  static const Formula kLoss([](Value x, Value weight) { return weighted(-x, weight); });
  static const Formula kLossAndWeight(
      [](Value x, Value weight) { return Values{weighted(-x, weight), weight}; });
  static const Formula kQuotient([](Value a, Value b) { return a / b; });

  const Operand picked = labels.pick(log_probabilities.operand());
  const Operand& weights = labels.weights().operand();
  if (reduction == LossReduction::kNone) {
    const Tensor losses = log_probabilities.new_empty(without_classes(picked.sizes));
    run_map(kLoss, picked.dtype, {picked, weights}, {reshaped(losses.operand(), picked.sizes)});
    return {losses};
  }
  const Shape ones(picked.rank(), 1);
  const auto as_output = [&](const Tensor& total) {
    return ReduceCall::Output{total.operand().restrided(ones, ones)};
  };
  const Tensor loss = log_probabilities.new_empty({});
  if (reduction == LossReduction::kSum) {
    run_reduce(kLoss, picked.dtype, picked.sizes, {picked, weights}, {as_output(loss)});
    return {loss};
  }
  const Tensor total = loss.similar(weights.dtype);
  const Tensor total_weight = loss.similar(weights.dtype);
  run_reduce(kLossAndWeight, picked.dtype, picked.sizes, {picked, weights},
             {as_output(total), as_output(total_weight)});
  run_map(kQuotient, picked.dtype, {total.operand(), total_weight.operand()}, {loss.operand()});
  return {loss, total_weight};
}

// Writes the gradient in one pass, which also goes back through the softmax if there was one.
struct LikelihoodGradient {
  Gradients operator()(const Backward& pass) const {
    const Tensor labels = pass[classes];
    const Tensor factors = sample_factors(pass);
    // Floats compare faster than integers, so class numbers are in one that holds them exactly.
    const int64_t count = sizes[class_dim_of(sizes)];
    const DType dtype = count > (1 << 24) ? DType::kFloat64 : pass.grad().dtype();
    const Tensor numbers = labels.new_empty(along_classes(sizes), compute_dtype(dtype));
    run_map(formula_of([](Value number) { return number; }), dtype,
            {MapInput::index_along(numbers.sizes(), class_dim_of(sizes))}, {numbers.operand()});

    const auto of_logits = [](Value x, Value number, Value label, Value factor) {
      return (fn::exp(x) - (number == label)) * factor;
    };
    const auto of_scores = [](Value number, Value label, Value factor) {
      return fn::select(number == label, -factor, 0);
    };
    const Tensor x = pass[log_probabilities];
    Pointwise gradient =
        x.defined()
            ? pointwise("CrossEntropyBackward", kPromote, of_logits, x, numbers, labels, factors)
            : pointwise("NllLossBackward", kPromote, of_scores, numbers, labels, factors);
    return {std::move(gradient).in_dtype(dtype).evaluate()};
  }

  // The gradient of each sample's unweighted loss.
  Tensor sample_factors(const Backward& pass) const {
    const Tensor weight = pass[weights];
    const Tensor total = pass[total_weight];
    const Tensor grad = pass.grad().dim() > 0 ? reshape(pass.grad(), weight.sizes()) : pass.grad();
    const auto formula = [](Value weight, Value g, Value total) {
      return weighted(g / total, weight);
    };
    return pointwise("Mul", kPromote, formula, weight, grad,
                     total.defined() ? TensorOrScalar(total) : 1)
        .evaluate();
  }

  Shape sizes;
  Saved classes;
  Saved weights;
  Saved total_weight;
  Saved log_probabilities;
};

// `input` is either `log_probabilities` itself, or the logits that they are the log-softmax of.
Tensor taped_likelihood_loss(const Tensor& input, const Tensor& log_probabilities,
                             const Labels& labels, LossReduction reduction) {
  const auto [loss, total_weight] = likelihood_loss(log_probabilities, labels, reduction);
  if (Tape tape{"NllLoss", {input}}) {
    tape.record(loss, LikelihoodGradient{
                          input.sizes(), tape.save(labels.classes()), tape.save(labels.weights()),
                          tape.save(total_weight),
                          input.is(log_probabilities) ? Saved() : tape.save(log_probabilities)});
  }
  return loss;
}

// -sum(weight * terms) over the classes.
Tensor negative_class_sum(const Tensor& terms, const Tensor& weight) {
  const Tensor scaled =
      weight.defined() ? terms * reshape(weight, along_classes(terms.sizes())) : terms;
  return -sum(scaled, IntList{class_dim_of(terms.sizes())});
}

Tensor probability_cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight,
                                 LossReduction reduction, double smoothing) {
  TRIVET_CHECK(is_floating(target.dtype()),
               "a target of the input's sizes holds probabilities and must be floating, got {}",
               target.dtype());
  check_class_weight(weight, input);
  if (is_half(input.dtype()) && target.dtype() == input.dtype() &&
      (!weight.defined() || weight.dtype() == input.dtype())) {
    // The loss is rounded once, and not each of its terms.
    return type_as(
        probability_cross_entropy(to_float(input), to_float(target), weight, reduction, smoothing),
        input);
  }
  const int64_t dim = class_dim_of(input.sizes());
  const double share = smoothing / static_cast<double>(input.size(dim));
  const Tensor probabilities = smoothing > 0 ? target * (1 - smoothing) + share : target;
  return reduce_losses(negative_class_sum(log_softmax(input, dim) * probabilities, weight),
                       reduction);
}

// For the margin losses, which take one sample or a batch of them.
Tensor rows_of_scores(const Tensor& input) {
  TRIVET_CHECK(input.dim() == 0 || (input.dim() <= 2 && input.size(-1) > 0),
               "input must have at most 2 dims and at least one class, got sizes {}",
               input.sizes());
  return input.dim() == 2 ? input : reshape(input, {1, -1});
}

}  // namespace

TRIVET_OP(nll_loss,
          "nll_loss(Tensor input, Tensor target, Tensor? weight=None, int ignore_index=-100, "
          "str reduction='mean') -> Tensor",
          functional, autocast(float32)) {
  const LossReduction kind = parse_reduction(reduction);
  check_labels(input, target, weight);
  return taped_likelihood_loss(input, input, Labels(input, target, weight, ignore_index), kind);
}

TRIVET_OP(cross_entropy,
          "cross_entropy(Tensor input, Tensor target, Tensor? weight=None, int ignore_index=-100, "
          "str reduction='mean', float label_smoothing=0.0) -> Tensor",
          functional, autocast(float32)) {
  const LossReduction kind = parse_reduction(reduction);
  TRIVET_CHECK(label_smoothing <= 1, "label_smoothing must be at most 1, got {}", label_smoothing);
  TRIVET_CHECK(input.dim() > 0, "input must have a dim of classes");
  if (input.sizes() == target.sizes()) {
    TRIVET_CHECK(ignore_index < 0,
                 "ignore_index needs class labels, but target has the input's sizes {}",
                 input.sizes());
    return probability_cross_entropy(input, target, weight, kind, label_smoothing);
  }
  check_labels(input, target, weight);
  const int64_t dim = class_dim_of(input.sizes());
  const Labels labels(input, target, weight, ignore_index);
  const Tensor log_probabilities = log_softmax(input, dim);
  if (label_smoothing <= 0) return taped_likelihood_loss(input, log_probabilities, labels, kind);

  const Tensor sharp = taped_likelihood_loss(log_probabilities, log_probabilities, labels, kind);
  const Tensor ignored =
      reshape(to_dtype(target, DType::kInt64) == ignore_index, without_classes(input.sizes()));
  Tensor uniform = to_dtype(masked_fill(negative_class_sum(log_probabilities, weight), ignored, 0),
                            labels.weights().dtype());
  if (kind != LossReduction::kNone) uniform = sum(uniform);
  if (kind == LossReduction::kMean) uniform = uniform / sum(labels.weights());
  const double share = label_smoothing / static_cast<double>(input.size(dim));
  return to_dtype(sharp * (1 - label_smoothing) + uniform * share, input.dtype());
}

TRIVET_OP(multi_margin_loss,
          "multi_margin_loss(Tensor input, Tensor target, int p=1, float margin=1.0, "
          "Tensor? weight=None, str reduction='mean') -> Tensor",
          functional, autocast(float32)) {
  const LossReduction kind = parse_reduction(reduction);
  TRIVET_CHECK_VALUE(p == 1 || p == 2, "p must be 1 or 2, got {}", p);
  const Tensor scores = rows_of_scores(input);
  TRIVET_CHECK(target.dim() <= 1 && target.numel() == scores.size(0),
               "target must have a label for each sample, got sizes {} for input {}",
               target.sizes(), input.sizes());
  TRIVET_CHECK_VALUE(!weight.defined() || weight.dim() == 1,
                     "weight must be a vector, got sizes {}", weight.sizes());
  check_class_weight(weight, scores);
  const Tensor labels = reshape(target, {scores.size(0), 1});
  const Tensor is_label = arange(scores.size(1), TensorOptions::like(labels)) == labels;
  const Tensor shortfall =
      relu(masked_fill(scores - gather(scores, 1, labels) + margin, is_label, 0));
  Tensor losses = mean(p == 2 ? shortfall * shortfall : shortfall, IntList{1});
  if (weight.defined()) losses = losses * gather(weight, 0, flatten(labels));
  return reduce_losses(reshape(losses, target.sizes()), kind);
}

// A row of `target` lists a sample's classes, up to the first negative number.
TRIVET_OP(multilabel_margin_loss,
          "multilabel_margin_loss(Tensor input, Tensor target, str reduction='mean') -> Tensor",
          functional, autocast(float32)) {
  const LossReduction kind = parse_reduction(reduction);
  const Tensor scores = rows_of_scores(input);
  check_floating(input, "input");
  TRIVET_CHECK(target.dtype() == DType::kInt64 &&
                   (input.dim() == 2 ? target.sizes() == input.sizes()
                                     : target.dim() <= 1 && target.numel() == input.numel()),
               "target must be int64 with the input's sizes {}, got {} of sizes {}", input.sizes(),
               target.dtype(), target.sizes());
  const Tensor lists = reshape(target, scores.sizes());
  const Tensor is_listed = cumsum(lists < 0, 1) == 0;
  const Tensor labels = where(is_listed, lists, 0);
  const Tensor is_label = scatter_add(zeros_like(labels), 1, labels, to_long(is_listed)) > 0;
  const auto shortfall = [](Value own, Value other, Value listed, Value excluded) {
    return fn::select(listed && !excluded, fn::relu(1 - own + other), 0);
  };
  const Tensor losses =
      pointwise("MultilabelMarginLoss", kPromote, shortfall,
                unsqueeze(gather(scores, 1, labels), 2), unsqueeze(scores, 1),
                Unpromoted{unsqueeze(is_listed, 2)}, Unpromoted{unsqueeze(is_label, 1)})
          .evaluate_sum({scores.size(0), 1, 1}, static_cast<double>(scores.size(1)));
  return reduce_losses(reshape(losses, IntList(input.sizes()).first(input.dim() / 2)), kind);
}

}  // namespace trivet
