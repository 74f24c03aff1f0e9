// Reductions over runs of consecutive slices.

#include "ops/segments.inc"

#include <cmath>

#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/concat.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/scan.h"
#include "ops/scatter.h"
#include "ops/search.h"
#include "ops/support/along_dim.h"
#include "ops/support/checks.h"
#include "ops/support/host_values.h"
#include "ops/support/operators.h"
#include "ops/support/selection.h"
#include "ops/view.h"

namespace trivet {
namespace {

double identity_of(std::string_view reduce) {
  if (reduce == "sum" || reduce == "mean") return 0;
  if (reduce == "prod") return 1;
  TRIVET_CHECK(reduce == "max" || reduce == "min",
               "reduce must be 'sum', 'mean', 'prod', 'max' or 'min', got '{}'", reduce);
  return reduce == "max" ? -HUGE_VAL : HUGE_VAL;
}

// Where each segment starts, followed by where the last one ends.
Tensor bounds_of(const Tensor& given, bool are_lengths, const Tensor& data, int64_t axis) {
  check_index_dtype(given, "lengths or offsets");
  TRIVET_CHECK(
      given.dim() == axis + 1 &&
          IntList(given.sizes()).first(axis) == IntList(data.sizes()).first(axis) &&
          (are_lengths || given.size(axis) > 0),
      "lengths or offsets must have a row for each index before axis {} of sizes {}, got {}", axis,
      data.sizes(), given.sizes());
  if (!are_lengths) return to_long(given);
  return cat({new_zeros(given, resized(given.sizes(), axis, 1)), cumsum(given, axis)}, axis);
}

}  // namespace

TRIVET_OP(segment_reduce,
          "segment_reduce(Tensor data, str reduce, *, Tensor? lengths=None, Tensor? offsets=None, "
          "int axis=0, bool unsafe=False, Scalar? initial=None) -> Tensor",
          function) {
  check_floating(data, "data");
  TRIVET_CHECK(data.dim() > 0, "data must have at least one dim");
  TRIVET_CHECK(lengths.defined() || offsets.defined(), "lengths or offsets must be given");
  const Scalar start = initial.value_or(identity_of(reduce));
  axis = wrap_dim(axis, data.dim());
  const bool are_lengths = !offsets.defined();
  const Tensor bounds = bounds_of(are_lengths ? lengths : offsets, are_lengths, data, axis);
  const Tensor counts = diff(bounds);
  TRIVET_CHECK(unsafe || all_true(counts >= 0), "no segment may have a negative length");
  TRIVET_CHECK(unsafe || !are_lengths || all_true(select(bounds, axis, -1) == data.size(axis)),
               "lengths must sum to the size {} of the axis", data.size(axis));

  // What precedes the first segment, and what follows the last, each make one more.
  const Tensor positions = arange(data.size(axis), TensorOptions::like(bounds));
  const Tensor numbers = searchsorted(
      bounds, expand(positions, resized(bounds.sizes(), axis, data.size(axis))), false, true);
  const auto along_data = [&](const Tensor& rows) {
    return reshape(rows, join({rows.sizes(), Shape(data.dim() - axis - 1, 1)}));
  };
  const Tensor padded = scatter_reduce(
      new_full(data, resized(data.sizes(), axis, counts.size(axis) + 2), start), axis,
      expand(along_data(numbers), data.sizes()), data, reduce == "mean" ? "sum" : reduce);
  const Tensor totals = slice(padded, axis, 1, -1);
  if (reduce != "mean") return clone(totals, MemoryFormat::kContiguous);
  return contiguous(totals / along_data(initial ? clamp_min(counts, 1) : counts));
}

}  // namespace trivet
