// Values chosen by their rank in a sorted row.

#include "ops/ranks.inc"

#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/indexing.h"
#include "ops/math.h"
#include "ops/order.h"
#include "ops/reduce.h"
#include "ops/search.h"
#include "ops/support/along_dim.h"
#include "ops/support/host_values.h"
#include "ops/support/operators.h"
#include "ops/support/selection.h"
#include "ops/view.h"

namespace trivet {
namespace {

enum class Nans : bool { kPropagate, kIgnore };

// `indices` has size 1 in `dim`.
std::array<Tensor, 2> picked(const char* op, const Tensor& input, int64_t dim,
                             const Tensor& indices, bool keepdim) {
  const Tensor values = read_selection(op, input, Selection::elements(indices, dim));
  if (keepdim || input.dim() == 0) return {values, indices};
  return {select(values, dim, 0), select(indices, dim, 0)};
}

// NaNs sort last, so this is also the rank of the first one.
Tensor count_numbers(const Tensor& input, int64_t dim) {
  return sum(logical_not(isnan(input)), IntList{dim}, /*keepdim=*/true);
}

std::array<Tensor, 2> median_along(const Tensor& input, int64_t dim, bool keepdim, Nans nans) {
  dim = choosing_dim(input, dim);
  const Tensor numbers = count_numbers(input, dim);
  Tensor rank = floor_divide(clamp_min(numbers - 1, 0), 2);
  if (nans == Nans::kPropagate) rank = where(numbers < length_along(input, dim), numbers, rank);
  return picked("Median", input, dim, gather(argsort(input, dim), dim, rank), keepdim);
}

Tensor median_of_all(const Tensor& input, Nans nans) {
  if (input.numel() == 0) return type_as(mean(to_dtype(input, DType::kFloat64)), input);  // NaN
  const Tensor value = median_along(reshape(detach(input), {-1}), 0, /*keepdim=*/true, nans)[0];
  Tensor result(value.operand().select(0, 0));
  if (Tape tape{"Median", {input}}) {
    const Tensor ties = where(isnan(result), isnan(input), input == result);
    tape.record(result, [ties = tape.save(ties)](const Backward& pass) {
      return Gradients{pass[ties] * (pass.grad() / sum(pass[ties]))};
    });
  }
  return result;
}

// The values at ranks that may lie between two elements of the sorted rows.
Tensor at_ranks(const Tensor& rows, const Tensor& ranks, std::string_view interpolation) {
  const auto at = [&](const Tensor& whole) {
    return gather(rows, -1, to_dtype(whole, DType::kInt64));
  };
  if (interpolation == "lower") return at(floor(ranks));
  if (interpolation == "higher") return at(ceil(ranks));
  if (interpolation == "nearest") return at(round(ranks));
  if (interpolation == "midpoint") return lerp(at(floor(ranks)), at(ceil(ranks)), 0.5);
  TRIVET_CHECK(
      interpolation == "linear",
      "interpolation must be 'linear', 'lower', 'higher', 'midpoint' or 'nearest', got '{}'",
      interpolation);
  return lerp(at(floor(ranks)), at(ceil(ranks)), ranks - floor(ranks));
}

Tensor fractions_of(const Tensor& input, const TensorOrScalar& q) {
  TRIVET_CHECK(input.dtype() == DType::kFloat32 || input.dtype() == DType::kFloat64,
               "input must be float32 or float64, got {}", input.dtype());
  const Tensor fractions = q.is_tensor() ? q.tensor() : new_full(input, {}, q.scalar());
  TRIVET_CHECK(fractions.dim() <= 1 && fractions.dtype() == input.dtype(),
               "q must be a number or a vector of {}, got {} of sizes {}", input.dtype(),
               fractions.dtype(), fractions.sizes());
  TRIVET_CHECK(all_true(logical_and(fractions >= 0, fractions <= 1)), "q must be from 0 to 1");
  return fractions;
}

Tensor quantiles(const Tensor& input, const TensorOrScalar& q, std::optional<int64_t> dim,
                 bool keepdim, std::string_view interpolation, Nans nans) {
  TRIVET_CHECK(input.numel() > 0, "input must not be empty, got sizes {}", input.sizes());
  const Tensor fractions = fractions_of(input, q);
  const int64_t along = dim ? wrap_dim(*dim, input.dim()) : 0;
  const bool takes_all = !dim || input.dim() == 0;
  const Tensor rows = sort(takes_all ? reshape(input, {-1}) : movedim(input, {along}, {-1}))[0];

  const Tensor numbers = count_numbers(rows, -1);
  const int64_t last = rows.size(-1) - 1;
  Tensor ranks = fractions * clamp_min(numbers - 1, 0);
  if (nans == Nans::kPropagate) ranks = masked_fill(ranks, numbers <= last, last);
  const Tensor values = movedim(at_ranks(rows, ranks, interpolation), {-1}, {0});

  const Shape kept = takes_all ? Shape(input.dim(), 1) : resized(input.sizes(), along, 1);
  return reshape(values, join({fractions.sizes(),
                               keepdim ? IntList(kept) : IntList(rows.sizes()).drop_last(1)}));
}

}  // namespace

TRIVET_OP(kthvalue,
          "kthvalue(Tensor input, int k, int dim=-1, bool keepdim=False) "
          "-> (Tensor values, Tensor indices)",
          function, method) {
  dim = choosing_dim(input, dim);
  TRIVET_CHECK(k >= 1 && k <= length_along(input, dim),
               "k must be from 1 to the size of dim {}, got {} for sizes {}", dim, k,
               input.sizes());
  const Tensor least = topk(detach(input), k, dim, /*largest=*/false)[1];
  const Tensor kth = input.dim() == 0 ? least : narrow(least, dim, k - 1, 1);
  return picked("Kthvalue", input, dim, clone(kth, MemoryFormat::kContiguous), keepdim);
}

TRIVET_OP(median_all, "median(Tensor input) -> Tensor", function, method) {
  return median_of_all(input, Nans::kPropagate);
}

TRIVET_OP(median_dim,
          "median(Tensor input, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
          function, method) {
  return median_along(input, dim, keepdim, Nans::kPropagate);
}

TRIVET_OP(nanmedian_all, "nanmedian(Tensor input) -> Tensor", function, method) {
  return median_of_all(input, Nans::kIgnore);
}

TRIVET_OP(nanmedian_dim,
          "nanmedian(Tensor input, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
          function, method) {
  return median_along(input, dim, keepdim, Nans::kIgnore);
}

TRIVET_OP(quantile,
          "quantile(Tensor input, Tensor|Scalar q, int? dim=None, bool keepdim=False, *, "
          "str interpolation='linear') -> Tensor",
          function, method, autocast(float32, none)) {
  return quantiles(input, q, dim, keepdim, interpolation, Nans::kPropagate);
}

TRIVET_OP(nanquantile,
          "nanquantile(Tensor input, Tensor|Scalar q, int? dim=None, bool keepdim=False, *, "
          "str interpolation='linear') -> Tensor",
          function, method, autocast(float32, none)) {
  return quantiles(input, q, dim, keepdim, interpolation, Nans::kIgnore);
}

// The least of the commonest values, at its last position.
TRIVET_OP(mode,
          "mode(Tensor input, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)",
          function, method) {
  dim = choosing_dim(input, dim);
  if (input.dim() == 0) return kthvalue(input, 1);
  const auto [rows, order] = sort(transpose(detach(input), dim, -1));
  const Tensor run_lengths =
      arange(rows.size(-1), TensorOptions::like(order)) - searchsorted(rows, rows);
  const Tensor commonest = gather(order, -1, argmax(run_lengths, -1, /*keepdim=*/true));
  return picked("Mode", input, dim, contiguous(transpose(commonest, dim, -1)), keepdim);
}

}  // namespace trivet
