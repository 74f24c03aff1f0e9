// Distances and similarities between embeddings, and the losses built on them.

#include "ops/distance.inc"

#include "ops/arithmetic.h"
#include "ops/copy.h"
#include "ops/reduce.h"
#include "ops/statistics.h"
#include "ops/support/layer_formulas.h"
#include "ops/support/loss_reduction.h"
#include "ops/support/operators.h"
#include "ops/support/pointwise.h"
#include "ops/view.h"

namespace trivet {
namespace {

// A length below `least` is raised to it, but keeps its gradient.
Tensor unit_vectors(const Tensor& x, int64_t dim, double least, DType dtype) {
  const auto formula = [](Value x, Value length, Value least) {
    return x / fn::with_slope(fn::max(length, least), length, 1);
  };
  const Tensor wide = to_dtype(x, dtype);
  return pointwise("Div", kFloatingOnly, formula, wide,
                   vector_norm(wide, 2, IntList{dim}, /*keepdim=*/true), least)
      .evaluate();
}

}  // namespace

TRIVET_OP(pairwise_distance,
          "pairwise_distance(Tensor x1, Tensor x2, float p=2.0, float eps=1e-06, "
          "bool keepdim=False) -> Tensor",
          function, functional, autocast(none, float32)) {
  return vector_norm(x1 - x2 + eps, p, IntList{-1}, keepdim);
}

TRIVET_OP(cosine_similarity,
          "cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor", function,
          functional, autocast(none, float32)) {
  const DType dtype = promoted_dtype({x1, x2});
  TRIVET_CHECK(is_floating(dtype), "the inputs must be floating, got {} and {}", x1.dtype(),
               x2.dtype());
  TRIVET_CHECK(eps >= 0, "eps must not be negative, got {}", eps);
  const Shape sizes = broadcast_shapes(x1.sizes(), x2.sizes());
  const int64_t along = wrap_dim(dim, std::ssize(sizes));
  // Only that dim is broadcast first, so comparing all pairs measures each vector once.
  const auto directions = [&](const Tensor& x) {
    Shape own = join({Shape(sizes.size() - x.sizes().size(), 1), x.sizes()});
    if (!own.empty()) own[along] = sizes[along];
    return unit_vectors(expand(x, own), along, eps, dtype);
  };
  return sum(directions(x1) * directions(x2), IntList{along});
}

TRIVET_OP(cosine_embedding_loss,
          "cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0.0, "
          "str reduction='mean') -> Tensor",
          functional, autocast(float32)) {
  static const Formula kLoss([](Value dot, Value square1, Value square2, Value y, Value margin) {
    constexpr double kLeastSquare = 1e-12;
    const Value cosine = dot / fn::sqrt((square1 + kLeastSquare) * (square2 + kLeastSquare));
    return fn::select(y == 1, 1 - cosine, fn::select(y == -1, fn::hinge(cosine - margin), 0));
  });
  TRIVET_CHECK(
      target.dim() <= 1 && input1.dim() == target.dim() + 1 && input2.dim() == input1.dim(),
      "the inputs must be vectors or batches of them, with one dim more than the target, "
      "got sizes {}, {} and {}",
      input1.sizes(), input2.sizes(), target.sizes());
  const auto dot = [](const Tensor& a, const Tensor& b) {
    return sum(a * b, IntList{-1}, /*keepdim=*/false, floating_result(promoted_dtype({a, b})));
  };
  return formula_loss(
      "CosineEmbeddingLoss", kLoss,
      {dot(input1, input2), dot(input1, input1), dot(input2, input2), target, margin},
      parse_reduction(reduction));
}

TRIVET_OP(triplet_margin_loss,
          "triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1.0, "
          "float p=2.0, float eps=1e-06, bool swap=False, str reduction='mean') -> Tensor",
          functional, autocast(float32)) {
  static const Formula kLoss(
      [](Value near, Value far, Value margin) { return fn::hinge(margin + near - far); });
  TRIVET_CHECK_VALUE(margin > 0, "margin must be positive, got {}", margin);
  TRIVET_CHECK(anchor.dim() == positive.dim() && anchor.dim() == negative.dim(),
               "anchor, positive and negative must have equal ranks, got sizes {}, {} and {}",
               anchor.sizes(), positive.sizes(), negative.sizes());
  Tensor far = pairwise_distance(anchor, negative, p, eps);
  if (swap) far = minimum(far, pairwise_distance(positive, negative, p, eps));
  return formula_loss("TripletMarginLoss", kLoss,
                      {pairwise_distance(anchor, positive, p, eps), far, margin},
                      parse_reduction(reduction));
}

}  // namespace trivet
