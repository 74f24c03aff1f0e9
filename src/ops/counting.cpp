// Histograms and distinct values.

#include "ops/counting.inc"

#include <cmath>

#include "kernel/host.h"
#include "kernel/submit.h"
#include "ops/compare.h"
#include "ops/concat.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/indexing.h"
#include "ops/masks.h"
#include "ops/order.h"
#include "ops/reduce.h"
#include "ops/scan.h"
#include "ops/scatter.h"
#include "ops/search.h"
#include "ops/support/checks.h"
#include "ops/support/host_values.h"
#include "ops/support/operators.h"
#include "ops/support/selection.h"
#include "ops/view.h"

namespace trivet {
namespace {

// `weights` broadcasts to `bins`, and gives the result's dtype.
Tensor sum_by_bin(const Tensor& bins, const Tensor& weights, int64_t count) {
  return spread(weights, Selection::slices({count}, bins, 0, {.error = ErrorKind::kRuntime}),
                {count});
}

std::pair<double, double> extremes_of(const Tensor& input) {
  return {read_scalar(min_all(input).operand()).to_double(),
          read_scalar(max_all(input).operand()).to_double()};
}

// A single point grows by `margin` on each side.
std::pair<double, double> histogram_range(std::pair<double, double> bounds, double margin) {
  const auto [low, high] = bounds;
  TRIVET_CHECK(std::isfinite(low) && std::isfinite(high) && low <= high,
               "the range must be finite and in order, got [{}, {}]", low, high);
  return low == high ? std::pair(low - margin, high + margin) : std::pair(low, high);
}

// The things that `unique` compares, along the first dim: single elements, or the slices of `dim`.
Tensor items_of(const Tensor& input, std::optional<int64_t> dim) {
  if (!dim) return reshape(input, {-1});
  TRIVET_CHECK_INDEX(input.dim() > 0, "a tensor without dims has no dim {}", *dim);
  Tensor items = movedim(input, {*dim}, {0});
  TRIVET_CHECK(product(IntList(items.sizes()).drop_first(1)) > 0,
               "the slices of dim {} must not be empty, got sizes {}", *dim, input.sizes());
  return items;
}

Tensor as_rows(const Tensor& items) {
  return reshape(items, {items.size(0), product(IntList(items.sizes()).drop_first(1))});
}

// Stable sorts from the last column to the first leave the rows in dictionary order.
Tensor dictionary_order(const Tensor& rows) {
  Tensor order = argsort(select(rows, 1, -1));
  for (int64_t column = rows.size(1) - 2; column >= 0; --column) {
    order = take(order, argsort(take(select(rows, 1, column), order)));
  }
  return order;
}

// Collapses each run of equal items. Gives the items left, each item's run, and the runs' lengths.
std::array<Tensor, 3> collapse_runs(const Tensor& items) {
  const Tensor rows = as_rows(items);
  const Tensor starts_run = ones({rows.size(0)}, {DType::kBool, rows.device()});
  copy_(slice(starts_run, 0, 1, {}),
        any(slice(rows, 0, 1, {}) != slice(rows, 0, 0, -1), IntList{1}));
  const Tensor starts = flat_nonzero(starts_run);
  const Tensor end = new_full(starts, {1}, rows.size(0));
  return {index_select(items, 0, starts), cumsum(starts_run, 0) - 1, diff(cat({starts, end}))};
}

std::array<Tensor, 3> in_shape_of(const Tensor& input, std::optional<int64_t> dim,
                                  std::array<Tensor, 3> runs) {
  if (dim) {
    runs[0] = movedim(runs[0], {0}, {*dim});
  } else {
    runs[1] = view(runs[1], input.sizes());
  }
  return runs;
}

}  // namespace

// How many bins it takes for every value to be the number of one.
TRIVET_OP(bin_count, "bin_count(Tensor input) -> int") {
  const int64_t highest = input.numel() > 0 ? read_count(max_all(input)) : -1;
  TRIVET_CHECK(highest < INT64_MAX, "too many bins for the value {}", highest);
  return std::max<int64_t>(highest + 1, 0);
}

TRIVET_OP(bincount, "bincount(Tensor input, Tensor? weights=None, int minlength=0) -> Tensor",
          function, method) {
  TRIVET_CHECK_IMPLEMENTED(is_integer(input.dtype()), "input must hold integers, got {}",
                           input.dtype());
  check_rank(input, "input", 1);
  check_sizes(weights, "weights", input.sizes());
  TRIVET_CHECK(minlength >= 0, "minlength must not be negative, got {}", minlength);
  const Tensor bins = to_dtype(input, DType::kInt64);
  const int64_t count = std::max(minlength, bin_count(bins));
  if (!weights.defined()) return sum_by_bin(bins, new_ones(bins, {}), count);
  const bool keeps_dtype = weights.dtype() == DType::kFloat32;
  return sum_by_bin(bins, keeps_dtype ? weights : to_dtype(weights, DType::kFloat64), count);
}

TRIVET_OP(histc, "histc(Tensor input, int bins=100, float min=0, float max=0) -> Tensor", function,
          method) {
  const NoGrad no_grad;
  check_floating(input, "input");
  TRIVET_CHECK(bins > 0 && bins < INT64_MAX, "bins must be positive, got {}", bins);
  const auto [low, high] = histogram_range(
      min == max && input.numel() > 0 ? extremes_of(input) : std::pair(min, max), 1);
  // Values out of range go to one more bin, which is dropped.
  const Formula bin_of = formula_of([](Value x, Value from, Value to, Value count) {
    const Value bin = fn::min(fn::floor((x - from) * count / (to - from)), count - 1);
    return fn::select(x >= from && x <= to, bin, count);
  });
  const Tensor numbers = input.similar(DType::kInt64);
  run_map(bin_of, input.dtype(), {input.operand(), low, high, bins}, {numbers.operand()});
  return type_as(narrow(sum_by_bin(numbers, new_ones(numbers, {}), bins + 1), 0, 0, bins), input);
}

TRIVET_OP(histogram_edges, "histogram_edges(Tensor input, int bins, float[]? range=None) -> Tensor",
          internal) {
  check_floating(input, "input");
  TRIVET_CHECK(bins > 0 && bins < INT64_MAX, "bins must be positive, got {}", bins);
  TRIVET_CHECK(!range || range->size() == 2, "range must have 2 numbers, got {}", range->size());
  std::pair bounds(0.0, 1.0);
  if (range) {
    bounds = {range->front(), range->back()};
  } else if (input.numel() > 0) {
    bounds = extremes_of(input);
  }
  const auto [low, high] = histogram_range(bounds, 0.5);
  return linspace(low, high, bins + 1, TensorOptions::like(input));
}

// The last dim of `input` has a coordinate for each vector of edges. A bin includes its lower edge,
// and the last its upper edge too.
TRIVET_OP(
    histogram_of_points,
    "histogram_of_points(Tensor input, Tensor[] edges, Tensor? weight=None, bool density=False) -> Tensor",
    internal) {
  const NoGrad no_grad;
  check_floating(input, "input");
  TRIVET_CHECK(
      input.dim() >= 2 && input.size(-1) == std::ssize(edges),
      "there must be bins for each coordinate in the last of at least 2 dims, got {} for sizes {}",
      edges.size(), input.sizes());
  const IntList points = IntList(input.sizes()).drop_last(1);
  check_sizes(weight, "weight", points);
  check_same_dtype(input, "input", weight, "weight");
  Shape sizes;
  Tensor numbers = zeros(points, {DType::kInt64, input.device()});
  Tensor is_inside = numbers == 0;
  Tensor volumes = new_ones(input, {});
  for (const Tensor& bounds : edges) {
    check_same_dtype(input, "input", bounds, "bins");
    TRIVET_CHECK(bounds.dim() == 1 && bounds.numel() > 1,
                 "bins must be a vector of at least 2 edges, got sizes {}", bounds.sizes());
    const Tensor coordinates = select(input, -1, std::ssize(sizes));
    sizes.push_back(bounds.numel() - 1);
    numbers =
        numbers * sizes.back() + searchsorted(slice(bounds, 0, 1, -1), coordinates, false, true);
    is_inside =
        is_inside & (coordinates >= select(bounds, 0, 0)) & (coordinates <= select(bounds, 0, -1));
    volumes = unsqueeze(volumes, -1) * diff(bounds);
  }
  const Tensor counted = where(is_inside, weight.defined() ? TensorOrScalar(weight) : 1, 0);
  const Tensor counts = view(type_as(sum_by_bin(numbers, counted, volumes.numel()), input), sizes);
  return density ? counts / sum(counts) / volumes : counts;
}

TRIVET_OP(histogram_by_edges,
          "histogram(Tensor input, Tensor bins, *, Tensor? weight=None, bool density=False) "
          "-> (Tensor hist, Tensor bin_edges)",
          function, method) {
  check_sizes(weight, "weight", input.sizes());
  const Tensor weights = weight.defined() ? flatten(weight) : weight;
  return {histogram_of_points(reshape(input, {input.numel(), 1}), {bins}, weights, density),
          clone(detach(bins))};
}

TRIVET_OP(histogram,
          "histogram(Tensor input, int bins=100, *, float[]? range=None, Tensor? weight=None, "
          "bool density=False) -> (Tensor hist, Tensor bin_edges)",
          function, method) {
  return histogram_by_edges(input, histogram_edges(input, bins, range), weight, density);
}

TRIVET_OP(unique,
          "unique(Tensor input, int? dim=None) -> (Tensor values, Tensor inverse, Tensor counts)",
          internal) {
  const Tensor items = items_of(detach(input), dim);
  const Tensor order = dictionary_order(as_rows(items));
  auto runs = collapse_runs(index_select(items, 0, order));
  runs[1] = scatter_(order.similar(), 0, order, runs[1]);
  return in_shape_of(input, dim, runs);
}

TRIVET_OP(unique_consecutive,
          "unique_consecutive(Tensor input, int? dim=None) "
          "-> (Tensor values, Tensor inverse, Tensor counts)",
          internal) {
  return in_shape_of(input, dim, collapse_runs(items_of(detach(input), dim)));
}

}  // namespace trivet
