// Cross products and distances.

#include "ops/geometry.inc"
//
#include <algorithm>

#include "ops/arithmetic.h"
#include "ops/concat.h"
#include "ops/copy.h"
#include "ops/diagonals.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/split.h"
#include "ops/statistics.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/support/pointwise.h"
#include "ops/view.h"

namespace trivet {
namespace {

// |a - b|^2 = |a|^2 - 2 a.b + |b|^2, which is fast but cancels for close points.
Tensor distances_by_product(const Tensor& x1, const Tensor& x2) {
  const auto distance = [](Value first, Value dot, Value second) {
    const Value squared = first - 2 * dot + second;
    return fn::select(squared <= 0, 0, fn::sqrt(squared));
  };
  return pointwise("Cdist", kFloatingOnly, distance, sum(x1 * x1, Shape{-1}, true),
                   matmul(x1, transpose(x2, -1, -2)), unsqueeze(sum(x2 * x2, Shape{-1}), -2))
      .evaluate();
}

// A few rows at a time, since the differences are far larger than the result.
Tensor distances_by_difference(const Tensor& x1, const Tensor& x2, double p) {
  constexpr int64_t kElementsAtOnce = 1 << 22;
  const int64_t rows = std::max<int64_t>(kElementsAtOnce / std::max<int64_t>(x2.numel(), 1), 1);
  std::vector<Tensor> blocks;
  for (const Tensor& points : split(x1, rows, -2)) {
    blocks.push_back(vector_norm(unsqueeze(points, -2) - unsqueeze(x2, -3), p, Shape{-1}));
  }
  return cat(blocks, -2);
}

bool prefers_product(std::string_view mode, int64_t points) {
  constexpr int64_t kMostByDifference = 25;  // as PyTorch documents it
  if (mode == "use_mm_for_euclid_dist_if_necessary") return points > kMostByDifference;
  TRIVET_CHECK_VALUE(mode == "use_mm_for_euclid_dist" || mode == "donot_use_mm_for_euclid_dist",
                     "compute_mode must be 'use_mm_for_euclid_dist', that with '_if_necessary', "
                     "or 'donot_use_mm_for_euclid_dist', got '{}'",
                     mode);
  return mode == "use_mm_for_euclid_dist";
}

}  // namespace

TRIVET_OP(cross, "cross(Tensor input, Tensor other, int? dim=None) -> Tensor", function, method,
          autocast(none, widest)) {
  TRIVET_CHECK(input.dim() == other.dim(), "the ranks must match, got {} and {}", input.sizes(),
               other.sizes());
  check_same_dtype(input, "input", other, "other");
  const int64_t along = dim.value_or(std::ranges::find(input.sizes(), 3) - input.sizes().begin());
  TRIVET_CHECK((dim || along < input.dim()) && input.size(along) == 3 && other.size(along) == 3,
               "the vectors must have size 3, got {} and {}", input.sizes(), other.sizes());
  const std::vector<Tensor> a = unbind(input, along);
  const std::vector<Tensor> b = unbind(other, along);
  return contiguous(stack(
      {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]}, along));
}

TRIVET_OP(cdist,
          "cdist(Tensor x1, Tensor x2, float p=2.0, "
          "str compute_mode='use_mm_for_euclid_dist_if_necessary') -> Tensor",
          function, autocast(float32)) {
  TRIVET_CHECK(x1.dim() >= 2 && x2.dim() >= 2 && x1.size(-1) == x2.size(-1),
               "expected rows of points with equally many coordinates, got {} and {}", x1.sizes(),
               x2.sizes());
  TRIVET_CHECK(is_floating(x1.dtype()), "x1 must be floating, got {}", x1.dtype());
  check_same_dtype(x1, "x1", x2, "x2");
  TRIVET_CHECK(p >= 0, "p must not be negative, got {}", p);
  const bool by_product = prefers_product(compute_mode, std::max(x1.size(-2), x2.size(-2)));
  return contiguous(by_product && p == 2 ? distances_by_product(x1, x2)
                                         : distances_by_difference(x1, x2, p));
}

TRIVET_OP(pdist, "pdist(Tensor input, float p=2) -> Tensor", function, functional,
          autocast(float32)) {
  check_rank(input, "input", 2);
  const int64_t count = input.size(0);
  const Tensor pairs = triu_indices(count, count, 1, {DType::kInt64, input.device()});
  return take(cdist(input, input, p, "donot_use_mm_for_euclid_dist"),
              select(pairs, 0, 0) * count + select(pairs, 0, 1));
}

}  // namespace trivet
