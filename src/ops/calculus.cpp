// Integrals and derivatives of sampled functions.

#include "ops/calculus.inc"

#include "ops/concat.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/reduce.h"
#include "ops/scan.h"
#include "ops/support/along_dim.h"
#include "ops/support/operators.h"
#include "ops/view.h"

namespace trivet {
namespace {

// A vector, laid along one dim of `model`.
Tensor along(const Tensor& vector, const Tensor& model, int64_t dim) {
  return view(vector, resized(Shape(model.dim(), 1), dim, vector.numel()));
}

// The area between each two samples. Without positions they are `dx` apart.
Tensor trapezoids(const Tensor& y, const Tensor& x, const Scalar& dx, int64_t dim) {
  TRIVET_CHECK(y.dtype() != DType::kBool && (!x.defined() || x.dtype() != DType::kBool),
               "expected numbers, got bool");
  const Tensor heights = slice(y, dim, 0, -1) + slice(y, dim, 1, {});
  if (!x.defined()) return heights * dx / 2;
  TRIVET_CHECK(x.dim() != 1 || x.numel() == y.size(dim),
               "x must have a position for each of {} samples, got {}", y.size(dim), x.numel());
  const Shape padded = join({Shape(std::max<int64_t>(y.dim() - x.dim(), 0), 1), x.sizes()});
  const Tensor positions = x.dim() == 1 ? along(x, y, dim) : view(x, padded);
  return heights * diff(positions, 1, dim) / 2;
}

// The slope, at each sample, of the parabola through it and its neighbours. `gaps` has one distance
// for each two samples.
Tensor slopes(const Tensor& values, const Tensor& gaps, int64_t dim, int64_t edge_order) {
  TRIVET_CHECK(edge_order == 1 || edge_order == 2, "edge_order must be 1 or 2, got {}", edge_order);
  TRIVET_CHECK(values.size(dim) > edge_order, "dim {} must have more than {} samples, got sizes {}",
               dim, edge_order, values.sizes());
  const auto first = [&](const Tensor& x) { return slice(x, dim, 0, 1); };
  const auto last = [&](const Tensor& x) { return slice(x, dim, -1, {}); };
  const Tensor chords = diff(values, 1, dim) / gaps;
  const Tensor before = slice(gaps, dim, 0, -1);
  const Tensor bends = diff(chords, 1, dim) / (before + slice(gaps, dim, 1, {}));
  const Tensor inner = slice(chords, dim, 0, -1) + bends * before;
  if (edge_order == 1) return cat({first(chords), inner, last(chords)}, dim);
  return cat(
      {first(chords) - first(bends) * first(gaps), inner, last(chords) + last(bends) * last(gaps)},
      dim);
}

std::vector<Tensor> slopes_along(const Tensor& input, List<TensorOrScalar> spacing,
                                 const Shape& dims, int64_t edge_order) {
  TRIVET_CHECK(input.dtype() != DType::kUInt8, "differences of uint8 would wrap around");
  TRIVET_CHECK(spacing.size() == dims.size(), "there must be a spacing for each of dims {}, got {}",
               dims, spacing.size());
  const Tensor values = to_dtype(input, floating_result(input.dtype()));
  std::vector<Tensor> results;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t length = input.size(dims[i]);
    Tensor gaps = spacing[i].tensor();
    if (!gaps.defined()) gaps = new_full(values, {}, spacing[i].scalar());
    TRIVET_CHECK(gaps.dim() == 0 || gaps.sizes() == IntList{length},
                 "a spacing must be a number or {} positions, got sizes {}", length, gaps.sizes());
    gaps = gaps.dim() == 0 ? expand(gaps, {std::max<int64_t>(length - 1, 0)}) : diff(gaps);
    results.push_back(slopes(values, along(gaps, input, dims[i]), dims[i], edge_order));
  }
  return results;
}

Shape chosen_dims(const Tensor& input, const std::optional<IntList>& dim) {
  return dim ? wrap_dims(*dim, input.dim()) : all_dims(input.dim());
}

}  // namespace

TRIVET_OP(trapezoid, "trapezoid(Tensor y, Tensor? x=None, *, Scalar dx=1, int dim=-1) -> Tensor",
          function, alias(trapz)) {
  dim = wrap_dim(dim, y.dim());
  if (y.size(dim) == 0) return sum(y, IntList{dim}, false, y.dtype());
  return sum(trapezoids(y, x, dx, dim), IntList{dim});
}

TRIVET_OP(cumulative_trapezoid,
          "cumulative_trapezoid(Tensor y, Tensor? x=None, *, Scalar dx=1, int dim=-1) -> Tensor",
          function) {
  dim = wrap_dim(dim, y.dim());
  return cumsum(trapezoids(y, x, dx, dim), dim);
}

TRIVET_OP(sampled_gradient,
          "gradient(Tensor input, *, Tensor|Scalar? spacing=None, int[1]? dim=None, "
          "int edge_order=1) -> Tensor[]",
          function) {
  const Shape dims = chosen_dims(input, dim);
  return slopes_along(input, std::vector(dims.size(), spacing.value_or(1)), dims, edge_order);
}

TRIVET_OP(sampled_gradient_by_steps,
          "gradient(Tensor input, *, float[] spacing, int[1]? dim=None, int edge_order=1) "
          "-> Tensor[]",
          function) {
  return slopes_along(input, std::vector<TensorOrScalar>(spacing.begin(), spacing.end()),
                      chosen_dims(input, dim), edge_order);
}

TRIVET_OP(sampled_gradient_by_positions,
          "gradient(Tensor input, *, Tensor[] spacing, int[1]? dim=None, int edge_order=1) "
          "-> Tensor[]",
          function) {
  return slopes_along(input, std::vector<TensorOrScalar>(spacing.begin(), spacing.end()),
                      chosen_dims(input, dim), edge_order);
}

}  // namespace trivet
