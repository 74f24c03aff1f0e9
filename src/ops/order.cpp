// Extremes with their positions, and sorting.

#include "ops/order.inc"

#include "kernel/submit.h"
#include "ops/arithmetic.h"
#include "ops/reduce.h"
#include "ops/support/along_dim.h"
#include "ops/support/selection.h"
#include "ops/view.h"

namespace trivet {
namespace {

using Picks = std::array<Tensor, 2>;  // values, and their indices along a dim

// The gradient of values that were picked from `input` goes back to where they came from.
Picks taped(const char* op, const Tensor& input, int64_t dim, Picks picks) {
  if (Tape tape{op, {input}}) {
    tape.record(picks[0],
                [dim, indices = tape.save(picks[1]), sizes = input.sizes()](const Backward& pass) {
                  const auto with_dim = [&](const Tensor& x) {
                    return x.dim() < std::ssize(sizes) ? unsqueeze(x, dim) : x;
                  };
                  const Selection picked = Selection::elements(with_dim(pass[indices]), dim);
                  return Gradients{spread(with_dim(pass.grad()), picked, sizes)};
                });
  }
  return picks;
}

Picks extremes(const Tensor& input, int64_t dim, bool keepdim, Reducer reducer) {
  const Shape sizes = resized(input.sizes(), dim, 1);
  const Operand values = Operand::empty(sizes, input.dtype(), input.device());
  const Operand indices = Operand::empty(sizes, DType::kInt64, input.device());
  const Operand rows = with_last(input.operand(), dim);
  const auto per_row = [&](const Operand& x) {
    return with_last(x, dim).select(rows.rank() - 1, 0);
  };
  submit(ArgReduceCall{rows, reducer, per_row(values), per_row(indices)});
  if (keepdim || input.dim() == 0) return {Tensor(values), Tensor(indices)};
  return {Tensor(values.select(dim, 0)), Tensor(indices.select(dim, 0))};
}

Tensor extreme_position(const Tensor& input, std::optional<int64_t> dim, bool keepdim,
                        Reducer reducer) {
  TRIVET_CHECK(input.dtype() != DType::kBool, "input must hold numbers, got bool");
  if (dim) return extremes(input, choosing_dim(input, *dim), keepdim, reducer)[1];
  const Tensor flat(reshaped(input.operand(), {input.numel()}));
  const Tensor position = extreme_position(flat, 0, /*keepdim=*/false, reducer);
  return keepdim ? Tensor(reshaped(position.operand(), Shape(input.dim(), 1))) : position;
}

Picks sort_into(const Tensor& input, int64_t dim, bool descending, Tensor values) {
  Tensor indices = values.similar(DType::kInt64);
  submit(SortCall{with_last(input.operand(), dim), descending, with_last(values.operand(), dim),
                  with_last(indices.operand(), dim)});
  return {std::move(values), std::move(indices)};
}

void check_has_extreme(const Tensor& input) {
  TRIVET_CHECK(input.numel() > 0, "input must not be empty unless a dim is given, got sizes {}",
               input.sizes());
}

}  // namespace

TRIVET_OP(max_all, "max(Tensor input) -> Tensor", function, method) {
  check_has_extreme(input);
  return amax(input);
}

TRIVET_OP(max_other, "max(Tensor input, Tensor other) -> Tensor", function, method) {
  return maximum(input, other);
}

TRIVET_OP(max_dim,
          "max(Tensor input, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
          function, method) {
  dim = choosing_dim(input, dim);
  return taped("Max", input, dim, extremes(input, dim, keepdim, Reducer::kMax));
}

TRIVET_OP(min_all, "min(Tensor input) -> Tensor", function, method) {
  check_has_extreme(input);
  return amin(input);
}

TRIVET_OP(min_other, "min(Tensor input, Tensor other) -> Tensor", function, method) {
  return minimum(input, other);
}

TRIVET_OP(min_dim,
          "min(Tensor input, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
          function, method) {
  dim = choosing_dim(input, dim);
  return taped("Min", input, dim, extremes(input, dim, keepdim, Reducer::kMin));
}

TRIVET_OP(argmax, "argmax(Tensor input, int? dim=None, bool keepdim=False) -> Tensor", function,
          method) {
  return extreme_position(input, dim, keepdim, Reducer::kMax);
}

TRIVET_OP(argmin, "argmin(Tensor input, int? dim=None, bool keepdim=False) -> Tensor", function,
          method) {
  return extreme_position(input, dim, keepdim, Reducer::kMin);
}

// Sorts are always stable, and `topk` always sorts: that satisfies either value of those flags.

TRIVET_OP(sort,
          "sort(Tensor input, int dim=-1, bool descending=False, *, bool? stable=None) "
          "-> (Tensor values, Tensor indices)",
          function, method) {
  static_cast<void>(stable);
  dim = ordered_dim(input, dim);
  return taped("Sort", input, dim, sort_into(input, dim, descending, input.similar()));
}

TRIVET_OP(
    argsort,
    "argsort(Tensor input, int dim=-1, bool descending=False, *, bool? stable=None) -> Tensor",
    function, method) {
  const NoGrad no_grad;
  return sort(input, dim, descending, stable)[1];
}

TRIVET_OP(msort, "msort(Tensor input) -> Tensor", function, method) { return sort(input, 0)[0]; }

TRIVET_OP(topk,
          "topk(Tensor input, int k, int dim=-1, bool largest=True, bool sorted=True) "
          "-> (Tensor values, Tensor indices)",
          function, method) {
  static_cast<void>(sorted);
  dim = ordered_dim(input, dim);
  TRIVET_CHECK(k >= 0 && k <= length_along(input, dim),
               "k must be from 0 to the size of dim {}, got {} for sizes {}", dim, k,
               input.sizes());
  const Tensor values = input.new_empty(resized(input.sizes(), dim, k));
  return taped("Topk", input, dim, sort_into(input, dim, largest, values));
}

}  // namespace trivet
