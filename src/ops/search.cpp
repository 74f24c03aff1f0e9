// Binary search, for all the values at once: each step is one gather and one map.

#include "ops/search.inc"

#include "kernel/submit.h"
#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/indexing.h"
#include "ops/order.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/support/selection.h"
#include "ops/view.h"

namespace trivet {
namespace {

Tensor as_tensor(const TensorOrScalar& value, const Tensor& other) {
  if (value.is_tensor()) return value.tensor();
  return full({}, value.scalar(), {promoted_dtype({value, other}), other.device()});
}

// For each value, how many entries of its sorted row come before it. A vector serves all rows.
Tensor count_before(const Tensor& rows, const Tensor& values, bool counts_equal) {
  const int64_t length = rows.size(-1);
  Tensor counts = zeros(values.sizes(), {DType::kInt64, values.device()});
  const Selection probed = rows.dim() == 1 ? Selection::slices(rows.sizes(), counts, 0)
                                           : Selection::elements(counts, rows.dim() - 1);
  const Operand entries = Operand::empty(values.sizes(), rows.dtype(), rows.device());
  const Formula pass_less = formula_of([](Value count, Value step, Value entry, Value value) {
    return integer(count) + integer(step) * integer(!(entry >= value));
  });
  const Formula pass_equal = formula_of([](Value count, Value step, Value entry, Value value) {
    return integer(count) + integer(step) * integer(!(entry > value));
  });
  // The answer is within `span` of `counts`. Every value halves that alike, whichever way it goes.
  for (int64_t span = length; span > 0; span /= 2) {
    const int64_t step = span - span / 2;
    run_gather(rows.operand().narrow(rows.dim() - 1, step - 1, length - step + 1), probed, entries);
    run_map(counts_equal ? pass_equal : pass_less, rows.dtype(),
            {counts.operand(), step, entries, values.operand()}, {counts.operand()});
  }
  return counts;
}

Tensor contains(const Tensor& elements, const Tensor& candidates, bool invert) {
  const NoGrad no_grad;
  TRIVET_CHECK(elements.dtype() != DType::kBool && candidates.dtype() != DType::kBool,
               "both arguments must hold numbers, got {} and {}", elements.dtype(),
               candidates.dtype());
  if (candidates.numel() == 0)
    return full(elements.sizes(), invert, {DType::kBool, elements.device()});
  const DType dtype = promoted_dtype({elements, candidates});
  Tensor sorted = sort(reshape(to_dtype(candidates, dtype), {-1}))[0];
  // NaNs equal nothing, and would mislead the search; a number takes their place.
  if (is_floating(dtype)) sorted = sort(where(isnan(sorted), select(sorted, 0, 0), sorted))[0];
  // Without the last candidate, every answer is an index.
  const Tensor nearest = take(sorted, searchsorted(slice(sorted, 0, 0, -1), elements));
  return invert ? nearest != elements : nearest == elements;
}

}  // namespace

TRIVET_OP(searchsorted,
          "searchsorted(Tensor sorted_sequence, Tensor|Scalar input, *, bool out_int32=False, "
          "bool right=False, str? side=None, Tensor? sorter=None) -> Tensor",
          function) {
  const NoGrad no_grad;
  TRIVET_CHECK(!side || side == "right" || (side == "left" && !right),
               "side must be 'right', or 'left' with right=False, got '{}'", *side);
  const Tensor values = as_tensor(input, sorted_sequence);
  const IntList sizes = sorted_sequence.sizes();
  const bool rows_match = !sizes.empty() && values.dim() > 0 &&
                          IntList(values.sizes()).drop_last(1) == sizes.drop_last(1);
  TRIVET_CHECK(sizes.size() == 1 || rows_match,
               "the sequence must be a vector, or match the values except in the last dim, got "
               "sizes {} and {}",
               sizes, values.sizes());
  check_sizes(sorter, "sorter", sizes);
  const Tensor rows = sorter.defined() ? gather(sorted_sequence, -1, sorter) : sorted_sequence;
  check_real(rows, "the sequence");
  check_real(values, "input");
  const DType dtype = promoted_dtype({rows, values});
  const Tensor counts =
      count_before(to_dtype(rows, dtype), to_dtype(values, dtype), right || side == "right");
  return out_int32 ? to_dtype(counts, DType::kInt32) : counts;
}

TRIVET_OP(bucketize,
          "bucketize(Tensor|Scalar input, Tensor boundaries, *, bool out_int32=False, "
          "bool right=False) -> Tensor",
          function) {
  check_rank(boundaries, "boundaries", 1);
  return searchsorted(boundaries, input, out_int32, right);
}

TRIVET_OP(isin,
          "isin(Tensor|Scalar elements, Tensor|Scalar test_elements, *, bool assume_unique=False, "
          "bool invert=False) -> Tensor",
          function) {
  static_cast<void>(assume_unique);  // a promise that the search does not need
  TRIVET_CHECK_TYPE(elements.is_tensor() || test_elements.is_tensor(),
                    "expected a tensor, got two numbers");
  return contains(as_tensor(elements, test_elements.tensor()),
                  as_tensor(test_elements, elements.tensor()), invert);
}

}  // namespace trivet
