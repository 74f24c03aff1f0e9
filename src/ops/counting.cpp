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
#include "ops/support/along_dim.h"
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

std::pair<double, double> histogram_range(const Tensor& input, double low, double high) {
  if (low == high && input.numel() > 0) {
    low = read_scalar(min_all(input).operand()).to_double();
    high = read_scalar(max_all(input).operand()).to_double();
  }
  TRIVET_CHECK(std::isfinite(low) && std::isfinite(high) && low <= high,
               "the range must be finite and in order, got [{}, {}]", low, high);
  return low == high ? std::pair(low - 1, high + 1) : std::pair(low, high);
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
  const auto [low, high] = histogram_range(input, min, max);
  // Values out of range go to one more bin, which is dropped.
  const Formula bin_of = formula_of([](Value x, Value from, Value to, Value count) {
    const Value bin = fn::min(fn::floor((x - from) * count / (to - from)), count - 1);
    return fn::select(x >= from && x <= to, bin, count);
  });
  const Tensor numbers = input.similar(DType::kInt64);
  run_map(bin_of, input.dtype(), {input.operand(), low, high, bins}, {numbers.operand()});
  return type_as(narrow(sum_by_bin(numbers, new_ones(numbers, {}), bins + 1), 0, 0, bins), input);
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
